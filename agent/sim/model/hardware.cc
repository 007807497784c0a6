#include "agent/sim/model/hardware.h"

#include <map>
#include <utility>

#include "absl/strings/match.h"
#include "absl/strings/str_split.h"
#include "common/catalog/catalog.h"
#include "common/catalog/tables.h"
#include "common/protocol.h"

namespace rdmascope::sim {
namespace {

constexpr double kPerPacket = 1 / kPacketBytes;
constexpr double kPerRequest = 1.0 / 8192;
// The longest pause lasts 168 microseconds at 200 Gb/s, and is renewed early.
constexpr double kFramesPerPausedSecond = 8000;

std::vector<std::string> Words(absl::string_view text) {
  return absl::StrSplit(text, ' ');
}

// By the counter's own name and not by its signal, so that a wrong mapping in
// the catalogue shows. The rest stay at 0.
CounterModel ModelOf(const std::string& name) {
  struct Row {
    const char* names;
    Activity activity;
    double factor = 1;
  };
  static constexpr Row kRows[] = {
      {"tx_bytes", kTxBytes},
      {"rx_bytes", kRxBytes},
      {"port_xmit_data", kTxBytes, 0.25},
      {"port_rcv_data", kRxBytes, 0.25},
      {"send_bytes", kTxBytes, 0.98},
      {"recv_bytes", kRxBytes, 0.98},
      {"tx_pkts tx_packets port_xmit_packets unicast_xmit_packets", kTxBytes,
       kPerPacket},
      {"rx_pkts rx_packets port_rcv_packets unicast_rcv_packets", kRxBytes,
       kPerPacket},
      {"send_wrs", kTxBytes, kPerRequest},
      {"recv_wrs rx_write_requests", kRxBytes, kPerRequest},
      {"np_cnp_sent sent_cnps", kCnpsSent},
      {"rp_cnp_handled received_cnps received_cnp_count", kCnpsReceived},
      {"rate_inc_events", kCnpsReceived, 0.1},
      {"rp_cnp_ignored", kCnpsIgnored},
      {"np_ecn_marked_roce_packets received_ecns", kEcnMarks},
      {"tx_prio3_pause", kPausing, kFramesPerPausedSecond},
      {"rx_prio3_pause", kPaused, kFramesPerPausedSecond},
      {"tx_prio3_pause_duration", kPausing, 1e6},
      {"rx_prio3_pause_duration", kPaused, 1e6},
      {"tx_pause_storm_error_events", kPauseStorms},
      {"port_xmit_wait", kCreditWaits},
      {"retrans_pkts roce_adp_retrans", kRetransmits},
      {"retrans_bytes", kRetransmits, kPacketBytes},
      {"local_ack_timeout_err requester_timeout retrans_timeout_events",
       kTimeouts},
      {"out_of_sequence responder_oos", kGaps},
      {"packet_seq_err requester_oos_nak", kNaks},
      {"rnr_nak_retry_err requester_rnr_nak", kRnrs},
      {"req_transport_retries_exceeded requester_retries_exceeded",
       kRetriesExceeded},
      {"unresponsive_remote_events", kUnresponsiveRemotes},
      {"impaired_remote_conn_events", kImpairedRemotes},
      {"rx_drops rx_discards_phy port_xmit_discards", kDrops},
      {"symbol_error rx_symbol_err_phy", kSymbolErrors},
      {"port_rcv_errors rx_crc_errors_phy", kDamagedPackets},
      {"link_error_recovery", kLinkRecoveries},
      {"link_downed port_err", kLinkDowns},
      {"keep_alive_rcvd", kKeepAlives},
      {"submitted_cmds completed_cmds", kKeepAlives, 0.5},
      {"cmds_err", kCommandErrors},
      {"no_completion_cmds", kLostCommands},
      {"total_fatal_error device_fatal", kFatalErrors},
      {"create_ah_err", kAhRefusals},
      {"create_qp_err", kQpRefusals},
      {"reg_mr_err", kMrRefusals},
      {"create_cq_err", kCqRefusals},
      {"alloc_pd_err", kPdRefusals},
      {"state", kPortState},
      {"phys_state", kPhysicalState},
      {"rate", kLinkRate},
  };
  static const auto& models = *[] {
    auto* by_name = new std::map<std::string, CounterModel>;
    for (const Row& row : kRows) {
      for (const std::string& word : Words(row.names))
        (*by_name)[word] = {row.activity, row.factor};
    }
    return by_name;
  }();
  const auto found = models.find(name);
  return found != models.end() ? found->second : CounterModel();
}

// All that a port has by default, if it is no switchdev representor.
std::vector<std::string> AllNames(absl::string_view driver,
                                  absl::string_view scope) {
  std::vector<std::string> names;
  for (const CatalogEntry& entry : CatalogEntries()) {
    if (entry.scope == scope &&
        (entry.driver == driver || entry.driver.empty()) &&
        entry.info.tier != catalog::kOptional &&
        !absl::StartsWith(entry.name, "vport_")) {
      names.emplace_back(entry.name);
    }
  }
  return names;
}

Hardware MakeHardware(Fabric fabric, bool full) {
  Hardware hardware;
  const auto add = [&](absl::string_view scope, const char* lean_names) {
    const bool is_sysfs = scope == scope::kPort || scope == scope::kDevice ||
                          scope == scope::kCounters;
    ReadingModel reading = {
        .port = scope == scope::kDevice ? 0U : 1U,
        .layout = {std::string(scope), full && is_sysfs
                                           ? AllNames(hardware.driver, scope)
                                           : Words(lean_names)}};
    for (const std::string& name : reading.layout.names) {
      const CounterInfo info = LookUpCounter(hardware.driver, scope, name);
      CounterModel& counter = reading.counters.emplace_back(ModelOf(name));
      counter.max = UINT64_MAX >> (64 - info.bits);
      counter.sticks = info.kind == CounterKind::kSaturating;
    }
    hardware.readings.push_back(std::move(reading));
  };
  switch (fabric) {
    case Fabric::kRoce:
      hardware = {fabric, "mlx5", "Ethernet"};
      add(scope::kPort,
          "np_cnp_sent rp_cnp_handled rp_cnp_ignored "
          "np_ecn_marked_roce_packets roce_adp_retrans local_ack_timeout_err "
          "out_of_sequence packet_seq_err rnr_nak_retry_err "
          "req_transport_retries_exceeded rx_write_requests");
      add(scope::kCounters,
          "port_xmit_data port_rcv_data port_xmit_packets port_rcv_packets "
          "link_downed");
      add(scope::kEthtool,
          "rx_prio3_pause tx_prio3_pause rx_prio3_pause_duration "
          "tx_prio3_pause_duration tx_pause_storm_error_events "
          "rx_discards_phy rx_crc_errors_phy rx_symbol_err_phy");
      break;
    case Fabric::kInfiniBand:
      hardware = {fabric, "mlx5", "InfiniBand"};
      add(scope::kPort,
          "local_ack_timeout_err out_of_sequence packet_seq_err "
          "rnr_nak_retry_err req_transport_retries_exceeded rx_write_requests");
      add(scope::kCounters,
          "port_xmit_data port_rcv_data port_xmit_packets port_rcv_packets "
          "port_xmit_wait port_xmit_discards symbol_error port_rcv_errors "
          "link_error_recovery link_downed");
      break;
    case Fabric::kEfa:
      hardware = {fabric, "efa", "Unknown"};
      add(scope::kDevice,
          "keep_alive_rcvd cmds_err no_completion_cmds create_ah_err "
          "create_qp_err reg_mr_err create_cq_err alloc_pd_err");
      add(scope::kPort,
          "tx_bytes rx_bytes tx_pkts rx_pkts rx_drops retrans_pkts "
          "retrans_timeout_events unresponsive_remote_events "
          "impaired_remote_conn_events");
      break;
    case Fabric::kMana:
      hardware = {fabric, "mana", "Ethernet"};
      add(scope::kDevice, "sent_cnps received_ecns received_cnp_count");
      add(scope::kPort,
          "tx_bytes rx_bytes tx_packets rx_packets received_cnps "
          "requester_timeout responder_oos requester_oos_nak requester_rnr_nak "
          "requester_retries_exceeded total_fatal_error");
      break;
  }
  add(scope::kStatus, "state phys_state rate");
  if (hardware.driver == "mlx5") {
    add(scope::kEvents, "port_err");
    add(scope::kEvents, "device_fatal");
    hardware.readings.back().port = 0;
  }
  return hardware;
}

const Hardware& HardwareOf(Fabric fabric, bool full) {
  static const auto& all = *[] {
    auto* made = new std::map<std::pair<Fabric, bool>, Hardware>;
    for (const Fabric each :
         {Fabric::kRoce, Fabric::kInfiniBand, Fabric::kEfa, Fabric::kMana}) {
      for (const bool is_full : {false, true})
        (*made)[{each, is_full}] = MakeHardware(each, is_full);
    }
    return made;
  }();
  return all.at({fabric, full});
}

}  // namespace

const Hardware& LeanHardware(Fabric fabric) {
  return HardwareOf(fabric, false);
}

const Hardware& FullHardware(Fabric fabric) { return HardwareOf(fabric, true); }

}  // namespace rdmascope::sim
