// Hosts that stop reporting. Instances end without a word all day, so silence
// is a fault only where something shows that the host should be there.

#include <algorithm>
#include <map>
#include <set>

#include "absl/container/flat_hash_set.h"
#include "aggregator/diagnosis/detectors/parts.h"
#include "aggregator/diagnosis/detectors/registry.h"

namespace rdmascope {
namespace {

// Hosts that fall silent this close together did so for one reason.
constexpr int64_t kTogetherMs = 60'000;
constexpr size_t kMinCrowd = 3;
// An instance is ended within this time of its job. What is left on it until
// then is not what it was there for.
constexpr int64_t kDrainMs = 6 * 60'000;

using Hosts = std::vector<const HostState*>;

std::vector<std::string> ScopesOf(const HostState& host) {
  std::vector<std::string> scopes = {"fleet"};
  for (const char* label : {"rack", "zone"}) {
    const std::string& value = LabelOf(host.host(), label);
    if (!value.empty()) scopes.push_back(absl::StrCat(label, "/", value));
  }
  return scopes;
}

struct Roll {
  explicit Roll(const Fleet& fleet) {
    for (const auto& [id, host] : fleet.hosts) {
      if (host.inventory == nullptr) continue;
      if (host.IsReportingAt(fleet.now)) names.insert(host.host().name());
      for (const std::string& scope : ScopesOf(host)) {
        last_heard[scope].push_back(host.arrival);
      }
    }
    for (auto& [scope, times] : last_heard) std::ranges::sort(times);
  }

  size_t HeardAfter(const std::string& scope, UnixMs time) const {
    const std::vector<UnixMs>& times = last_heard.at(scope);
    return times.end() - std::ranges::upper_bound(times, time);
  }

  // Of the hosts that still report.
  absl::flat_hash_set<absl::string_view> names;
  // Of all, by scope.
  absl::flat_hash_map<std::string, std::vector<UnixMs>> last_heard;
};

// Remembers since when a host has had its job.
class Tenure final : public Watcher {
 public:
  bool Observe(const Place& place) override {
    if (const User& user = place.host.MainUser(); user != user_) {
      // The first one seen may have been there for long.
      since_ = user_ ? place.span.last : 0;
      user_ = user;
    }
    return false;
  }

  void Report(const Place& /*place*/,
              std::vector<Finding>& /*findings*/) const override {}

  UnixMs since() const { return since_; }

 private:
  std::optional<User> user_;
  UnixMs since_ = 0;
};

class AgentSilent final : public Detector {
 public:
  explicit AgentSilent(Knobs& knobs)
      : hold_ms_(knobs.Ms("hold", absl::Minutes(10))),
        crowd_hold_ms_(knobs.Ms("crowd_hold", absl::Minutes(5))),
        reboot_ms_(knobs.Ms("reboot_allowance", absl::Minutes(20))),
        hosts_end_(knobs.Switch("hosts_end_unannounced", true)) {
    kind = {
        .name = "agent_silent",
        .title = "Agent silent",
        .advice =
            "Nothing is known of these hosts. If they answer, restart their "
            "agents; if many are gone at once, look at their power and "
            "their way to the aggregator.",
        .critical_hosts = 5,
        .source_noun = "silent host"};
  }

  std::unique_ptr<Watcher> Watch(const Place& place) const override {
    return place.scope == kHostPlace ? std::make_unique<Tenure>() : nullptr;
  }

  void Review(const Fleet& fleet,
              std::vector<Finding>& findings) const override {
    Hosts silent;
    for (const auto& [id, host] : fleet.hosts) {
      if (SilenceMs(fleet, host) >= std::min(hold_ms_, crowd_hold_ms_)) {
        silent.push_back(&host);
      }
    }
    if (silent.empty()) return;
    std::ranges::stable_sort(silent, {}, &HostState::arrival);

    std::optional<Roll> taken;
    const auto roll = [&]() -> const Roll& {
      return taken ? *taken : taken.emplace(fleet);
    };
    for (auto first = silent.begin(); first != silent.end();) {
      const auto end =
          std::find_if(first, silent.end(), [&](const HostState* host) {
            return host->arrival - (*first)->arrival > kTogetherMs;
          });
      const Hosts crowd(first, end);
      first = end;
      std::string outage;
      if (crowd.size() >= kMinCrowd) outage = FindOutage(crowd, roll());
      for (const HostState* host : crowd) {
        const bool due = SilenceMs(fleet, *host) >=
                         (outage.empty() ? hold_ms_ : crowd_hold_ms_);
        if (!due || (outage.empty() && !IsMissed(fleet, *host))) continue;
        // Another host has taken its name, and so its place.
        if (roll().names.contains(host->host().name())) continue;
        findings.push_back(Describe(fleet, *host, outage));
      }
    }
  }

