#include "aggregator/diagnosis/correlation/case.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_format.h"
#include "aggregator/diagnosis/correlation/wording.h"
#include "aggregator/incidents/incident.h"
#include "aggregator/query/timestamps.h"
#include "aggregator/query/wording.h"
#include "common/proto_time.h"

namespace rdmascope {
namespace {

constexpr size_t kMaxFindings = 500;
constexpr size_t kPlottedFindings = 5;
constexpr size_t kMaxHosts = 20'000;
constexpr int kMaxNames = 2'000;
constexpr int kMaxTimeline = 100;
constexpr int kMaxChanges = 20;
constexpr int kMaxHostsOfAChange = 20;

constexpr int64_t kChangesBeforeMs = 30 * 60'000;
// A change shows in the same reading as the onset, or with the next census.
constexpr int64_t kChangesAfterMs = 60'000;
constexpr int64_t kPlotMarginMs = 10 * 60'000;

// News is given out at once while an incident is young, and ever less often as
// it ages, as each time it is all written to disk.
constexpr int64_t kLongestNewsWaitMs = 60'000;
constexpr int64_t kShortestRefreshMs = 60'000;
constexpr int64_t kLongestRefreshMs = 15 * 60'000;

std::string MakeKey(absl::string_view kind, v1::FindingRole role,
                    absl::string_view host_id, absl::string_view device,
                    uint32_t port, absl::string_view subject) {
  return absl::StrCat(kind, "\n", role, "\n", host_id, "\n", device, "\n", port,
                      "\n", subject);
}

// The same on every aggregator that opens it at the same time. FNV-1a, as
// Abseil's hashes differ from run to run.
std::string MakeId(const std::string& kind, const std::string& scope,
                   UnixMs now) {
  uint32_t hash = 2166136261U;
  for (const char c : absl::StrCat(kind, "\n", scope, "\n", now)) {
    hash = (hash ^ static_cast<uint8_t>(c)) * 16777619U;
  }
  return absl::StrFormat(
      "%s-%08x",
      absl::FormatTime("%Y%m%d-%H%M%S", absl::FromUnixMillis(now),
                       absl::UTCTimeZone()),
      hash);
}

void Insert(const std::string& name,
            google::protobuf::RepeatedPtrField<std::string>& sorted) {
  if (sorted.size() == kMaxNames) return;
  const auto index = std::ranges::lower_bound(sorted, name) - sorted.begin();
  if (index < sorted.size() && sorted[static_cast<int>(index)] == name) return;
  *sorted.Add() = name;
  std::rotate(sorted.pointer_begin() + index, sorted.pointer_end() - 1,
              sorted.pointer_end());
}

std::map<std::string, std::string> LabelsOf(const Place& place) {
  const v1::Host& host = place.host.host();
  std::map<std::string, std::string> labels(host.labels().begin(),
                                            host.labels().end());
  const auto& devices = place.host.inventory->devices;
  const v1::Device& device = place.device->id().empty() && !devices.empty()
                                 ? *devices[0]
                                 : *place.device;
  if (!device.driver().empty()) labels["driver"] = device.driver();
  if (!device.firmware_version().empty())
    labels["firmware"] = device.firmware_version();
  return labels;
}

v1::Filter ReadingsOf(const Place& place) {
  v1::Filter filter;
  filter.add_hosts(place.host.host().id());
  if (!place.device->id().empty()) filter.add_devices(place.device->id());
  if (place.port != 0) filter.add_ports(place.port);
  if (!place.owner.tenant.empty()) filter.add_tenants(place.owner.tenant);
  if (!place.owner.job.empty()) filter.add_jobs(place.owner.job);
  if (!place.instance.empty()) filter.add_instances(place.instance);
  return filter;
}

}  // namespace

std::string KeyOf(const Finding& finding) {
  const Place& place = *finding.place;
  return MakeKey(finding.kind->name, finding.role, place.host.host().id(),
                 place.device->name(), place.port, finding.subject);
}

Case::Case(const Finding& lead, std::string scope, UnixMs now)
    : open_time_(now), onset_(lead.episode.onset) {
  incident_.set_id(MakeId(lead.kind->name, scope, now));
  incident_.set_kind(lead.kind->name);
  incident_.set_scope(std::move(scope));
  incident_.set_state(v1::INCIDENT_STATE_OPEN);
  incident_.set_advice(lead.kind->advice);
  *incident_.mutable_open_time() = ToTimestamp(now);
}

Case::Case(v1::Incident incident, const Kinds& kinds)
    : incident_(std::move(incident)),
      hosts_(incident_.hosts().begin(), incident_.hosts().end()),
      open_time_(ToUnixMs(incident_.open_time())),
      onset_(ToUnixMs(incident_.onset_time())),
      grown_time_(open_time_),
      told_time_(ToUnixMs(incident_.update_time())) {
  double weight = 0;
  for (v1::Finding& finding : *incident_.mutable_findings()) {
    const auto kind = kinds.find(finding.kind());
    Member& member =
        members_[MakeKey(finding.kind(), finding.role(), finding.host_id(),
                         finding.device(), finding.port(), finding.subject())];
    member.rank = {finding.role() == v1::FINDING_ROLE_SOURCE,
                   kind == kinds.end() ? Kind::kOutcome : kind->second.depth,
                   true, --weight};
    member.last_sign =
        finding.has_end_time() ? ToUnixMs(finding.end_time()) : *told_time_;
    member.finding = std::move(finding);
  }
  incident_.clear_findings();
  incident_.clear_silenced_by();
}

std::vector<std::string> Case::keys() const {
  std::vector<std::string> keys;
  keys.reserve(members_.size());
  for (const auto& [key, member] : members_) keys.push_back(key);
  return keys;
}

void Case::Add(const std::string& key, const Finding& finding, UnixMs now) {
  const auto [entry, is_new] = members_.try_emplace(key);
  Member& member = entry->second;
  v1::Finding described = Describe(finding);
  if (is_new || member.finding.has_end_time()) {
    ++joined_;
    grown_time_ = now;
  }
  if (is_new) {
    AddHost(finding);
  } else {
    *described.mutable_onset_time() = member.finding.onset_time();
    for (v1::Evidence& evidence : *described.mutable_evidence()) {
      for (v1::Evidence& before : *member.finding.mutable_evidence()) {
        if (before.name() == evidence.name() &&
            before.unit() == evidence.unit()) {
          evidence.mutable_points()->Swap(before.mutable_points());
        }
      }
    }
  }
  for (const std::string& tenant : described.tenants()) {
    Insert(tenant, *incident_.mutable_tenants());
  }
  for (const std::string& job : described.jobs())
    Insert(job, *incident_.mutable_jobs());
  if (!finding.culprit.empty()) {
    Insert(finding.culprit, *incident_.mutable_source_tenants());
  }
  if (!finding.accessory) onset_ = std::min(onset_, finding.episode.onset);
  member.finding = std::move(described);
  member.rank = {finding.role == v1::FINDING_ROLE_SOURCE,
                 finding.depth.value_or(finding.kind->depth),
                 !finding.accessory, finding.weight};
  member.accessory = finding.accessory;
  member.calm = finding.episode.calm;
  member.seen = now;
  member.last_sign = finding.episode.last;
  if (!member.readings) member.readings = ReadingsOf(*finding.place);
}

void Case::AddHost(const Finding& finding) {
  const HostState& host = finding.place->host;
  const std::map<std::string, std::string> labels = LabelsOf(*finding.place);
  auto& shared = *incident_.mutable_shared_labels();
  if (hosts_.empty()) shared.insert(labels.begin(), labels.end());
  for (auto label = shared.begin(); label != shared.end();) {
    const auto own = labels.find(label->first);
    label = own != labels.end() && own->second == label->second
                ? std::next(label)
                : shared.erase(label);
  }
  if (host.host().simulated()) incident_.set_simulated(true);
  if (hosts_.size() == kMaxHosts || !hosts_.insert(host.host().name()).second)
    return;

  auto& changes = *incident_.mutable_changes();
  std::set<absl::string_view> seen;
  for (const HostChange& change : host.changes) {
    if (change.time < finding.episode.onset - kChangesBeforeMs ||
        change.time > finding.episode.onset + kChangesAfterMs ||
        !seen.insert(change.summary).second) {
      continue;
    }
    auto known =
        std::ranges::find(changes, change.summary, &v1::Change::summary);
    if (known == changes.end()) {
      // Those of one host alone make way for what may be widespread.
      if (changes.size() == kMaxChanges) {
        changes.erase(
            std::ranges::min_element(changes, {}, &v1::Change::host_count));
      }
      changes.Add()->set_kind(change.kind);
      known = changes.end() - 1;
      known->set_summary(change.summary);
    }
    *known->mutable_time() =
        ToTimestamp(std::max(change.time, ToUnixMs(known->time())));
    known->set_host_count(known->host_count() + 1);
    if (known->hosts_size() < kMaxHostsOfAChange)
      known->add_hosts(host.host().name());
  }
}

void Case::Wait(UnixMs ready) {
  ready_ = ready;
  for (auto& [key, member] : members_) member.seen = 0;
}

std::vector<std::string> Case::Evict() {
  std::vector<std::string> keys;
  if (!cleared() && members_.size() <= 2 * kMaxFindings) return keys;
  const auto is_over = [](const auto& entry) {
    return entry.second.finding.has_end_time();
  };
  if (!cleared() &&
      std::ranges::count_if(members_, is_over) <= std::int64_t{kMaxFindings}) {
    return keys;
  }
  const Member* first = cleared() ? nullptr : Ranked().front();
  evicted_ += std::erase_if(members_, [&](const auto& entry) {
    if (!is_over(entry) || &entry.second == first) return false;
    keys.push_back(entry.first);
    return true;
  });
  return keys;
}

void Case::EndMissing(UnixMs now, const Kinds& kinds) {
  for (auto& [key, member] : members_) {
    if (member.seen == now || member.finding.has_end_time()) continue;
    const auto kind = kinds.find(member.finding.kind());
    if (member.seen == 0 && kind != kinds.end() &&
        now < ready_ + kind->second.patience_ms) {
      continue;
    }
    *member.finding.mutable_end_time() = ToTimestamp(member.last_sign);
    ++ended_;
  }
}

void Case::Clear(UnixMs now) {
  UnixMs end = onset_;
  bool calm = true;
  for (auto& [key, member] : members_) {
    *member.finding.mutable_end_time() = ToTimestamp(member.last_sign);
    if (member.accessory) continue;
    end = std::max(end, member.last_sign);
    calm &= member.calm;
  }
  incident_.set_state(v1::INCIDENT_STATE_CLEARED);
  *incident_.mutable_end_time() = ToTimestamp(end);
  *incident_.mutable_clear_time() = ToTimestamp(now);
  Note(now, calm ? "Cleared: readings are back to normal."
                 : "Cleared: it no longer shows, or what showed it is gone.");
}

// The first entries and the latest are kept.
void Case::Note(UnixMs now, std::string text) {
  auto& timeline = *incident_.mutable_timeline();
  if (timeline.size() == kMaxTimeline)
    timeline.DeleteSubrange(kMaxTimeline / 2, 1);
  v1::TimelineEntry& entry = *timeline.Add();
  *entry.mutable_time() = ToTimestamp(now);
  entry.set_text(std::move(text));
}

std::vector<Case::Member*> Case::Ranked() {
  std::vector<Member*> ranked;
  ranked.reserve(members_.size());
  for (auto& [key, member] : members_) ranked.push_back(&member);
  std::ranges::stable_sort(ranked, std::greater(), &Member::rank);
  return ranked;
}

// From a little before the onset until a little after the finding was made.
void Case::Plot(Member& member, UnixMs now, const Plotter& plot) const {
  if (!plot || !member.readings) return;
  const UnixMs onset = ToUnixMs(member.finding.onset_time());
  const UnixMs end = std::max(onset, open_time_) + kPlotMarginMs;
  for (v1::Evidence& evidence : *member.finding.mutable_evidence()) {
    const auto& points = evidence.points();
    if (evidence.unit().starts_with("share") ||
        (!points.empty() && (ToUnixMs(points.rbegin()->time()) >= end ||
                             now > end + kLongestRefreshMs))) {
      continue;
    }
    const std::vector<v1::Point> fresh =
        plot(evidence.name(), *member.readings,
             {onset - kPlotMarginMs, std::min(now, end)});
    if (!fresh.empty())
      evidence.mutable_points()->Assign(fresh.begin(), fresh.end());
  }
}

std::optional<v1::Incident> Case::Conclude(UnixMs now, const Kinds& kinds,
                                           const Plotter& plot) {
  EndMissing(now, kinds);
  v1::Severity severity = incident_.severity();
  bool lasts = false;
  std::set<absl::string_view> hosts;
  for (const auto& [key, member] : members_) {
    severity = std::max(severity, member.finding.severity());
    if (member.finding.has_end_time()) continue;
    lasts |= !member.accessory;
    if (member.finding.kind() == kind()) hosts.insert(member.finding.host_id());
  }
  if (const auto own = kinds.find(kind()); own != kinds.end()) {
    const size_t many = own->second.critical_hosts;
    if (many != 0 && hosts.size() >= many && !own->second.severity) {
      severity = v1::SEVERITY_CRITICAL;
    }
  }

  const bool raised = severity > incident_.severity();
  const int64_t age_ms = now - open_time_;
  const int64_t wait_ms =
      joined_ + ended_ > 0
          ? std::min(age_ms / 10, kLongestNewsWaitMs)
          : std::clamp(age_ms / 10, kShortestRefreshMs, kLongestRefreshMs);
  if (told_time_ && lasts && !raised && now - *told_time_ < wait_ms)
    return std::nullopt;

  const std::vector<Member*> ranked = Ranked();
  if (!told_time_) {
    Note(onset_, "Began.");
    Note(now, absl::StrCat("Opened as ", SeverityName(severity), ", with ",
                           Count(joined_, "finding"), ": ",
                           ranked[0]->finding.summary()));
  } else {
    if (joined_ > 0) {
      Note(now, absl::StrCat(Count(joined_, "finding"), " began; ",
                             Count(hosts_.size(), "host"), " in all."));
    }
    if (ended_ > 0 && lasts) Note(now, Count(ended_, "finding") + " ended.");
    if (raised)
      Note(now, absl::StrCat("Raised to ", SeverityName(severity), "."));
  }
  if (!lasts) Clear(now);
  told_time_ = now;
  joined_ = ended_ = 0;

  incident_.set_severity(std::max(severity, incident_.severity()));
  *incident_.mutable_onset_time() = ToTimestamp(onset_);
  *incident_.mutable_update_time() = ToTimestamp(now);
  incident_.mutable_hosts()->Assign(hosts_.begin(), hosts_.end());
  incident_.set_host_count(hosts_.size());
  incident_.set_finding_count(
      std::max<size_t>(incident_.finding_count(), members_.size() + evicted_));
  auto& changes = *incident_.mutable_changes();
  std::stable_sort(changes.pointer_begin(), changes.pointer_end(),
                   [](const auto* a, const auto* b) {
                     return ToUnixMs(a->time()) > ToUnixMs(b->time());
                   });
  std::vector<const v1::Finding*> findings;
  for (Member* member : ranked) {
    if (findings.size() < kPlottedFindings) Plot(*member, now, plot);
    findings.push_back(&member->finding);
  }
  incident_.set_summary(Summarise(incident_, findings, kinds));

  v1::Incident whole = incident_;
  findings.resize(std::min(findings.size(), kMaxFindings));
  for (const v1::Finding* finding : findings) *whole.add_findings() = *finding;
  return whole;
}

}  // namespace rdmascope
