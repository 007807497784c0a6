#include "aggregator/access/certificate_rules.h"

#include <algorithm>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "common/status_macros.h"
#include "common/text.h"

namespace rdmascope {
namespace {

// In the order of Role, and of Field.
std::vector<absl::string_view> RoleNames() {
  return {"agent", "tenant", "reader", "admin"};
}
std::vector<absl::string_view> FieldNames() {
  return {"uri", "dns", "email", "common_name", "subject"};
}

// Nothing if `name` refers to a group that there is not.
std::optional<std::string> Expand(const std::string& name,
                                  const std::vector<std::string>& groups) {
  std::string expanded;
  for (size_t i = 0; i < name.size(); ++i) {
    if (name[i] != '$' || !absl::ascii_isdigit(name[i + 1])) {
      expanded += name[i];
      continue;
    }
    const size_t group = name[++i] - '0';
    if (group >= groups.size()) return std::nullopt;
    expanded += groups[group];
  }
  return expanded;
}

absl::Status Refusal(const Certificate& leaf, absl::string_view why) {
  std::vector<std::string> names = leaf.uris;
  names.insert(names.end(), leaf.dns_names.begin(), leaf.dns_names.end());
  return absl::UnauthenticatedError(absl::StrCat(
      "the certificate ", Quoted(leaf.subject),
      names.empty() ? "" : " for " + Quoted(absl::StrJoin(names, ", ")), " ",
      why));
}

}  // namespace

CertificateRules::CertificateRules() {
  for (const absl::string_view role : RoleNames()) {
    const std::string rule =
        absl::StrCat("{role: ", role, ", uri: '", RoleUri(role, ""), "(.+)'}");
    rules_.push_back(
        ParseRule(Setting::Parse(rule, "default").value()).value());
  }
}

absl::StatusOr<CertificateRules::Rule> CertificateRules::ParseRule(
    const Setting& entry) {
  const std::vector<absl::string_view> fields = FieldNames();
  std::vector<absl::string_view> keys = fields;
  keys.insert(keys.end(), {"ca", "role", "name"});
  RETURN_IF_ERROR(entry.CheckKeys(keys));
  const auto given = [&](absl::string_view key) {
    return static_cast<bool>(entry[key]);
  };
  if (std::ranges::count_if(fields, given) != 1) {
    return entry.Mistake("a rule needs exactly one of " +
                         absl::StrJoin(fields, ", "));
  }
  const auto field = std::ranges::find_if(fields, given);
  ASSIGN_OR_RETURN(const NamePattern pattern,
                   NamePattern::Parse(entry[*field]));
  ASSIGN_OR_RETURN(const size_t role, entry["role"].Choice(RoleNames()));
  Rule rule{.field = static_cast<Field>(field - fields.begin()),
            .pattern = pattern,
            .role = static_cast<Role>(role),
            .name = pattern.groups() > 0 ? "$1" : "$0"};
  if (given("ca")) {
    ASSIGN_OR_RETURN(rule.authority, NamePattern::Parse(entry["ca"]));
  }
  if (given("name")) {
    ASSIGN_OR_RETURN(rule.name, entry["name"].Text());
  }
  if (!Expand(rule.name, std::vector<std::string>(pattern.groups() + 1))) {
    return entry["name"].Mistake(
        absl::StrCat("name refers to a group that ", *field, " lacks"));
  }
  return rule;
}

absl::StatusOr<CertificateRules> CertificateRules::Parse(const Setting& list) {
  CertificateRules rules;
  if (!list) return rules;
  const std::vector<Rule> defaults = std::exchange(rules.rules_, {});
  ASSIGN_OR_RETURN(const std::vector<Setting> entries, list.List("rule"));
  for (const Setting& entry : entries) {
    if (entry.Text().value_or("") == "default") {
      rules.rules_.insert(rules.rules_.end(), defaults.begin(), defaults.end());
      continue;
    }
    ASSIGN_OR_RETURN(Rule rule, ParseRule(entry));
    rules.rules_.push_back(std::move(rule));
  }
  return rules;
}

std::vector<std::string> CertificateRules::Rule::NamesOf(
    const VerifiedClient& client) const {
  if (authority && !authority->Match(client.authority)) return {};
  const Certificate& leaf = client.leaf;
  std::vector<std::string> names;
  const auto add = [&](const std::string& text) {
    auto groups = text.empty() ? std::nullopt : pattern.Match(text);
    if (!groups) return;
    for (std::string& group : *groups) {
      if (field == kUri) group = PercentDecoded(group);
    }
    names.push_back(Expand(name, *groups).value_or(""));
  };
  if (field == kUri) std::ranges::for_each(leaf.uris, add);
  if (field == kDns) std::ranges::for_each(leaf.dns_names, add);
  if (field == kEmail) std::ranges::for_each(leaf.emails, add);
  if (field == kCommonName) add(leaf.common_name);
  if (field == kSubject) add(leaf.subject);
  return names;
}

absl::StatusOr<Caller> CertificateRules::CallerOf(
    const VerifiedClient& client) const {
  if (client.leaf.is_ca) {
    return Refusal(client.leaf, "is an authority's, and no client's");
  }
  for (const Rule& rule : rules_) {
    const std::vector<std::string> names = rule.NamesOf(client);
    if (names.empty()) continue;
    if (std::cmp_less(std::ranges::count(names, names[0]), names.size())) {
      return Refusal(client.leaf, "has several names under one rule");
    }
    if (names[0].empty() || CleanName(names[0]) != names[0]) {
      return Refusal(client.leaf,
                     "has a name that is not a short line of text");
    }
    return Caller{rule.role, names[0], client.expiry};
  }
  return Refusal(client.leaf,
                 "has no role: it matches no rule of access.certificates");
}

}  // namespace rdmascope
