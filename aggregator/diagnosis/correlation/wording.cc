#include "aggregator/diagnosis/correlation/wording.h"

#include <algorithm>
#include <set>
#include <vector>

#include "absl/strings/str_join.h"
#include "aggregator/query/wording.h"
#include "common/protocol.h"

namespace rdmascope {
namespace {

constexpr size_t kMaxNamesInASentence = 4;

// Those that it hurts.
std::vector<User> UsersOf(const Finding& finding) {
  const Place& place = *finding.place;
  if (finding.users) return *finding.users;
  if (!place.owner.tenant.empty()) return {place.owner};
  std::vector<User> users = place.use->users;
  if (place.scope == kHostPlace) {
    for (const auto& [id, use] : place.host.uses) {
      users.insert(users.end(), use.users.begin(), use.users.end());
    }
  }
  const v1::Assignment& assignment = place.device->assignment();
  if (!users.empty()) return users;
  if (!assignment.tenant().empty())
    return {{assignment.tenant(), assignment.job()}};
  return {{place.host.host().tenant(), ""}};
}

void AddEvidence(const Figure& figure, v1::Finding& out) {
  v1::Evidence& evidence = *out.add_evidence();
  evidence.set_name(std::string(figure.name));
  evidence.set_unit(std::string(figure.unit));
  if (std::isfinite(figure.value)) evidence.set_value(figure.value);
  if (std::isfinite(figure.threshold)) evidence.set_threshold(figure.threshold);
  if (std::isfinite(figure.usual)) evidence.set_usual(figure.usual);
  if (std::isfinite(figure.peers)) evidence.set_peers(figure.peers);
}

// "a, b and c", or "a, b, c, d and 3 more".
template <typename Names>
std::string Listed(const Names& all) {
  std::vector<std::string> names(all.begin(), all.end());
  if (names.size() > kMaxNamesInASentence + 1) {
    const size_t more = names.size() - kMaxNamesInASentence;
    names.resize(kMaxNamesInASentence);
    names.push_back(absl::StrCat(more, " more"));
  }
  if (names.size() == 1) return names[0];
  return absl::StrCat(absl::StrJoin(names.begin(), names.end() - 1, ", "),
                      " and ", names.back());
}

// "2 congested receivers and 40 throttled senders".
std::string Tally(const v1::Incident& incident,
                  std::span<const v1::Finding* const> findings,
                  const Kinds& kinds) {
  std::vector<std::pair<std::string, size_t>> counts;
  for (const v1::Finding* finding : findings) {
    std::string noun = "finding";
    if (const auto kind = kinds.find(finding->kind()); kind != kinds.end()) {
      noun = finding->role() == v1::FINDING_ROLE_SOURCE
                 ? kind->second.source_noun
                 : kind->second.victim_noun;
    }
    if (finding->kind() != incident.kind()) noun = finding->kind() + " finding";
    auto known = std::ranges::find(counts, noun,
                                   [](auto& count) { return count.first; });
    if (known == counts.end()) known = counts.emplace(known, noun, 0);
    ++known->second;
  }
  std::vector<std::string> parts;
  parts.reserve(counts.size());
  for (const auto& [noun, count] : counts) parts.push_back(Count(count, noun));
  return Listed(parts);
}

}  // namespace

v1::Finding Describe(const Finding& finding) {
  const Place& place = *finding.place;
  v1::Finding out;
  out.set_kind(finding.kind->name);
  out.set_role(finding.role);
  out.set_host(place.host.host().name());
  out.set_host_id(place.host.host().id());
  out.set_device(place.device->name());
  out.set_port(place.port);
  out.set_subject(finding.subject);
  std::set<std::string> tenants;
  std::set<std::string> jobs;
  for (const User& user : UsersOf(finding)) {
    // The kernel has QPs of its own on every device.
    if (user.tenant.empty() || user == User{kKernelTenant, "ib_core"}) continue;
    tenants.insert(user.tenant);
    if (!user.job.empty()) jobs.insert(user.job);
  }
  out.mutable_tenants()->Add(tenants.begin(), tenants.end());
  out.mutable_jobs()->Add(jobs.begin(), jobs.end());
  out.set_summary(
      absl::StrCat(out.host(), out.device().empty() ? "" : " ", out.device(),
                   out.port() == 0 ? "" : absl::StrCat(" port ", out.port()),
                   " ", finding.predicate, "."));
  out.set_severity(finding.kind->severity.value_or(finding.severity));
  *out.mutable_onset_time() = ToTimestamp(finding.episode.onset);
  for (const Figure& figure : finding.evidence) AddEvidence(figure, out);
  return out;
}

std::string Summarise(const v1::Incident& incident,
                      std::span<const v1::Finding* const> findings,
                      const Kinds& kinds) {
  const auto kind = kinds.find(incident.kind());
  std::string text =
      absl::StrCat(incident.simulated() ? "[simulated] " : "",
                   kind != kinds.end() ? kind->second.title : incident.kind(),
                   ": ", findings.front()->summary());
  if (findings.size() > 1) {
    absl::StrAppend(&text, " In all: ", Tally(incident, findings, kinds));
    if (incident.hosts_size() > 1) {
      absl::StrAppend(&text, ", on ", Count(incident.hosts_size(), "host"));
      for (const char* name : {"rack", "zone"}) {
        const auto label = incident.shared_labels().find(name);
        if (label == incident.shared_labels().end()) continue;
        absl::StrAppend(&text, " of ", name, " ", label->second);
        break;
      }
    }
    text += '.';
  }
  if (!incident.tenants().empty()) {
    absl::StrAppend(&text, " It affects ", Listed(incident.tenants()), ".");
  }
  // Of the changes, the one that most of the hosts had.
  const auto change =
      std::ranges::max_element(incident.changes(), {}, &v1::Change::host_count);
  if (change != incident.changes().end() &&
      2 * change->host_count() > static_cast<uint32_t>(incident.hosts_size())) {
    absl::StrAppend(
        &text, " Shortly before, ", change->summary(),
        incident.hosts_size() == 1
            ? ""
            : absl::StrCat(" (", Count(change->host_count(), "host"), ")"),
        ".");
  }
  return text;
}

}  // namespace rdmascope
