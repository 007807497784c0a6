// A host's errors, loss and stalls.

#include <cmath>
#include <map>
#include <set>

#include "absl/strings/str_format.h"
#include "absl/strings/strip.h"
#include "aggregator/cli/fitness/hearing.h"

namespace rdmascope::cli {
namespace {

constexpr double kPeerFactor = 4;
constexpr absl::Duration kLongestStep = absl::Minutes(5);

// EFA's heartbeat, and how long a sound device may go without one.
constexpr char kKeepAlives[] = "device/keep_alive_rcvd";
constexpr absl::Duration kKeepAliveWithin = absl::Seconds(30);

struct Limit {
  const char* signal;
  // Up to this it is never a fault: a second, or as a share of `per`.
  double floor = 0;
  const char* per = nullptr;
  const char* link_layer = nullptr;  // Null for all.
  const char* driver = nullptr;      // Null for all.
};

// Faults of the host's own, however common they are among its peers.
constexpr Limit kErrors[] = {
    {"link_downs"},
    {"port_down_events"},
    {"link_recoveries"},
    {"fatal_errors"},
    {"device_fatal_events"},
    {"symbol_errors", 0.01},
    {"physical_errors", 0.01},
    {"icrc_errors", 0.01},
    // Not command_errors, which has refused creates too.
    {.signal = "device/no_completion_cmds", .driver = "efa"}};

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

bool HasDriver(const v1::HostSummary& host, const char* driver) {
  return std::ranges::count(host.devices(), driver, &v1::Device::driver) > 0;
}

bool Applies(const Limit& limit, const v1::HostSummary& host) {
  if (limit.driver != nullptr) return HasDriver(host, limit.driver);
  return limit.link_layer == nullptr ||
         std::ranges::any_of(host.devices(), [&](const v1::Device& device) {
           return std::ranges::count(device.ports(), limit.link_layer,
                                     &v1::Port::link_layer) > 0;
         });
}

// By the end of each step that has a value.
using Steps = std::map<absl::Time, double>;

Steps StepsOf(const v1::Series& series) {
  Steps steps;
  for (const v1::Point& point : series.points()) {
    if (point.has_value()) steps[FromProto(point.time())] = point.value();
  }
  return steps;
}

// The figures that `limit` is about.
Steps Figures(const Answers& answers, const Limit& limit,
              const v1::Series& series) {
  Steps figures = StepsOf(series);
  if (limit.per == nullptr) return figures;
  Steps packets;
  for (const v1::Series& total : Of(answers, limit.per).series()) {
    if (PeerOf(total) == PeerOf(series) && PortOf(total) == PortOf(series)) {
      packets = StepsOf(total);
    }
  }
  for (auto& [time, figure] : figures) {
    figure /= std::max(kLeastPackets, packets[time]);
  }
  return figures;
}

// Holds each step against the peers' same step, and tells of the worst.
void Compare(const Hearing& h, const Limit& limit, const v1::Series& series,
             Item& item) {
  const std::string device = Member(series.group(), "device");
  Steps own = Figures(h.evidence.own, limit, series);
  if (own.empty() && h.active()) {
    item.Doubt(limit.signal, " of ", device, " is not known");
  }
  std::erase_if(own,
                [&](const auto& step) { return step.second <= limit.floor; });
  if (own.empty()) return;

  struct Peers {
    std::vector<double> figures;
    std::set<std::string> hosts;
  };
  std::map<absl::Time, Peers> peers;
  for (const v1::Series& peer : Of(h.evidence.peers, limit.signal).series()) {
    for (const auto& [time, figure] : Figures(h.evidence.peers, limit, peer)) {
      if (!own.contains(time)) continue;
      peers[time].figures.push_back(figure);
      peers[time].hosts.insert(PeerOf(peer));
    }
  }
  double uncompared = 0;
  double worst = 0;
  double usual_then = 0;
  for (const auto& [time, figure] : own) {
    if (peers[time].hosts.size() < kLeastPeers) {
      uncompared = std::max(uncompared, figure);
    } else if (const double usual = Quantile(peers[time].figures, 0.75);
               figure > std::max(worst, kPeerFactor * usual)) {
      worst = figure;
      usual_then = usual;
    }
  }
  const auto shown = [&](double figure) {
    return limit.per != nullptr
               ? absl::StrFormat("%.3g%% of packets", figure * 100)
               : FormatAmount(figure, "/s");
  };
  const std::string had = absl::StrCat(device, " had ", limit.signal, " at ");
  if (uncompared > 0) {
    item.Doubt(had, shown(uncompared), ", and ", h.TooFewPeers());
  }
  if (worst > 0) {
    item.Fail(had, shown(worst), ", where its peers had ", shown(usual_then));
  }
}

void JudgeKeepAlives(const Hearing& h, Item& item) {
  const v1::QueryRangeResponse& response = h.Own(kKeepAlives, item);
  const absl::Duration step = FromProto(response.step());
  std::set<std::string> heard;
  for (const v1::Series& series : response.series()) {
    const std::string device = Member(series.group(), "device");
    for (const auto& [time, rate] : StepsOf(series)) {
      if (rate > 0) {
        heard.insert(device);
      } else if (step >= kKeepAliveWithin) {
        item.Fail(device, " stopped sending keep-alives", h.in_quiet);
      }
    }
  }
  for (const v1::Device& device : h.host.devices()) {
    if (h.active() && device.driver() == "efa" &&
        !heard.contains(device.name())) {
      item.Doubt("no keep-alive of ", device.name(), " was seen");
    }
  }
}

}  // namespace

std::vector<std::string> FitnessSignals(const v1::HostSummary& host) {
  std::vector<std::string> signals = {"tx_packets", "rx_packets"};
  for (const Limit& limit : kErrors) {
    if (Applies(limit, host)) signals.emplace_back(limit.signal);
  }
  for (const Limit& limit : kDistress) {
    if (Applies(limit, host)) signals.emplace_back(limit.signal);
  }
  if (HasDriver(host, "efa")) signals.emplace_back(kKeepAlives);
  return signals;
}

absl::Duration FitnessStep(absl::Duration window) {
  const int64_t steps =
      std::max<int64_t>(1, absl::Ceil(window, kLongestStep) / kLongestStep);
  return absl::Ceil(window / steps, absl::Milliseconds(1));
}

void JudgeErrors(Hearing& h) {
  Item item = h.Observed();
  std::vector<absl::string_view> counted;
  std::set<std::string> counting;
  for (const Limit& limit : kErrors) {
    if (!Applies(limit, h.host)) continue;
    const absl::string_view name = absl::StripPrefix(limit.signal, "device/");
    const v1::QueryRangeResponse& response = h.Own(limit.signal, item);
    if (!response.series().empty()) counted.push_back(name);
    for (const v1::Series& series : response.series()) {
      const std::string device = Member(series.group(), "device");
      counting.insert(device);
      const Steps steps = StepsOf(series);
      if (steps.empty() && h.active()) {
        item.Doubt(name, " of ", device, " is not known");
      }
      double worst = 0;
      double count = 0;
      for (const auto& [time, rate] : steps) {
        worst = std::max(worst, rate);
        count += rate * absl::ToDoubleSeconds(FromProto(response.step()));
      }
      if (worst > limit.floor) {
        item.Fail(device, " had about ",
                  Rounded(std::max(1.0, std::round(count))), " ", name,
                  h.in_quiet);
      }
    }
  }
  if (HasDriver(h.host, "efa")) {
    JudgeKeepAlives(h, item);
    counted.push_back(absl::StripPrefix(kKeepAlives, "device/"));
  }
  for (const v1::Device& device : h.host.devices()) {
    if (h.active() && !counting.contains(device.name())) {
      item.Doubt(device.name(), " has no counter of link or device errors");
    }
  }
  if (h.active() && h.host.devices().empty()) item.Doubt("no device is seen");
  item.Finish("errors", "nothing of note in " + absl::StrJoin(counted, ", "),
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
      Of(h.evidence.own, "tx_packets").series(), [](const v1::Series& series) {
        return std::ranges::any_of(series.points(), [](const v1::Point& point) {
          return point.value() > kLeastPackets;
        });
      });
  item.Finish(
      "transport",
      absl::StrCat("loss, timeouts and stalls are low, or like its peers'",
                   loaded ? "" : "; but it was not seen under load"),
      h.report);
}

}  // namespace rdmascope::cli
