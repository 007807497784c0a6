#include "tests/bench/rig/made_up_host.h"

#include <cmath>
#include <span>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "common/protocol.h"

namespace rdmascope::bench {
namespace {

struct Counter {
  const char* name;
  // Its mean rise in 10 seconds, or one of these two.
  int64_t rise = kFlat;

  static constexpr int64_t kFlat = 0;
  static constexpr int64_t kSeldom = 1;
};

constexpr Counter kMlx5Pma[] = {{"port_xmit_data", 200'000'000'000},
                                {"port_rcv_data", 200'000'000'000},
                                {"port_xmit_packets", 50'000'000},
                                {"port_rcv_packets", 50'000'000},
                                {"port_xmit_wait"},
                                {"symbol_error"},
                                {"port_rcv_errors"},
                                {"port_xmit_discards"},
                                {"port_rcv_remote_physical_errors"},
                                {"port_rcv_switch_relay_errors"},
                                {"VL15_dropped"},
                                {"link_downed"},
                                {"link_error_recovery"},
                                {"port_xmit_constraint_errors"},
                                {"local_link_integrity_errors"},
                                {"excessive_buffer_overrun_errors"}};
constexpr Counter kMlx5Port[] = {
    {"np_cnp_sent", Counter::kSeldom},
    {"rp_cnp_handled", Counter::kSeldom},
    {"np_ecn_marked_roce_packets", Counter::kSeldom},
    {"roce_slow_restart_cnps", Counter::kSeldom},
    {"rx_write_requests", 100'000},
    {"rx_read_requests", 100'000},
    {"rp_cnp_ignored"},
    {"rx_icrc_encapsulated"},
    {"roce_adp_retrans"},
    {"local_ack_timeout_err"},
    {"out_of_sequence"},
    {"packet_seq_err"},
    {"implied_nak_seq_err"},
    {"duplicate_request"},
    {"out_of_buffer"},
    {"rnr_nak_retry_err"},
    {"req_transport_retries_exceeded"},
    {"req_rnr_retries_exceeded"},
    {"rx_atomic_requests"},
    {"resp_local_length_error"},
    {"resp_cqe_error"},
    {"req_cqe_error"},
    {"req_remote_invalid_request"},
    {"req_remote_access_errors"}};
constexpr Counter kEfaPort[] = {{"tx_bytes", 100'000'000'000},
                                {"rx_bytes", 100'000'000'000},
                                {"tx_pkts", 12'000'000},
                                {"rx_pkts", 12'000'000},
                                {"rdma_write_bytes", 100'000'000'000},
                                {"rdma_write_recv_bytes", 100'000'000'000},
                                {"rdma_write_wrs", 100'000},
                                {"send_bytes", 50'000'000},
                                {"recv_bytes", 50'000'000},
                                {"send_wrs", 100'000},
                                {"recv_wrs", 100'000},
                                {"retrans_pkts", Counter::kSeldom},
                                {"retrans_bytes", Counter::kSeldom},
                                {"rx_drops"},
                                {"retrans_timeout_events"},
                                {"unresponsive_remote_events"},
                                {"impaired_remote_conn_events"},
                                {"rdma_read_bytes"},
                                {"rdma_read_resp_bytes"},
                                {"rdma_read_wrs"},
                                {"rdma_read_wr_err"},
                                {"rdma_write_wr_err"}};
constexpr Counter kEfaDevice[] = {
    {"submitted_cmds", 20}, {"completed_cmds", 20}, {"keep_alive_rcvd", 10},
    {"cmds_err"},           {"no_completion_cmds"}, {"alloc_pd_err"},
    {"create_qp_err"},      {"create_cq_err"},      {"reg_mr_err"},
    {"alloc_ucontext_err"}, {"create_ah_err"},      {"mmap_err"}};

// The first is what leaks.
constexpr const char* kObjects[] = {"ah_estimated", "qp",       "cq",
                                    "mr",           "mr_bytes", "pd",
                                    "srq",          "cm_id",    "context"};
constexpr int kTicksACensus = 3;  // The agent's default.
constexpr uint64_t kHeld = 64;
constexpr int64_t kLeakOneInMs = 5'000;
constexpr uint64_t kStormCnpsAMs = 400;

struct Set {
  const char* scope;
  uint32_t port;
  std::span<const Counter> counters;
};

struct Card {
  const char* driver;
  int count;
  Set sets[2];

  int width() const {
    return static_cast<int>(sets[0].counters.size() + sets[1].counters.size());
  }
};

const Card& CardOf(const Shape& shape) {
  static constexpr Card kMlx5{
      "mlx5",
      8,
      {{scope::kPort, 1, kMlx5Port}, {scope::kCounters, 1, kMlx5Pma}}};
  static constexpr Card kEfa{
      "efa",
      32,
      {{scope::kPort, 1, kEfaPort}, {scope::kDevice, 0, kEfaDevice}}};
  return shape.cards == Shape::kEightMlx5 ? kMlx5 : kEfa;
}

template <typename Visit>
void EachCounter(const Card& card, Visit visit) {
  for (int device = 0; device < card.count; ++device) {
    for (const Set& set : card.sets) {
      for (const Counter& counter : set.counters) visit(counter);
    }
  }
}

uint64_t MeanRise(const Counter& counter, const Shape& shape) {
  return counter.rise * shape.interval_ms / 10'000;
}

std::string TenantOf(int host) { return absl::StrCat("team-", host % 20); }
std::string JobOf(int host) { return absl::StrCat("job-", host / 16); }

}  // namespace

std::string RackOf(int host) {
  return absl::StrFormat("r%03d", static_cast<int>(std::sqrt(host)));
}

std::string NameOf(int host) { return absl::StrFormat("sim-%06d", host); }

MadeUpHost::MadeUpHost(const Shape& shape, int number, int64_t start_ms,
                       uint64_t first)
    : shape_(shape),
      number_(number),
      next_ms_(start_ms),
      sequence_(first),
      random_(std::mt19937_64(number)()) {
  EachCounter(CardOf(shape), [&](const Counter& counter) {
    const uint64_t most = counter.rise == Counter::kSeldom
                              ? 1000
                              : MeanRise(counter, shape) * 11 / 10;
    values_.push_back(random_() % 10 + most * (1000 + first));
  });
}

int MadeUpHost::SamplesABatch(const Shape& shape) {
  const Card& card = CardOf(shape);
  const int objects = shape.jobs ? 2 * std::size(kObjects) / kTicksACensus : 0;
  return card.count * (card.width() + objects);
}

v1::Schema MadeUpHost::Schema() const {
  const Card& card = CardOf(shape_);
  v1::Schema schema;
  schema.set_run_id(1);
  v1::Host& host = *schema.mutable_host();
  host.set_id(NameOf(number_));
  host.set_name(host.id());
  host.set_boot_id("5d1c7a52-7f0e-4c43-9a57-0b7d3f6c2e11");
  host.set_simulated(true);
  host.mutable_interval()->set_seconds(shape_.interval_ms / 1000);
  (*host.mutable_labels())["rack"] = RackOf(number_);
  for (const char* name : {"sysfs", "netlink"}) {
    v1::SourceStatus& source = *schema.add_sources();
    source.set_source(name);
    source.set_state(v1::SOURCE_STATE_WORKING);
  }
  for (const Set& set : card.sets) {
    v1::Layout& layout = *schema.add_layouts();
    layout.set_scope(set.scope);
    for (const Counter& counter : set.counters) layout.add_names(counter.name);
  }
  const auto add_set = [&](int device, int layout) -> v1::CounterSet& {
    v1::CounterSet& set = *schema.add_sets();
    set.set_device(device);
    set.set_layout(layout);
    return set;
  };
  for (int i = 0; i < card.count; ++i) {
    v1::Device& device = *schema.add_devices();
    device.set_id(absl::StrFormat("pci-0000:%02x:00.0", 16 + i));
    device.set_name(absl::StrCat(card.driver, "_", i));
    device.set_driver(card.driver);
    device.set_node_guid(absl::StrFormat("b83f:d203:%04x:%04x", number_, i));
    v1::Port& port = *device.add_ports();
    port.set_number(1);
    port.set_link_layer("Ethernet");
    for (const int layout : {0, 1}) {
      add_set(i, layout).set_port(card.sets[layout].port);
    }
  }
  if (!shape_.jobs) return schema;
  for (const char* name : {scope::kDeviceResources, scope::kResources}) {
    v1::Layout& layout = *schema.add_layouts();
    layout.set_scope(name);
    for (const char* object : kObjects) layout.add_names(object);
  }
  for (int i = 0; i < card.count; ++i) {
    add_set(i, 2).set_interval_ms(kTicksACensus * shape_.interval_ms);
    v1::CounterSet& own = add_set(i, 3);
    own.set_interval_ms(kTicksACensus * shape_.interval_ms);
    own.set_tenant(TenantOf(number_));
    own.set_job(JobOf(number_));
  }
  return schema;
}

void MadeUpHost::Next(v1::Batch& batch) {
  const Card& card = CardOf(shape_);
  const auto lateness_us = [&] {
    return shape_.jitter ? static_cast<int64_t>(random_() % 1000) : 0;
  };
  const int64_t late_us = lateness_us();
  batch.set_unix_ms(next_ms_ + (late_us + 500) / 1000);
  batch.set_monotonic_us(
      (kHourMs + static_cast<int64_t>(sequence_) * shape_.interval_ms) * 1000 +
      late_us);
  batch.set_sequence(sequence_++);
  const bool census = shape_.jobs && (sequence_ + number_) % kTicksACensus == 0;
  for (int set = 0; set < card.count * (census ? 4 : 2); ++set) {
    batch.add_sets(set);
    batch.add_offsets_us(lateness_us());
  }

  uint64_t* value = values_.data();
  EachCounter(card, [&](const Counter& counter) {
    if (counter.rise == Counter::kSeldom) {
      if (random_() % 20 == 0) *value += 1 + random_() % 999;
    } else if (counter.rise != Counter::kFlat) {
      const uint64_t mean = MeanRise(counter, shape_);
      const uint64_t draw = random_() << 31 | random_();
      *value += mean - mean / 10 + draw % (mean / 5 + 1);
    }
    ++value;
  });
  if (next_ms_ > shape_.faults_from_ms && number_ % shape_.faulty_one_in == 0) {
    values_[0] += kStormCnpsAMs * shape_.interval_ms;
  }
  batch.mutable_values()->Add(values_.begin(), values_.end());
  if (census) AddJobs(batch);
  next_ms_ += shape_.interval_ms;
}

void MadeUpHost::AddJobs(v1::Batch& batch) const {
  for (int device = 0; device < CardOf(shape_).count; ++device) {
    const bool leaks = device == 0 && number_ % shape_.faulty_one_in == 1 &&
                       next_ms_ > shape_.faults_from_ms;
    const uint64_t ahs =
        kHeld + (leaks ? (next_ms_ - shape_.faults_from_ms) / kLeakOneInMs : 0);
    for (size_t i = 0; i < 2 * std::size(kObjects); ++i) {
      batch.add_values(i % std::size(kObjects) == 0 ? ahs : kHeld);
    }
    v1::ProcessUsage& usage = *batch.add_processes();
    usage.set_device(device);
    v1::Process& process = *usage.mutable_process();
    process.set_pid(4000 + device);
    process.mutable_start_time()->set_seconds(1'700'000'000);
    process.set_command("python3");
    process.set_tenant(TenantOf(number_));
    process.set_job(JobOf(number_));
    v1::ResourceCounts& counts = *usage.mutable_counts();
    counts.set_ah(ahs);
    counts.set_ah_method(v1::AH_METHOD_ESTIMATED);
    counts.set_qp(kHeld);
    counts.set_cq(kHeld);
    counts.set_mr(kHeld);
    counts.set_pd(kHeld);
  }
}

}  // namespace rdmascope::bench
