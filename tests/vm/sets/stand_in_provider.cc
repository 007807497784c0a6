// Stands in for the flow-counter half of mlx5's provider, on top of rxe's.
//
// A provider proper needs rdma-core's private headers, which Debian does not
// ship. So this is preloaded, lets libibverbs open the device, and then puts
// its six operations in the public table that libibverbs dispatches through. It
// also turns raw packet QPs, which rxe lacks, into UD ones. It keeps the rules
// of order that mlx5's provider does.
//
// It logs its calls to stderr, and is steered by files in $STAND_IN_DIR:
//   packets      what has arrived, a line each: tcp|udp SRC DST SPORT DPORT
//   BYTES always_trap  if it exists, rules with DONT_TRAP are refused

#include <arpa/inet.h>
#include <dlfcn.h>
#include <infiniband/verbs.h>

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <fstream>
#include <string>
#include <vector>

namespace {

struct Packet {
  std::string protocol;
  std::string source;
  std::string destination;
  uint16_t source_port = 0;
  uint16_t destination_port = 0;
  uint64_t bytes = 0;
};

struct Flow;

struct Counters : ibv_counters {
  std::vector<ibv_counter_attach_attr> points;
  std::vector<const Flow*> flows;
};

struct Flow : ibv_flow {
  std::vector<ibv_flow_spec> specs;
  Counters* counters = nullptr;
};

std::string ControlPath(const std::string& name) {
  // NOLINTNEXTLINE(concurrency-mt-unsafe): nothing sets the environment.
  const char* const directory = std::getenv("STAND_IN_DIR");
  return std::string(directory == nullptr ? "." : directory) + "/" + name;
}

void Log(const std::string& call) {
  std::fputs(("stand-in: " + call + "\n").c_str(), stderr);
}

// Compares a spec's filter with a packet's, as a NIC does: bit by bit.
template <typename Spec, typename Filter>
bool MatchesBits(const Spec& spec, const Filter& packet) {
  const auto byte = [](const Filter& filter, size_t i) {
    return reinterpret_cast<const uint8_t*>(&filter)[i];
  };
  for (size_t i = 0; i < sizeof(Filter); ++i) {
    if ((byte(packet, i) & byte(spec.mask, i)) != byte(spec.val, i))
      return false;
  }
  return true;
}

template <typename Spec>
bool MatchesAddresses(const Spec& spec, int family, const Packet& packet) {
  decltype(spec.val) filter = {};
  return inet_pton(family, packet.source.c_str(), &filter.src_ip) == 1 &&
         inet_pton(family, packet.destination.c_str(), &filter.dst_ip) == 1 &&
         MatchesBits(spec, filter);
}

bool Matches(const ibv_flow_spec& spec, const Packet& packet) {
  switch (spec.hdr.type) {
    case IBV_FLOW_SPEC_ETH:
      return MatchesBits(spec.eth, ibv_flow_eth_filter{});
    case IBV_FLOW_SPEC_IPV4:
      return MatchesAddresses(spec.ipv4, AF_INET, packet);
    case IBV_FLOW_SPEC_IPV6:
      return MatchesAddresses(spec.ipv6, AF_INET6, packet);
    case IBV_FLOW_SPEC_TCP:
    case IBV_FLOW_SPEC_UDP:
      return packet.protocol ==
                 (spec.hdr.type == IBV_FLOW_SPEC_TCP ? "tcp" : "udp") &&
             MatchesBits(spec.tcp_udp,
                         ibv_flow_tcp_udp_filter{htons(packet.destination_port),
                                                 htons(packet.source_port)});
    default:
      return spec.hdr.type == IBV_FLOW_SPEC_ACTION_COUNT;
  }
}

ibv_counters* CreateCounters(ibv_context* context,
                             ibv_counters_init_attr* /*init*/) {
  Log("create_counters");
  return new Counters{{context}};
}

int DestroyCounters(ibv_counters* base) {
  const auto* counters = static_cast<Counters*>(base);
  if (!counters->flows.empty()) return EBUSY;
  Log("destroy_counters");
  delete counters;
  return 0;
}

int AttachPoint(ibv_counters* base, ibv_counter_attach_attr* point,
                ibv_flow* flow) {
  auto* const counters = static_cast<Counters*>(base);
  if (flow != nullptr) return ENOTSUP;
  if (!counters->flows.empty()) return EBUSY;
  counters->points.push_back(*point);
  return 0;
}

ibv_flow* CreateFlow(ibv_qp* qp, ibv_flow_attr* attributes) {
  const bool diverts = attributes->type != IBV_FLOW_ATTR_NORMAL ||
                       attributes->flags != IBV_FLOW_ATTR_FLAGS_DONT_TRAP;
  if (diverts) Log("a rule diverts traffic");
  if (!diverts && std::ifstream(ControlPath("always_trap")).is_open()) {
    errno = EINVAL;
    return nullptr;
  }
  Flow flow{{.context = qp->context}};
  const char* const start = reinterpret_cast<const char*>(attributes);
  size_t offset = sizeof(*attributes);
  for (int i = 0; i < attributes->num_of_specs; ++i) {
    ibv_flow_spec& spec = flow.specs.emplace_back();
    std::memcpy(&spec.hdr, start + offset, sizeof(spec.hdr));
    std::memcpy(&spec, start + offset, spec.hdr.size);
    offset += spec.hdr.size;
    if (spec.hdr.type == IBV_FLOW_SPEC_ACTION_COUNT) {
      flow.counters = static_cast<Counters*>(spec.flow_count.counters);
    }
  }
  if (offset != attributes->size || flow.counters == nullptr ||
      flow.counters->points.empty()) {
    errno = EINVAL;
    return nullptr;
  }
  Log("create_flow at priority " + std::to_string(attributes->priority));
  auto* const made = new Flow(flow);
  made->counters->flows.push_back(made);
  return made;
}

int DestroyFlow(ibv_flow* base) {
  const auto* flow = static_cast<Flow*>(base);
  Log("destroy_flow");
  std::erase(flow->counters->flows, flow);
  delete flow;
  return 0;
}

int ReadCounters(ibv_counters* base, uint64_t* values, uint32_t count,
                 uint32_t /*flags*/) {
  const auto* counters = static_cast<Counters*>(base);
  for (const ibv_counter_attach_attr& point : counters->points) {
    if (point.index >= count) return EINVAL;
  }
  Log("read " + std::to_string(counters->flows.size()) + " flows");
  std::fill_n(values, count, 0);
  std::ifstream packets(ControlPath("packets"));
  for (Packet packet; packets >> packet.protocol >> packet.source >>
                      packet.destination >> packet.source_port >>
                      packet.destination_port >> packet.bytes;) {
    const auto counts = [&](const Flow* flow) {
      return std::ranges::all_of(flow->specs, [&](const ibv_flow_spec& spec) {
        return Matches(spec, packet);
      });
    };
    if (std::ranges::none_of(counters->flows, counts)) continue;
    for (const ibv_counter_attach_attr& point : counters->points) {
      values[point.index] +=
          point.counter_desc == IBV_COUNTER_BYTES ? packet.bytes : 1;
    }
  }
  return 0;
}

template <typename Function>
Function* FromLibibverbs(const char* name) {
  return reinterpret_cast<Function*>(dlvsym(RTLD_NEXT, name, "IBVERBS_1.1"));
}

}  // namespace

ibv_context* ibv_open_device(ibv_device* device) {
  ibv_context* const context =
      FromLibibverbs<decltype(ibv_open_device)>("ibv_open_device")(device);
  if (context == nullptr) return nullptr;
  verbs_context* const operations = verbs_get_ctx(context);
  operations->create_counters = CreateCounters;
  operations->destroy_counters = DestroyCounters;
  operations->attach_counters_point_flow = AttachPoint;
  operations->read_counters = ReadCounters;
  operations->ibv_create_flow = CreateFlow;
  operations->ibv_destroy_flow = DestroyFlow;
  return context;
}

ibv_qp* ibv_create_qp(ibv_pd* pd, ibv_qp_init_attr* qp_init_attr) {
  ibv_qp_init_attr init = *qp_init_attr;
  if (init.qp_type == IBV_QPT_RAW_PACKET) init.qp_type = IBV_QPT_UD;
  return FromLibibverbs<decltype(ibv_create_qp)>("ibv_create_qp")(pd, &init);
}