 private:
  // Negative for a host that is not overdue.
  int64_t SilenceMs(const Fleet& fleet, const HostState& host) const {
    if (host.inventory == nullptr ||
        host.farewell == v1::FAREWELL_HOST_DEPARTING) {
      return -1;
    }
    const int64_t silence_ms =
        fleet.now - std::max(host.arrival, fleet.listening_since);
    if (silence_ms <= host.places.front()->max_gap_ms) return -1;
    return host.farewell == v1::FAREWELL_HOST_REBOOTING
               ? fleet.now - host.arrival < reboot_ms_ ? -1 : silence_ms
               : silence_ms;
  }

  // Whether it said that it was staying, or its job goes on without it and
  // without a replacement.
  bool IsMissed(const Fleet& fleet, const HostState& host) const {
    if (!hosts_end_ || host.farewell != v1::FAREWELL_UNSPECIFIED) return true;
    const User& user = host.MainUser();
    const auto& watches = host.places.front()->watches;
    const auto own = std::ranges::find(watches, &kind, &Place::Watch::kind);
    if (own == watches.end() ||
        host.time - static_cast<const Tenure&>(*own->watcher).since() <
            kDrainMs) {
      return false;
    }
    return !user.job.empty() && !host.replaced &&
           fleet.peers.Count(JobGroup(user)) > 0;
  }

  // The scope of which the crowd took nearly all, if that is more than one
  // job's hosts ending together.
  static std::string FindOutage(const Hosts& crowd, const Roll& roll) {
    struct Gone {
      size_t hosts = 0;
      std::set<User> users;
    };
    std::map<std::string, Gone> by_scope;
    for (const HostState* host : crowd) {
      for (const std::string& scope : ScopesOf(*host)) {
        ++by_scope[scope].hosts;
        by_scope[scope].users.insert(host->MainUser());
      }
    }
    const UnixMs then = crowd.back()->arrival;
    std::string widest;
    size_t most = kMinCrowd - 1;
    for (const auto& [scope, gone] : by_scope) {
      if (gone.hosts > most && gone.hosts >= 3 * roll.HeardAfter(scope, then) &&
          (gone.users.size() > 1 || roll.HeardAfter("fleet", then) == 0)) {
        widest = scope;
        most = gone.hosts;
      }
    }
    return widest;
  }

  Finding Describe(const Fleet& fleet, const HostState& host,
                   const std::string& outage) const {
    const absl::Duration silence = absl::Milliseconds(fleet.now - host.arrival);
    Finding finding{
        .kind = &kind,
        .place = host.places.front().get(),
        .episode = {.onset = host.arrival, .last = fleet.now, .firm = true},
        .predicate =
            absl::StrCat("has not reported for ", FormatRoughly(silence),
                         host.farewell == v1::FAREWELL_HOST_REBOOTING
                             ? ", since it began to reboot"
                         : host.farewell == v1::FAREWELL_AGENT_STOPPING
                             ? ", since its agent was stopped"
                             : ""),
        .evidence = {{"silence", "seconds", absl::ToDoubleSeconds(silence)}},
        .scope = outage};
    TieToHost(*finding.place, finding);
    finding.ties.push_back(
        {"silence/" + (outage.empty() ? NameOf(host.MainUser()) : ""),
         kTogetherMs});
    return finding;
  }

  const int64_t hold_ms_;
  const int64_t crowd_hold_ms_;
  const int64_t reboot_ms_;
  const bool hosts_end_;
};

}  // namespace

std::unique_ptr<Detector> AgentSilentDetector(Knobs& knobs) {
  return std::make_unique<AgentSilent>(knobs);
}

}  // namespace rdmascope
