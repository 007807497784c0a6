#include "agent/sources/verbs/flow_counter.h"

#include <arpa/inet.h>
#include <infiniband/verbs.h>

#include <cerrno>
#include <cstring>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "agent/sources/verbs/open_device.h"
#include "common/status_macros.h"

namespace rdmascope {
namespace {

// Each at its own index in the counters object.
constexpr ibv_counter_description kCounted[] = {IBV_COUNTER_PACKETS,
                                                IBV_COUNTER_BYTES};

template <typename Object>
using Handle = std::unique_ptr<Object, int (*)(Object*)>;

// Takes over what `call` has just returned.
template <typename Object>
absl::Status Own(Handle<Object>& handle, Object* object,
                 absl::string_view call) {
  if (object == nullptr) {
    const int error = errno == 0 ? EIO : errno;
    return absl::ErrnoToStatus(
        error, error == EPERM ? absl::StrCat("without CAP_NET_RAW, ", call)
                              : std::string(call));
  }
  handle.reset(object);
  return absl::OkStatus();
}

// An ibv_flow_attr and the specifications that follow it without padding.
class FlowAttributes {
 public:
  // There is no way to leave DONT_TRAP out: without it, the packets would go
  // to our QP instead of their owner.
  FlowAttributes(uint32_t port, uint16_t priority)
      : header_{.type = IBV_FLOW_ATTR_NORMAL,
                .size = sizeof(header_),
                .priority = priority,
                .port = static_cast<uint8_t>(port),
                .flags = IBV_FLOW_ATTR_FLAGS_DONT_TRAP} {}

  template <typename Spec>
  void Append(Spec spec) {
    spec.size = sizeof(spec);
    std::memcpy(specs_ + header_.size - sizeof(header_), &spec, sizeof(spec));
    header_.size += sizeof(spec);
    ++header_.num_of_specs;
  }

  ibv_flow_attr* get() { return &header_; }

 private:
  ibv_flow_attr header_;
  // One for each layer, and the action.
  char specs_[4 * sizeof(ibv_flow_spec)] = {};
};

template <typename Address>
void SetPrefix(const IpPrefix& prefix, Address& value, Address& mask) {
  std::array<uint8_t, 16> bits = {};
  for (int bit = 0; bit < prefix.length; ++bit) {
    bits[bit / 8] |= 0x80 >> bit % 8;
  }
  std::memcpy(&value, prefix.address.data(), sizeof(value));
  std::memcpy(&mask, bits.data(), sizeof(mask));
}

template <typename Spec>
Spec NetworkSpec(ibv_flow_spec_type type, const FlowRule& rule) {
  Spec spec = {.type = type};
  SetPrefix(rule.source, spec.val.src_ip, spec.mask.src_ip);
  SetPrefix(rule.destination, spec.val.dst_ip, spec.mask.dst_ip);
  return spec;
}

ibv_flow_spec_tcp_udp TransportSpec(const FlowRule& rule) {
  const auto mask = [](std::optional<uint16_t> port) -> uint16_t {
    return port ? UINT16_MAX : 0;
  };
  return {.type = rule.transport == FlowRule::kTcp ? IBV_FLOW_SPEC_TCP
                                                   : IBV_FLOW_SPEC_UDP,
          .val = {.dst_port = htons(rule.destination_port.value_or(0)),
                  .src_port = htons(rule.source_port.value_or(0))},
          .mask = {.dst_port = mask(rule.destination_port),
                   .src_port = mask(rule.source_port)}};
}

void AppendMatch(const FlowRule& rule, FlowAttributes& attributes) {
  attributes.Append(ibv_flow_spec_eth{.type = IBV_FLOW_SPEC_ETH});
  if (rule.network == FlowRule::kIpv4) {
    attributes.Append(
        NetworkSpec<ibv_flow_spec_ipv4>(IBV_FLOW_SPEC_IPV4, rule));
  } else if (rule.network == FlowRule::kIpv6) {
    attributes.Append(
        NetworkSpec<ibv_flow_spec_ipv6>(IBV_FLOW_SPEC_IPV6, rule));
  }
  if (rule.transport != FlowRule::kAnyTransport) {
    attributes.Append(TransportSpec(rule));
  }
}

}  // namespace

// In the order in which they are made, and so destroyed in reverse.
struct FlowCounter::Objects {
  absl::Status MakeCounters() {
    ibv_counters_init_attr init = {};
    const absl::Status made =
        Own(counters, ibv_create_counters(context.get(), &init),
            "ibv_create_counters");
    if (absl::IsUnimplemented(made)) {
      return absl::UnimplementedError(
          absl::StrCat("the device has no flow counters: ", made.message()));
    }
    RETURN_IF_ERROR(made);
    for (uint32_t index = 0; index < std::size(kCounted); ++index) {
      ibv_counter_attach_attr point = {.counter_desc = kCounted[index],
                                       .index = index};
      // mlx5 takes points only before there is a flow.
      RETURN_IF_ERROR(absl::ErrnoToStatus(
          ibv_attach_counters_point_flow(counters.get(), &point, nullptr),
          "ibv_attach_counters_point_flow"));
    }
    return absl::OkStatus();
  }

