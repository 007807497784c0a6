// Hosts that stop reporting. Instances end without a word all day, so silence
// is a fault only where something shows that the host should be there.

#include <algorithm>
#include <array>
#include <map>
#include <set>

#include "absl/container/flat_hash_map.h"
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

std::string JobGroup(const User& user) { return "job\n" + NameOf(user); }

// Remembers since when a host has had its job.
class Tenure final : public Watcher {
 public:
  // Null if the host has had no reading.
  static const Tenure* Of(const HostState& host, const Kind& kind) {
    const auto& watches = host.places.front()->watches;
    const auto own = std::ranges::find(watches, &kind, &Place::Watch::kind);
    return own == watches.end()
               ? nullptr
               : static_cast<const Tenure*>(own->watcher.get());
  }

  bool Observe(const Place& place) override {
    if (first_seen_ == 0) first_seen_ = place.span.last;
    if (const User& user = place.host.MainUser();
        !user.job.empty() && user != job()) {
      // A small neighbour stands in for the job while that restarts.
      std::swap(jobs_[0], jobs_[1]);
      if (user != job()) jobs_[0] = {user, place.span.last};
    }
    if (place.host.MainUser() == job()) jobs_[0].last_seen = place.span.last;
    return false;
  }

  void Survey(const Place& place, Peers& peers) override {
    if (place.host.MainUser() == job()) peers.Add(JobGroup(job()), 1);
  }

  void Report(const Place& /*place*/,
              std::vector<Finding>& /*findings*/) const override {}

  struct Job {
    User user;
    UnixMs joined = 0;
    UnixMs last_seen = 0;
  };

  // The latest that it has had, and the one before.
  const std::array<Job, 2>& jobs() const { return jobs_; }
  const User& job() const { return jobs_[0].user; }

  // Whether the host still had the job when last heard, and was there for it.
  // One that it had when first seen may have been there for long.
  bool HeldBy(const HostState& host) const {
    return !job().job.empty() && host.MainUser() == job() &&
           (jobs_[0].joined == first_seen_ ||
            host.time - jobs_[0].joined >= kDrainMs);
  }

  // Those whose end may have been the host's own.
  std::set<User> LastUsersOf(const HostState& host) const {
    std::set<User> users = {host.MainUser()};
    for (const Job& each : jobs_) {
      if (!each.user.job.empty() && host.time - each.last_seen <= kDrainMs)
        users.insert(each.user);
    }
    return users;
  }

 private:
  UnixMs first_seen_ = 0;
  std::array<Job, 2> jobs_;
};

// When the fleet's hosts were last heard, by scope, by name and by job.
class Roll {
 public:
  Roll(const Fleet& fleet, const Kind& kind) {
    for (const auto& [id, host] : fleet.hosts) {
      const Tenure* tenure = Tenure::Of(host, kind);
      if (tenure == nullptr) continue;
      UnixMs& latest = by_name_[host.host().name()];
      latest = std::max(latest, host.arrival);
      for (const std::string& scope : ScopesOf(host))
        by_scope_[scope].push_back(host.arrival);
      const bool left = !host.IsReportingAt(fleet.now);
      for (const auto& [user, joined, last_seen] : tenure->jobs()) {
        by_job_[user].push_back(
            {joined, left && user == host.MainUser() ? host.time : 0});
      }
    }
    for (auto& [scope, times] : by_scope_) std::ranges::sort(times);
  }

  size_t HeardAfter(const std::string& scope, UnixMs time) const {
    const auto found = by_scope_.find(scope);
    if (found == by_scope_.end()) return 0;
    return found->second.end() - std::ranges::upper_bound(found->second, time);
  }

  bool NameIsTaken(const HostState& host) const {
    const auto latest = by_name_.find(host.host().name());
    return latest != by_name_.end() && latest->second > host.arrival;
  }

  // Whether as many hosts have since joined its job as left with it.
  bool IsReplaced(const HostState& host) const {
    int balance = 0;
    for (const Stay& stay : by_job_.at(host.MainUser())) {
      balance += stay.joined > host.time;
      balance -= std::abs(stay.left - host.time) <= kTogetherMs;
    }
    return balance >= 0;
  }

 private:
  struct Stay {
    UnixMs joined;
    UnixMs left;  // 0 if it has not.
  };

  absl::flat_hash_map<std::string, std::vector<UnixMs>> by_scope_;
  absl::flat_hash_map<absl::string_view, UnixMs> by_name_;
  std::map<User, std::vector<Stay>> by_job_;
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
      return taken ? *taken : taken.emplace(fleet, kind);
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
        if (!due) continue;
        const bool missed =
            !outage.empty() || !hosts_end_ ||
            host->farewell != v1::FAREWELL_UNSPECIFIED ||
            (JobGoesOn(fleet, *host) && !roll().IsReplaced(*host));
        if (!missed || roll().NameIsTaken(*host)) continue;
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

  bool JobGoesOn(const Fleet& fleet, const HostState& host) const {
    const Tenure* tenure = Tenure::Of(host, kind);
    return tenure != nullptr && tenure->HeldBy(host) &&
           fleet.peers.Count(JobGroup(tenure->job())) > 0;
  }

  // The scope of which the crowd took nearly all, if that is more than one
  // job's hosts ending together.
  std::string FindOutage(const Hosts& crowd, const Roll& roll) const {
    struct Gone {
      size_t hosts = 0;
      std::map<User, size_t> by_user;
      size_t of_one_user = 0;
    };
    std::map<std::string, Gone> by_scope;
    for (const HostState* host : crowd) {
      const Tenure* tenure = Tenure::Of(*host, kind);
      if (tenure == nullptr) continue;
      for (const std::string& scope : ScopesOf(*host)) {
        Gone& gone = by_scope[scope];
        ++gone.hosts;
        for (const User& user : tenure->LastUsersOf(*host)) {
          gone.of_one_user = std::max(gone.of_one_user, ++gone.by_user[user]);
        }
      }
    }
    const UnixMs then = crowd.back()->arrival;
    std::string widest;
    size_t most = kMinCrowd - 1;
    for (const auto& [scope, gone] : by_scope) {
      // Some other host is always ending too.
      const bool mixed = 10 * gone.of_one_user <= 9 * gone.hosts;
      if (gone.hosts > most && gone.hosts >= 3 * roll.HeardAfter(scope, then) &&
          (mixed || roll.HeardAfter("fleet", then) == 0)) {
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
