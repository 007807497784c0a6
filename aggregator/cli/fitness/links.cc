// A host's ports and their speeds, against its peers'.

#include <set>

#include "aggregator/cli/fitness/hearing.h"

namespace rdmascope::cli {
namespace {

// By host and port, for the ports that are active. A rate may be unknown.
using LinkRates =
    std::map<std::string, std::map<std::string, std::optional<double>>>;

LinkRates ActiveLinks(const Answers& answers) {
  LinkRates links;
  for (const v1::Series& series : Of(answers, "port_state").series()) {
    if (!Last(series)) continue;
    auto& ports = links[PeerOf(series)];
    if (Last(series) == kPortActive) ports[PortOf(series)];
  }
  for (const v1::Series& series : Of(answers, "link_rate").series()) {
    const auto host = links.find(PeerOf(series));
    if (host != links.end() && host->second.contains(PortOf(series))) {
      host->second[PortOf(series)] = Last(series);
    }
  }
  return links;
}

// Fastest first, so that hosts with links of several speeds compare by rank.
auto Ranked(const LinkRates::mapped_type& ports) {
  std::vector<std::pair<std::optional<double>, std::string>> ranked;
  for (const auto& [port, rate] : ports) ranked.emplace_back(rate, port);
  std::ranges::sort(ranked, std::greater());
  return ranked;
}

void JudgePorts(Hearing& h, size_t up, const LinkRates& peers) {
  Item item = h.Observed();
  std::set<std::string> seen;
  std::vector<std::string> down;
  const v1::QueryRangeResponse& states = h.Own("port_state", item);
  for (const v1::Series& series : states.series()) {
    if (!Last(series)) continue;
    seen.insert(PortOf(series));
    const auto times_up =
        std::ranges::count(series.points(), kPortActive, &v1::Point::value);
    const std::string now =
        PortOf(series) + " is " + FormatPortState(*Last(series));
    if (times_up == 0) {
      down.push_back(now);
    } else if (times_up < series.points_size()) {
      item.Fail(Last(series) == kPortActive
                    ? PortOf(series) + " was down" + h.in_quiet
                    : now);
    }
  }
  // A port that cannot be seen must not be counted as one that is not there.
  bool all_seen = h.active() && states.coverage().hosts_blind() == 0 &&
                  states.coverage().hosts_reporting() > 0;
  for (const v1::Device& device : h.host.devices()) {
    for (const v1::Port& port : device.ports()) {
      const std::string name = PortName(device.name(), port.number());
      if (seen.contains(name) || !h.active()) continue;
      item.Doubt("the state of ", name, " is not known");
      all_seen = false;
    }
  }
  std::vector<double> counts;
  for (const auto& [peer, ports] : peers) {
    counts.push_back(static_cast<double>(ports.size()));
  }
  const bool comparable = counts.size() >= kLeastPeers;
  const size_t usual =
      comparable ? static_cast<size_t>(Quantile(counts, 0.5)) : 1;
  if (all_seen && up < std::max<size_t>(usual, 1)) {
    item.Fail(
        Count(up, "active port"),
        comparable ? absl::StrCat(", where ", h.type, " has ", usual) : "");
    for (const std::string& port : down) item.Fail(port);
  }
  if (!comparable && h.active()) {
    item.Doubt(h.TooFewPeers());
    for (const std::string& port : down) item.Doubt(port);
  }
  item.Finish(
      "ports",
      absl::StrCat(Count(up, "active port"), ", where ", h.type, " has ", usual,
                   " (by ", Count(counts.size(), "other host"), ")"),
      h.report);
}

void JudgeSpeeds(Hearing& h, const LinkRates::mapped_type& links,
                 const LinkRates& peers) {
  Item item = h.Observed();
  h.Own("link_rate", item);
  if (h.active() && links.empty()) item.Doubt("no port is seen to be active");
  std::vector<std::vector<double>> by_rank(links.size());
  for (const auto& [peer, ports] : peers) {
    const auto ranked = Ranked(ports);
    for (size_t i = 0; i < std::min(ranked.size(), by_rank.size()); ++i) {
      if (ranked[i].first) by_rank[i].push_back(*ranked[i].first);
    }
  }
  std::set<std::string> speeds;
  const auto ranked = Ranked(links);
  for (size_t i = 0; h.active() && i < ranked.size(); ++i) {
    const auto& [rate, port] = ranked[i];
    if (!rate) {
      item.Doubt("the rate of ", port, " is not known");
      continue;
    }
    speeds.insert(FormatLinkRate(*rate));
    if (by_rank[i].size() < kLeastPeers) {
      item.Doubt(h.TooFewPeers());
    } else if (const double usual = Quantile(by_rank[i], 0.5); *rate < usual) {
      item.Fail(port, " runs at ", FormatLinkRate(*rate), ", where ", h.type,
                " runs at ", FormatLinkRate(usual));
    }
  }
  item.Finish("link rates",
              absl::StrCat(absl::StrJoin(speeds, " and "),
                           ", no slower than its peers"),
              h.report);
}

}  // namespace

void JudgeLinks(Hearing& h) {
  const LinkRates own = ActiveLinks(h.evidence.own);
  const LinkRates peers = ActiveLinks(h.evidence.peers);
  const LinkRates::mapped_type links =
      own.empty() ? LinkRates::mapped_type() : own.begin()->second;
  JudgePorts(h, links.size(), peers);
  JudgeSpeeds(h, links, peers);
}

}  // namespace rdmascope::cli
