#include "agent/tenants/tenant_rules.h"

#include <algorithm>
#include <map>
#include <optional>
#include <utility>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "common/small_file.h"
#include "common/status_macros.h"
#include "common/text.h"
#include "re2/re2.h"
#include "yaml-cpp/yaml.h"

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

// Load() puts the file's name before it.
absl::Status Mistake(const YAML::Mark& where, absl::string_view what) {
  return absl::InvalidArgumentError(
      absl::StrCat(std::max(where.line, 0) + 1, ": ", what));
}

// A key and its value. Only the key's line is reliable: an empty value is
// marked where the next thing starts.
struct Setting {
  std::string key;
  YAML::Mark where;
  YAML::Node value;
};
using Settings = std::map<std::string, Setting>;

absl::StatusOr<Settings> ParseMap(const Setting& map,
                                  const std::vector<absl::string_view>& keys) {
  if (!map.value.IsMap()) {
    return Mistake(
        map.where,
        absl::StrCat(map.key, " must hold \"key: value\" pairs, such as \"",
                     keys[0], ": ...\""));
  }
  Settings settings;
  for (const auto& pair : map.value) {
    const Setting setting = {pair.first.Scalar(), pair.first.Mark(),
                             pair.second};
    if (std::ranges::find(keys, setting.key) == keys.end()) {
      return Mistake(setting.where, UnknownChoice("key", setting.key, keys));
    }
    if (!settings.emplace(setting.key, setting).second) {
      return Mistake(setting.where, Quoted(setting.key) + " is given twice");
    }
  }
  return settings;
}

absl::StatusOr<std::string> ParseText(const Setting& setting) {
  if (setting.value.IsScalar()) return setting.value.Scalar();
  return Mistake(setting.where,
                 absl::StrCat(Quoted(setting.key),
                              " needs one value; put it in quotes if it starts "
                              "with [ or {, and write alternatives as a|b"));
}

absl::StatusOr<std::unique_ptr<RE2>> ParsePattern(const Setting& setting) {
  ASSIGN_OR_RETURN(const std::string text, ParseText(setting));
  auto pattern = std::make_unique<RE2>(text, RE2::Quiet);
  if (pattern->ok()) return pattern;
  return Mistake(
      setting.where,
      absl::StrCat(
          Quoted(text),
          " is not a regular expression: ", CleanName(pattern->error()),
          absl::StartsWith(text, "*") ? " (write .* for any text)" : ""));
}

absl::StatusOr<std::string> ParseTemplate(const Setting& setting,
                                          const Rule& rule) {
  ASSIGN_OR_RETURN(std::string text, ParseText(setting));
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
      return Mistake(setting.where,
                     absl::StrCat(Quoted(malformed),
                                  " refers to nothing; name a group "
                                  "(?P<team>...) and write ${team}"));
    }
    if (std::ranges::find(names, name) == names.end()) {
      return Mistake(setting.where, UnknownChoice("reference", name, names));
    }
  }
  return text;
}

absl::StatusOr<Rule> ParseRule(const YAML::Node& node) {
  ASSIGN_OR_RETURN(
      const Settings settings,
      ParseMap({"a rule", node.Mark(), node}, {"match", "tenant", "job"}));
  if (!settings.contains("match") || settings.size() < 2) {
    return Mistake(node.Mark(),
                   "a rule needs \"match\" and, indented as far as that, "
                   "\"tenant\" or \"job\"");
  }
  Rule rule;
  ASSIGN_OR_RETURN(const Settings match,
                   ParseMap(settings.at("match"), FactNames()));
  for (const auto& [name, fact] : kFacts) {
    const auto setting = match.find(std::string(name));
    if (setting == match.end()) continue;
    ASSIGN_OR_RETURN(auto pattern, ParsePattern(setting->second));
    rule.conditions.push_back({fact, std::move(pattern)});
  }
  if (const auto tenant = settings.find("tenant"); tenant != settings.end()) {
    ASSIGN_OR_RETURN(rule.tenant, ParseTemplate(tenant->second, rule));
    if (rule.tenant->empty()) {
      return Mistake(tenant->second.where, "\"tenant\" is empty");
    }
  }
  if (const auto job = settings.find("job"); job != settings.end()) {
    ASSIGN_OR_RETURN(rule.job, ParseTemplate(job->second, rule));
  }
  return rule;
}

// The list of rules, or a null node.
absl::StatusOr<YAML::Node> FindRules(const std::string& text) {
  std::vector<YAML::Node> documents;
  try {
    documents = YAML::LoadAll(text);
  } catch (const YAML::Exception& error) {
    return Mistake(
        error.mark,
        absl::StrCat(
            "not valid YAML: ", CleanName(error.msg),
            " (indent with spaces, and put patterns in single quotes)"));
  }
  const auto filled = [](const YAML::Node& node) { return !node.IsNull(); };
  const auto first = std::ranges::find_if(documents, filled);
  if (first == documents.end()) return YAML::Node();
  const auto second = std::find_if(first + 1, documents.end(), filled);
  if (second != documents.end()) {
    return Mistake(second->Mark(),
                   "a second YAML document; remove the \"---\" before it");
  }
  ASSIGN_OR_RETURN(
      const Settings settings,
      ParseMap({"the file", first->Mark(), *first}, {"tenant_rules"}));
  if (settings.empty()) return YAML::Node();
  const Setting& rules = settings.at("tenant_rules");
  if (rules.value.IsNull() || rules.value.IsSequence()) return rules.value;
  return Mistake(rules.where,
                 "tenant_rules must be a list: start each rule with \"- \"");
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

absl::StatusOr<TenantRules> TenantRules::Load(const std::string& path) {
  const absl::StatusOr<std::string> text = ReadSmallFile(path);
  if (!text.ok()) return absl::InvalidArgumentError(text.status().message());
  const auto in_file = [&](const absl::Status& mistake) {
    return absl::InvalidArgumentError(
        absl::StrCat(path, ":", mistake.message()));
  };
  const absl::StatusOr<YAML::Node> list = FindRules(*text);
  if (!list.ok()) return in_file(list.status());
  TenantRules rules;
  for (const YAML::Node& node : *list) {
    absl::StatusOr<Rule> rule = ParseRule(node);
    if (!rule.ok()) return in_file(rule.status());
    rules.rules_.push_back(std::make_shared<Rule>(*std::move(rule)));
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
