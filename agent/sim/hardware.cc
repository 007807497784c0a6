#include "agent/sim/hardware.h"

#include <map>
#include <utility>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "common/catalog/catalog.h"
#include "common/catalog/tables.h"
#include "common/protocol.h"

namespace rdmascope::sim {
namespace {

constexpr double kPerPacket = 1.0 / 4096;
constexpr double kPerRequest = 1.0 / 8192;
constexpr uint64_t kGigabit = 125'000'000;
constexpr uint64_t kPortActive = 4;
constexpr uint64_t kLinkUp = 5;

// By the counter's own name and not by its signal, so that a wrong mapping in
// the catalogue shows. The rest stay at 0.
CounterModel ModelOf(absl::string_view name) {
  static const auto& models = *new std::map<absl::string_view, CounterModel>{
      {"tx_bytes", {kTxBytes, 1}},
      {"rx_bytes", {kRxBytes, 1}},
      {"port_xmit_data", {kTxBytes, 0.25}},
      {"port_rcv_data", {kRxBytes, 0.25}},
      {"send_bytes", {kTxBytes, 0.98}},
      {"recv_bytes", {kRxBytes, 0.98}},
      {"tx_pkts", {kTxBytes, kPerPacket}},
      {"rx_pkts", {kRxBytes, kPerPacket}},
      {"tx_packets", {kTxBytes, kPerPacket}},
      {"rx_packets", {kRxBytes, kPerPacket}},
      {"port_xmit_packets", {kTxBytes, kPerPacket}},
      {"port_rcv_packets", {kRxBytes, kPerPacket}},
      {"unicast_xmit_packets", {kTxBytes, kPerPacket}},
      {"unicast_rcv_packets", {kRxBytes, kPerPacket}},
      {"send_wrs", {kTxBytes, kPerRequest}},
      {"recv_wrs", {kRxBytes, kPerRequest}},
      {"rx_write_requests", {kRxBytes, kPerRequest}},
      {"np_cnp_sent", {kCnpsSent, 1}},
      {"sent_cnps", {kCnpsSent, 1}},
      {"np_ecn_marked_roce_packets", {kCnpsSent, 3}},
      {"received_ecns", {kCnpsSent, 3}},
      {"rp_cnp_handled", {kCnpsReceived, 1}},
      {"received_cnps", {kCnpsReceived, 1}},
      {"received_cnp_count", {kCnpsReceived, 1}},
      {"rate_inc_events", {kCnpsReceived, 0.1}},
      {"retrans_pkts", {kRetransmits, 1}},
      {"retrans_bytes", {kRetransmits, 4096}},
      {"roce_adp_retrans", {kRetransmits, 1}},
      {"requester_timeout", {kRetransmits, 0.1}},
      {"keep_alive_rcvd", {kSeconds, 1}},
      {"submitted_cmds", {kSeconds, 0.5}},
      {"completed_cmds", {kSeconds, 0.5}},
  };
  const auto found = models.find(name);
  return found != models.end() ? found->second : CounterModel();
}

ReadingModel Counters(absl::string_view driver, const char* scope,
                      std::vector<std::string> names) {
  ReadingModel reading = {
      .port = absl::string_view(scope) == scope::kDevice ? 0U : 1U,
      .scope = scope};
  for (const std::string& name : names) {
    reading.counters.push_back(ModelOf(name));
    reading.counters.back().bits = LookUpCounter(driver, scope, name).bits;
  }
  reading.names = std::make_shared<std::vector<std::string>>(std::move(names));
  return reading;
}

// All that a port has by default, if it is no switchdev representor.
ReadingModel AllCounters(absl::string_view driver, const char* scope) {
  std::vector<std::string> names;
  for (const CatalogEntry& entry : CatalogEntries()) {
    if (entry.scope == scope &&
        (entry.driver == driver || entry.driver.empty()) &&
        entry.info.tier != catalog::kOptional &&
        !absl::StartsWith(entry.name, "vport_")) {
      names.emplace_back(entry.name);
    }
  }
  return Counters(driver, scope, std::move(names));
}

Hardware WithStatus(Hardware hardware) {
  ReadingModel status = Counters(hardware.driver, scope::kStatus,
                                 {"state", "phys_state", "rate"});
  status.counters = {{.level = kPortActive},
                     {.level = kLinkUp},
                     {.level = hardware.link_bytes_per_second}};
  hardware.readings.push_back(std::move(status));
  return hardware;
}

}  // namespace

v1::Device Hardware::Describe(int index) const {
  v1::Device device;
  device.set_id(absl::StrCat("sim-", index));
  device.set_name(absl::StrCat(driver, "_", index));
  device.set_driver(driver);
  device.set_firmware_version("simulated");
  v1::Port& port = *device.add_ports();
  port.set_number(1);
  port.set_link_layer(link_layer);
  // Round numbers: no real device's limits.
  for (const char* type : {"ah", "qp", "cq", "mr", "pd"})
    (*device.mutable_limits())[type] = 100'000;
  return device;
}

std::span<const Hardware> AllHardware() {
  static const auto& all = *new std::vector<Hardware>{
      WithStatus({.driver = "mlx5",
                  .link_layer = "Ethernet",
                  .devices = 2,
                  .link_bytes_per_second = 200 * kGigabit,
                  .has_cnps = true,
                  .has_user_ahs = true,
                  .readings = {AllCounters("mlx5", scope::kPort),
                               AllCounters("mlx5", scope::kCounters),
                               Counters("mlx5", scope::kEthtool,
                                        {"rx_prio3_pause", "tx_prio3_pause",
                                         "rx_prio3_pause_duration",
                                         "tx_prio3_pause_duration"})}}),
      WithStatus({.driver = "efa",
                  .link_layer = "Unknown",
                  .devices = 2,
                  .link_bytes_per_second = 100 * kGigabit,
                  .has_cnps = false,
                  .has_user_ahs = true,
                  .readings = {AllCounters("efa", scope::kDevice),
                               AllCounters("efa", scope::kPort)}}),
      WithStatus({.driver = "mana",
                  .link_layer = "Ethernet",
                  .devices = 1,
                  .link_bytes_per_second = 100 * kGigabit,
                  .has_cnps = true,
                  .has_user_ahs = false,
                  .readings = {AllCounters("mana", scope::kDevice),
                               AllCounters("mana", scope::kPort)}}),
  };
  return all;
}

}  // namespace rdmascope::sim
