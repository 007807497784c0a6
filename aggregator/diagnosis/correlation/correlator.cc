#include "aggregator/diagnosis/correlation/correlator.h"

#include <algorithm>
#include <optional>
#include <set>
#include <utility>

#include "absl/cleanup/cleanup.h"

namespace rdmascope {
namespace {

// Faults of different kinds have one cause only if they began this close
// together, unless one is a symptom of the other in the very same place.
constexpr int64_t kRelatedWithinMs = 5 * 60'000;

// How long a finding waits for a likelier source that is not yet firm.
constexpr int64_t kLongestWaitMs = 90'000;

// A storm's cause shows no later than this after the storm does.
constexpr int64_t kCauseShowsWithinMs = 15'000;

// This many incidents of one kind within this time are a fault of the fleet,
// such as a bad roll-out, and those that follow become one.
constexpr size_t kFloodIncidents = 5;
constexpr int64_t kFloodMs = 10 * 60'000;
constexpr char kFleetScope[] = "fleet";

Kind::Depth DepthOf(const Finding& finding) {
  return finding.depth.value_or(finding.kind->depth);
}

bool IsSymptom(const Kind& kind, const std::string& of) {
  return std::ranges::count(kind.causes, of) > 0;
}

bool IsOfOnePlace(const Tie& tie) {
  return tie.name.starts_with("host/") || tie.name.starts_with("room/");
}

// Ties are learnt again at each evaluation, so those of a long incident can go.
constexpr size_t kMaxTies = 100'000;

}  // namespace

// An open incident, or findings that may become one.
struct Correlator::Group {
  void Learn(const Finding& finding) {
    for (const Tie& tie : finding.ties) {
      const UnixMs onset = finding.episode.onset;
      TimeRange& onsets = ties[tie.offered]
                              .try_emplace(tie.name, TimeRange{onset, onset})
                              .first->second;
      onsets = {std::min(onsets.first, onset), std::max(onsets.last, onset)};
    }
  }

  // How far the finding's onset is from those that share this tie, if they may
  // have one cause.
  std::optional<int64_t> Distance(const Finding& finding, const Tie& tie,
                                  const Kinds& kinds) const {
    int64_t within_ms = tie.within_ms;
    if (finding.kind->name != kind) {
      const bool symptom = IsSymptom(*finding.kind, kind);
      const auto own = kinds.find(kind);
      if (!symptom &&
          (own == kinds.end() || !IsSymptom(own->second, finding.kind->name))) {
        return std::nullopt;
      }
      if (!IsOfOnePlace(tie)) within_ms = std::min(within_ms, kRelatedWithinMs);
    }
    // Those who hold on to this tie here already have a cause.
    if (tie.offered && ties[1].contains(tie.name)) return std::nullopt;
    std::optional<int64_t> nearest;
    for (const bool offered : {false, true}) {
      const auto found = ties[offered].find(tie.name);
      if (found == ties[offered].end()) continue;
      const UnixMs onset = finding.episode.onset;
      const int64_t distance_ms = std::max<int64_t>(
          {0, found->second.first - onset, onset - found->second.last});
      if (distance_ms <= nearest.value_or(within_ms)) nearest = distance_ms;
    }
    return nearest;
  }

