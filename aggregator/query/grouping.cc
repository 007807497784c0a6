#include "aggregator/query/grouping.h"

#include <algorithm>
#include <set>

#include "absl/strings/match.h"
#include "absl/strings/str_join.h"
#include "common/text.h"

namespace rdmascope {
namespace {

constexpr absl::string_view kLabelPrefix = "label:";
constexpr int kMaxNames = 16;

std::string JoinUsers(const Users& users, std::string User::* field) {
  std::set<absl::string_view> values;
  for (const User& user : users) values.insert(user.*field);
  values.erase("");
  return absl::StrJoin(values, ",");
}

// Empty if the member has none.
std::string Value(const std::string& name, const Member& member) {
  if (name == "host") return member.view.host().name();
  if (name == "device") return member.view.DeviceName(member.device.id());
  if (name == "port") return member.port == 0 ? "" : absl::StrCat(member.port);
  if (name == "driver") return member.device.driver();
  if (name == "tenant") return JoinUsers(member.users, &User::tenant);
  if (name == "job") return JoinUsers(member.users, &User::job);
  if (name == "instance") return std::string(member.instance);
  if (absl::StartsWith(name, kLabelPrefix)) {
    const auto& labels = member.host.labels();
    const auto label = labels.find(name.substr(kLabelPrefix.size()));
    if (label != labels.end()) return label->second;
  }
  return "";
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
    grouping.names_.push_back(name);
  }
  if (names.empty()) {
    for (const absl::string_view name : usual) {
      grouping.names_.emplace_back(name);
    }
  }
  return grouping;
}

bool Grouping::Has(absl::string_view name) const {
  return std::find(names_.begin(), names_.end(), name) != names_.end();
}

std::string Grouping::Key(const Member& member) const {
  SortKey key;
  for (const std::string& name : names_) {
    key.Text(Value(name, member));
    if (name == "host") key.Text(member.host.id());
  }
  return key.Take();
}

void Grouping::WarnOfUnseenLabels(FleetScan& scan) const {
  for (const std::string& name : names_) {
    if (absl::StartsWith(name, kLabelPrefix) &&
        !scan.labels_seen().contains(name.substr(kLabelPrefix.size()))) {
      scan.coverage().Warn(
          absl::StrCat("group_by: no host that was asked has ", Quoted(name)));
    }
  }
}

void Grouping::Describe(
    const Member& member,
    google::protobuf::Map<std::string, std::string>& group) const {
  for (const std::string& name : names_) {
    std::string value = Value(name, member);
    if (name == "host" && value != member.host.id()) {
      group["host_id"] = member.host.id();
    }
    if (!value.empty()) group[name] = std::move(value);
  }
}

}  // namespace rdmascope
