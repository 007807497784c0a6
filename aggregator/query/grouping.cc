#include "aggregator/query/grouping.h"

#include <algorithm>
#include <set>

#include "absl/strings/match.h"
#include "absl/strings/str_join.h"
#include "absl/strings/strip.h"
#include "common/text.h"

namespace rdmascope {
namespace {

constexpr absl::string_view kLabelPrefix = "label:";
constexpr absl::string_view kNames[] = {"host",   "device", "port",    "driver",
                                        "tenant", "job",    "instance"};
constexpr int kMaxNames = 16;

std::string JoinUsers(const Users& users, std::string User::* field) {
  std::set<absl::string_view> values;
  for (const User& user : users) values.insert(user.*field);
  values.erase("");
  return absl::StrJoin(values, ",");
}

}  // namespace

absl::StatusOr<Grouping> Grouping::Parse(
    const Names& names, std::span<const absl::string_view> usual,
    std::span<const absl::string_view> valid) {
  if (names.size() > kMaxNames) {
    return BadField("group_by", "must have at most ", kMaxNames, " entries");
  }
  Grouping grouping;
  for (const std::string& name : names) {
    const bool label = absl::StartsWith(name, kLabelPrefix) &&
                       name.size() > kLabelPrefix.size();
    if (!label && std::ranges::count(valid, absl::string_view(name)) == 0) {
      return BadField("group_by", UnknownChoice("name", name, valid),
                      ", or a host label such as label:rack");
    }
    grouping.Add(name);
  }
  if (names.empty()) {
    for (const absl::string_view name : usual) grouping.Add(name);
  }
  return grouping;
}

void Grouping::Add(absl::string_view name) {
  Part& part = parts_.emplace_back(std::string(name));
  if (absl::ConsumePrefix(&name, kLabelPrefix)) {
    part.kind = kLabel;
    part.label = std::string(name);
  } else if (const auto* known = std::ranges::find(kNames, name);
             known != std::end(kNames)) {
    part.kind = static_cast<Kind>(known - kNames);
  }
}

bool Grouping::Has(absl::string_view name) const {
  return std::ranges::any_of(
      parts_, [&](const Part& part) { return part.name == name; });
}

bool Grouping::KeepsHostsWhole() const {
  return std::ranges::all_of(parts_, [](const Part& part) {
    return part.kind == kHost || part.kind >= kLabel;
  });
}

std::string Grouping::Key(const Member& member) const {
  SortKey key;
  AppendKey(member, key);
  return key.Take();
}

// A text is empty if the member has none.
void Grouping::AppendKey(const Member& member, SortKey& key) const {
  for (const Part& part : parts_) {
    switch (part.kind) {
      case kHost:
        key.Text(member.view.host().name()).Text(member.host.id());
        break;
      case kDevice:
        key.Text(member.view.DeviceName(member.device));
        break;
      case kPort:
        key.Text(member.port == 0 ? "" : absl::AlphaNum(member.port).Piece());
        break;
      case kDriver:
        key.Text(member.device.driver());
        break;
      case kTenant:
        key.Text(JoinUsers(member.users, &User::tenant));
        break;
      case kJob:
        key.Text(JoinUsers(member.users, &User::job));
        break;
      case kInstance:
        key.Text(member.instance);
        break;
      case kLabel: {
        const auto& labels = member.host.labels();
        const auto label = labels.find(part.label);
        key.Text(label == labels.end() ? absl::string_view() : label->second);
        break;
      }
      case kOther:
        key.Text("");
    }
  }
}

void Grouping::ExpectLabels(FleetScan& scan) const {
  for (const Part& part : parts_) {
    if (part.kind == kLabel) scan.ExpectLabel(part.label);
  }
}

void Grouping::Describe(
    absl::string_view key,
    google::protobuf::Map<std::string, std::string>& group) const {
  for (const Part& part : parts_) {
    std::string value = SortKey::TakeText(key);
    if (part.kind == kHost) {
      std::string id = SortKey::TakeText(key);
      if (id != value) group["host_id"] = std::move(id);
    }
    if (!value.empty()) group[part.name] = std::move(value);
  }
}

}  // namespace rdmascope