  // A rule needs a QP. This one stays in RESET, and so takes in no copies.
  absl::Status MakeQp() {
    RETURN_IF_ERROR(Own(pd, ibv_alloc_pd(context.get()), "ibv_alloc_pd"));
    RETURN_IF_ERROR(Own(cq,
                        ibv_create_cq(context.get(), 1, nullptr, nullptr, 0),
                        "ibv_create_cq"));
    ibv_qp_init_attr init = {.send_cq = cq.get(),
                             .recv_cq = cq.get(),
                             .cap = {.max_recv_wr = 1, .max_recv_sge = 1},
                             .qp_type = IBV_QPT_RAW_PACKET};
    return Own(qp, ibv_create_qp(pd.get(), &init),
               "ibv_create_qp for raw Ethernet packets");
  }

  absl::Status AddRule(const FlowRule& rule, FlowAttributes attributes) {
    AppendMatch(rule, attributes);
    attributes.Append(ibv_flow_spec_counter_action{
        .type = IBV_FLOW_SPEC_ACTION_COUNT, .counters = counters.get()});
    Handle<ibv_flow>& flow = flows.emplace_back(nullptr, ibv_destroy_flow);
    return Own(flow, ibv_create_flow(qp.get(), attributes.get()),
               "ibv_create_flow for a rule that diverts nothing (DONT_TRAP)");
  }

  VerbsContext context;
  Handle<ibv_counters> counters{nullptr, ibv_destroy_counters};
  Handle<ibv_pd> pd{nullptr, ibv_dealloc_pd};
  Handle<ibv_cq> cq{nullptr, ibv_destroy_cq};
  Handle<ibv_qp> qp{nullptr, ibv_destroy_qp};
  std::vector<Handle<ibv_flow>> flows;
};

FlowCounter::FlowCounter(std::unique_ptr<Objects> objects)
    : objects_(std::move(objects)) {}

FlowCounter::~FlowCounter() = default;

absl::StatusOr<std::unique_ptr<FlowCounter>> FlowCounter::Create(
    const DeviceAddress& address, uint32_t port, uint16_t priority,
    std::span<const FlowRule> rules) {
  if (!address.network_namespace.is_own()) {
    return absl::FailedPreconditionError(
        "flows are not counted in another network namespace");
  }
  auto objects = std::make_unique<Objects>();
  ASSIGN_OR_RETURN(objects->context, OpenVerbsDevice(address));
  RETURN_IF_ERROR(objects->MakeCounters());
  RETURN_IF_ERROR(objects->MakeQp());
  for (const FlowRule& rule : rules) {
    RETURN_IF_ERROR(objects->AddRule(rule, FlowAttributes(port, priority)));
  }
  return std::unique_ptr<FlowCounter>(new FlowCounter(std::move(objects)));
}

absl::StatusOr<FlowCounter::Counts> FlowCounter::Read() {
  uint64_t values[std::size(kCounted)] = {};
  RETURN_IF_ERROR(absl::ErrnoToStatus(
      ibv_read_counters(objects_->counters.get(), values, std::size(values), 0),
      "ibv_read_counters"));
  return Counts{.packets = values[0], .bytes = values[1]};
}

}  // namespace rdmascope
