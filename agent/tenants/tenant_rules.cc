#include "agent/tenants/tenant_rules.h"

#include <algorithm>
#include <map>
#include <optional>
#include <utility>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "common/status_macros.h"
#include "common/text.h"
#include "re2/re2.h"

namespace rdmascope {

struct TenantRules::Rule {
  struct Condition {
    std::string ProcessFacts::* fact;
    std::unique_ptr<RE2> pattern;
  };

  std::vector<Condition> conditions;
  // With ${name} for a fact or a named group.
  std::optional<std::string> tenant;
  std::optional<std::string> job;
};

namespace {

using Rule = TenantRules::Rule;

constexpr std::pair<absl::string_view, std::string ProcessFacts::*> kFacts[] = {
    {"cgroup", &ProcessFacts::cgroup}, {"command", &ProcessFacts::command},
    {"uid", &ProcessFacts::uid},       {"user", &ProcessFacts::user},
    {"tenant", &ProcessFacts::tenant}, {"job", &ProcessFacts::job}};

std::vector<absl::string_view> FactNames() {
  std::vector<absl::string_view> names;
  for (const auto& [name, fact] : kFacts) names.push_back(name);
  return names;
}

absl::StatusOr<std::unique_ptr<RE2>> ParsePattern(const Setting& setting) {
  ASSIGN_OR_RETURN(const std::string text, setting.Text());
  auto pattern = std::make_unique<RE2>(text, RE2::Quiet);
  if (pattern->ok()) return pattern;
  return setting.Mistake(absl::StrCat(
      Quoted(text),
      " is not a regular expression: ", CleanName(pattern->error()),
      absl::StartsWith(text, "*") ? " (write .* for any text)" : ""));
}

absl::StatusOr<std::string> ParseTemplate(const Setting& setting,
                                          const Rule& rule) {
  ASSIGN_OR_RETURN(std::string text, setting.Text());
  std::vector<absl::string_view> names = FactNames();
  for (const Rule::Condition& condition : rule.conditions) {
    for (const auto& [name, index] :
         condition.pattern->NamedCapturingGroups()) {
      names.emplace_back(name);
    }
  }
  static const LazyRE2 kReference = {R"(\$\{([^}]*)\}|(\$\w*|\\\d))"};
  re2::StringPiece rest(text);
  std::string name;
  std::string malformed;
  while (RE2::FindAndConsume(&rest, *kReference, &name, &malformed)) {
    if (!malformed.empty()) {
      return setting.Mistake(absl::StrCat(Quoted(malformed),
                                          " refers to nothing; name a group "
                                          "(?P<team>...) and write ${team}"));
    }
    if (std::ranges::find(names, name) == names.end()) {
      return setting.Mistake(UnknownChoice("reference", name, names));
    }
  }
  return text;
}

absl::StatusOr<Rule> ParseRule(const Setting& item) {
  RETURN_IF_ERROR(item.CheckKeys({"match", "tenant", "job"}));
  const Setting match = item["match"];
  const Setting tenant = item["tenant"];
  const Setting job = item["job"];
  if (!match || !(tenant || job)) {
    return item.Mistake(
        "a rule needs \"match\" and, indented as far as that, \"tenant\" or "
        "\"job\"");
  }
  Rule rule;
  // Left empty by mistake, it would match every process.
  if (match.is_empty())
    return match.Mistake("\"match\" is empty; write {} to match every process");
  RETURN_IF_ERROR(match.CheckKeys(FactNames()));
  for (const auto& [name, fact] : kFacts) {
    if (!match[name]) continue;
    ASSIGN_OR_RETURN(auto pattern, ParsePattern(match[name]));
    rule.conditions.push_back({fact, std::move(pattern)});
  }
  if (tenant) {
    ASSIGN_OR_RETURN(rule.tenant, ParseTemplate(tenant, rule));
    if (rule.tenant->empty()) return tenant.Mistake("\"tenant\" is empty");
  }
  if (job) {
    ASSIGN_OR_RETURN(rule.job, ParseTemplate(job, rule));
  }
  return rule;
}

// What each ${name} stands for, or nothing if the rule does not match.
std::optional<std::map<std::string, std::string>> Match(
    const Rule& rule, const ProcessFacts& facts) {
  std::map<std::string, std::string> values;
  for (const auto& [fact, pattern] : rule.conditions) {
    const std::string& text = facts.*fact;
    std::vector<re2::StringPiece> groups(pattern->NumberOfCapturingGroups() +
                                         1);
    if (!pattern->Match(text, 0, text.size(), RE2::ANCHOR_BOTH, groups.data(),
                        static_cast<int>(groups.size()))) {
      return std::nullopt;
    }
    for (const auto& [name, index] : pattern->NamedCapturingGroups()) {
      values[absl::StrCat("${", name, "}")] = groups[index].as_string();
    }
  }
  for (const auto& [name, fact] : kFacts) {
    values.emplace(absl::StrCat("${", name, "}"), facts.*fact);
  }
  return values;
}

}  // namespace

absl::StatusOr<TenantRules> TenantRules::Parse(const Setting& list) {
  ASSIGN_OR_RETURN(const std::vector<Setting> items, list.List("rule"));
  TenantRules rules;
  for (const Setting& item : items) {
    ASSIGN_OR_RETURN(Rule rule, ParseRule(item));
    rules.rules_.push_back(std::make_shared<Rule>(std::move(rule)));
  }
  return rules;
}

void TenantRules::Apply(const ProcessFacts& facts, std::string& tenant,
                        std::string& job) const {
  for (const std::shared_ptr<const Rule>& rule : rules_) {
    const auto values = Match(*rule, facts);
    if (!values) continue;
    if (rule->job) job = absl::StrReplaceAll(*rule->job, *values);
    // A process always has a tenant, even where a group matched no text.
    std::string named = absl::StrReplaceAll(rule->tenant.value_or(""), *values);
    if (!named.empty()) tenant = std::move(named);
    return;
  }
}

}  // namespace rdmascope