  std::string kind;
  // The onsets of the findings that have each tie: those that are not offered,
  // then those that are.
  absl::flat_hash_map<std::string, TimeRange> ties[2];
  // One or the other.
  std::optional<Case> incident;
  std::vector<const Loose*> draft;
};

Correlator::Correlator(Kinds kinds, std::vector<v1::Incident> open,
                       Plotter plot)
    : kinds_(std::move(kinds)), plot_(std::move(plot)) {
  for (v1::Incident& incident : open) {
    Group& group = open_.emplace_back(incident.kind());
    group.incident.emplace(std::move(incident), kinds_);
    for (const std::string& key : group.incident->keys()) by_key_[key] = &group;
  }
}

Correlator::~Correlator() = default;

void Correlator::Restart(Kinds kinds, UnixMs ready) {
  kinds_ = std::move(kinds);
  for (Group& group : open_) {
    group.incident->Wait(ready);
  }
}

void Correlator::Update(UnixMs now, const std::vector<Finding>& findings,
                        std::vector<v1::Incident>& news) {
  const bool any_firm =
      std::ranges::any_of(findings, [](const Finding& finding) {
        return finding.episode.firm && !finding.accessory;
      });
  const absl::Cleanup note_time = [&] { last_update_ = now; };
  if (last_update_ == 0 || last_update_ > now) last_update_ = now;
  if (!any_firm && open_.empty()) return waiting_.clear();

  std::vector<Loose> loose;
  for (const Finding& finding : findings) {
    Loose each{KeyOf(finding), &finding};
    const auto known = by_key_.find(each.key);
    if (known == by_key_.end()) {
      loose.push_back(std::move(each));
    } else if (finding.episode.firm) {
      Join(*known->second, each, now);
    }
  }
  Sort(now, loose);

  for (auto group = open_.begin(); group != open_.end();) {
    Case& incident = *group->incident;
    if (auto changed = incident.Conclude(now, kinds_, plot_)) {
      news.push_back(*std::move(changed));
    }
    for (const std::string& key : incident.Evict()) by_key_.erase(key);
    for (auto& ties : group->ties) {
      if (ties.size() > kMaxTies) ties.clear();
    }
    group = incident.cleared() ? open_.erase(group) : std::next(group);
  }
}

// Findings that are not yet firm take part, as one of them may be the source.
void Correlator::Sort(UnixMs now, std::vector<Loose>& loose) {
  std::ranges::stable_sort(loose, std::greater(), [](const Loose& each) {
    const Finding& finding = *each.finding;
    return std::tuple(!finding.accessory, DepthOf(finding),
                      finding.role == v1::FINDING_ROLE_SOURCE, finding.weight);
  });
  std::list<Group> drafts;
  for (const Loose& each : loose) {
    const Finding& finding = *each.finding;
    Group* group = FindGroup(finding, drafts);
    if (group == nullptr && finding.accessory) continue;
    if (group == nullptr) group = &drafts.emplace_back(finding.kind->name);
    if (!group->incident) {
      group->Learn(finding);
      group->draft.push_back(&each);
    } else if (finding.episode.firm) {
      Join(*group, each, now);
    }
  }

  absl::flat_hash_map<std::string, UnixMs> waiting;
  for (const Group& draft : drafts) {
    const Finding* lead = LeadIfReady(draft, now, waiting);
    if (lead == nullptr) continue;
    Group& group = Open(*lead, now);
    for (const Loose* each : draft.draft) {
      if (each->finding->episode.firm) Join(group, *each, now);
    }
  }
  waiting_ = std::move(waiting);
}

Correlator::Group* Correlator::FindGroup(const Finding& finding,
                                         std::list<Group>& drafts) {
  for (const Tie& tie : finding.ties) {
    Group* best = nullptr;
    int64_t least_ms = 0;
    for (std::list<Group>* groups : {&open_, &drafts}) {
      for (Group& group : *groups) {
        const std::optional<int64_t> distance_ms =
            group.Distance(finding, tie, kinds_);
        if (distance_ms && (best == nullptr || *distance_ms < least_ms)) {
          best = &group;
          least_ms = *distance_ms;
        }
      }
    }
    if (best != nullptr) return best;
  }
  return nullptr;
}

const Finding* Correlator::LeadIfReady(
    const Group& draft, UnixMs now,
    absl::flat_hash_map<std::string, UnixMs>& waiting) const {
  std::set<const HostState*> hosts;
  for (const Loose* each : draft.draft) {
    if (each->finding->episode.firm && !each->finding->accessory) {
      hosts.insert(&each->finding->place->host);
    }
  }
  const auto opener = std::ranges::find_if(draft.draft, [&](const Loose* each) {
    const Finding& finding = *each->finding;
    // A finding outlasts its fault by the clear time, and readings can come
    // late. Neither may open an incident for what is over.
    const bool current =
        last_update_ - finding.episode.last <= finding.place->max_gap_ms ||
        waiting_.contains(each->key);
    return finding.episode.firm && !finding.accessory &&
           finding.quorum <= hosts.size() && current;
  });
  if (opener == draft.draft.end()) return nullptr;
  const Finding* firm = (*opener)->finding;
  // A storm cannot wait on each stray error among its hundreds of hosts.
  const bool urgent = DepthOf(*firm) == Kind::kCongestion;
  const Finding* likeliest =
      (*std::ranges::find_if(draft.draft, [&](const Loose* each) {
        const Episode& episode = each->finding->episode;
        return !urgent || episode.firm ||
               (!episode.calm &&
                episode.onset - firm->episode.onset <= kCauseShowsWithinMs);
      }))->finding;
  if (likeliest->episode.firm) return likeliest;
  if (firm->kind == likeliest->kind && firm->role == likeliest->role)
    return firm;

  const std::string& key = (*opener)->key;
  const auto known = waiting_.find(key);
  const UnixMs since = waiting[key] =
      known == waiting_.end() ? now : known->second;
  return now - since >= kLongestWaitMs ? firm : nullptr;
}

Correlator::Group& Correlator::Open(const Finding& lead, UnixMs now) {
  const std::string& kind = lead.kind->name;
  std::string scope = lead.scope;
  if (scope.empty()) {
    size_t recent = 0;
    for (const Group& group : open_) {
      if (group.kind != kind) continue;
      const Case& incident = *group.incident;
      recent +=
          incident.scope() == kFleetScope
              ? kFloodIncidents * (now - incident.grown_time() <= kFloodMs)
              : now - incident.open_time() <= kFloodMs;
    }
    scope = recent >= kFloodIncidents
                ? kFleetScope
                : "host/" + lead.place->host.host().name();
  }
  for (Group& group : open_) {
    if (group.kind == kind && group.incident->scope() == scope) return group;
  }
  Group& group = open_.emplace_back(kind);
  group.incident.emplace(lead, std::move(scope), now);
  return group;
}

void Correlator::Join(Group& group, const Loose& loose, UnixMs now) {
  by_key_[loose.key] = &group;
  // So weak a finding must not draw others in.
  if (!loose.finding->accessory) group.Learn(*loose.finding);
  group.incident->Add(loose.key, *loose.finding, now);
}

}  // namespace rdmascope
