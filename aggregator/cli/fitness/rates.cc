// A host's errors, loss and stalls.

#include <cmath>
#include <set>

#include "absl/strings/str_format.h"
#include "aggregator/cli/fitness/hearing.h"

namespace rdmascope::cli {
namespace {

constexpr double kPeerFactor = 4;

struct Limit {
  const char* signal;
  // Up to this it is never a fault: a second, or as a share of `per`.
  double floor = 0;
  const char* per = nullptr;
  const char* link_layer = nullptr;  // Null for all.
};

// Faults of the host's own, however common they are among its peers.
constexpr Limit kErrors[] = {{"link_downs"},
                             {"port_down_events"},
                             {"link_recoveries"},
                             {"fatal_errors"},
                             {"device_fatal_events"},
                             {"symbol_errors", 0.01},
                             {"physical_errors", 0.01},
                             {"icrc_errors", 0.01}};

// These come with load too, so they count only well above the peers'.
constexpr Limit kDistress[] = {
    {"retransmits", 1e-4, "tx_packets"},
    {"tx_drops", 1e-4, "tx_packets"},
    {"rx_drops", 1e-4, "rx_packets"},
    {"out_of_sequence", 1e-4, "rx_packets"},
    {"timeouts", 0.5},
    {"retries_exceeded", 0.01},
    {"unresponsive_peers", 0.01},
    {"impaired_peers", 0.01},
    {"cnp_ignored", 10, nullptr, "Ethernet"},
    {"pause_sent_seconds", 0.05, nullptr, "Ethernet"},
    {"xmit_wait", 100'000, nullptr, "InfiniBand"}};

// A share is of at least this many packets a second, as one of nearly none says
// nothing.
constexpr double kLeastPackets = 1000;

// A device that counts none of these could lose packets unseen.
constexpr const char* kLossSignals[] = {"retransmits", "timeouts",
                                        "retries_exceeded"};

bool Applies(const Limit& limit, const v1::HostSummary& host) {
  return limit.link_layer == nullptr ||
         std::ranges::any_of(host.devices(), [&](const v1::Device& device) {
           return std::ranges::count(device.ports(), limit.link_layer,
                                     &v1::Port::link_layer) > 0;
         });
}

// The figure that `limit` is about.
std::optional<double> Figure(const Answers& answers, const Limit& limit,
                             const v1::Series& series) {
  if (!Last(series) || limit.per == nullptr) return Last(series);
  double packets = kLeastPackets;
  for (const v1::Series& total : Of(answers, limit.per).series()) {
    if (PeerOf(total) == PeerOf(series) && PortOf(total) == PortOf(series)) {
      packets = std::max(packets, Last(total).value_or(0));
    }
  }
  return *Last(series) / packets;
}

void Compare(const Hearing& h, const Limit& limit, const v1::Series& series,
             Item& item) {
  const std::string device = Member(series.group(), "device");
  const std::optional<double> own = Figure(h.evidence.own, limit, series);
  if (!own && h.active())
    item.Doubt(limit.signal, " of ", device, " is not known");
  if (!own || *own <= limit.floor) return;
  std::vector<double> theirs;
  std::set<std::string> hosts;
  for (const v1::Series& peer : Of(h.evidence.peers, limit.signal).series()) {
    if (const auto figure = Figure(h.evidence.peers, limit, peer)) {
      theirs.push_back(*figure);
      hosts.insert(PeerOf(peer));
    }
  }
  const auto shown = [&](double figure) {
    return limit.per != nullptr
               ? absl::StrFormat("%.2g%% of packets", figure * 100)
               : FormatAmount(figure, "/s");
  };
  const std::string has =
      absl::StrCat(device, " has ", limit.signal, " at ", shown(*own));
  if (hosts.size() < kLeastPeers)
    return item.Doubt(has, ", and ", h.TooFewPeers());
  const double usual = Quantile(theirs, 0.75);
  if (*own > kPeerFactor * usual)
    item.Fail(has, ", where its peers have ", shown(usual));
}

}  // namespace

std::vector<std::string> FitnessSignals(const v1::HostSummary& host) {
  std::vector<std::string> signals = {"tx_packets", "rx_packets"};
  for (const Limit& limit : kErrors) signals.emplace_back(limit.signal);
  for (const Limit& limit : kDistress) {
    if (Applies(limit, host)) signals.emplace_back(limit.signal);
  }
  return signals;
}

void JudgeErrors(Hearing& h) {
  Item item = h.Observed();
  std::vector<std::string> counted;
  for (const Limit& limit : kErrors) {
    const v1::QueryRangeResponse& response = h.Own(limit.signal, item);
    if (!response.series().empty()) counted.emplace_back(limit.signal);
    for (const v1::Series& series : response.series()) {
      const std::string device = Member(series.group(), "device");
      if (!Last(series)) {
        if (h.active())
          item.Doubt(limit.signal, " of ", device, " is not known");
      } else if (*Last(series) > limit.floor) {
        item.Fail(device, " had about ",
                  Rounded(std::max(
                      1.0, std::round(*Last(series) *
                                      absl::ToDoubleSeconds(h.rules.quiet)))),
                  " ", limit.signal, h.in_quiet);
      }
    }
  }
  item.Finish("errors",
              counted.empty()
                  ? "its driver counts no errors of links or devices"
                  : "nothing of note in " + absl::StrJoin(counted, ", "),
              h.report);
}

void JudgeDistress(Hearing& h) {
  Item item = h.Observed();
  for (const Limit& limit : kDistress) {
    if (!Applies(limit, h.host)) continue;
    for (const v1::Series& series : h.Own(limit.signal, item).series()) {
      Compare(h, limit, series, item);
    }
  }
  std::set<std::string> counting;
  for (const char* signal : kLossSignals) {
    for (const v1::Series& series : Of(h.evidence.own, signal).series()) {
      counting.insert(Member(series.group(), "device"));
    }
  }
  for (const v1::Device& device : h.host.devices()) {
    if (h.active() && !counting.contains(device.name())) {
      item.Doubt(device.name(),
                 " has no counter of retransmissions or timeouts");
    }
  }
  const bool loaded = std::ranges::any_of(
      Of(h.evidence.own, "tx_packets").series(),
      [](const v1::Series& series) { return Last(series) > kLeastPackets; });
  item.Finish(
      "transport",
      absl::StrCat("loss, timeouts and stalls are low, or like its peers'",
                   loaded ? "" : "; but it was not seen under load"),
      h.report);
}

}  // namespace rdmascope::cli
