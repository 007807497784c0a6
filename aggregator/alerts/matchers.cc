#include "aggregator/alerts/matchers.h"

#include <algorithm>
#include <memory>
#include <string>
#include <utility>

#include "absl/strings/match.h"
#include "absl/strings/strip.h"
#include "aggregator/incidents/incident.h"
#include "aggregator/query/request.h"
#include "common/text.h"
#include "re2/re2.h"

namespace rdmascope {
namespace {

// Matching takes at most this many steps for each byte of a name.
constexpr int kMaxPatternCost = 5000;

using Names = std::vector<absl::string_view>;
using Values = std::vector<std::string>;
using ValuesOf = std::function<Values(const v1::Incident&)>;

template <typename... Lists>
Values Joined(const Lists&... lists) {
  Values values;
  (values.insert(values.end(), lists.begin(), lists.end()), ...);
  return values;
}

// A cause that shows late joins an incident of another kind. It counts unless
// it is milder than what that kind found.
Values Kinds(const v1::Incident& incident) {
  v1::Severity own = v1::SEVERITY_UNSPECIFIED;
  for (const v1::Finding& finding : incident.findings()) {
    if (finding.kind() == incident.kind()) {
      own = std::max(own, finding.severity());
    }
  }
  Values kinds = {incident.kind()};
  for (const v1::Finding& finding : incident.findings()) {
    if (finding.role() == v1::FINDING_ROLE_SOURCE &&
        finding.severity() >= own && finding.kind() != incident.kind()) {
      kinds.push_back(finding.kind());
    }
  }
  return kinds;
}

// An incident keeps the scope of its first host as it spreads.
Values Scopes(const v1::Incident& incident) {
  Values scopes = {incident.scope()};
  if (absl::StartsWith(incident.scope(), "host/") &&
      incident.hosts_size() > 1) {
    for (const std::string& host : incident.hosts()) {
      scopes.push_back("host/" + host);
    }
  }
  return scopes;
}

absl::StatusOr<ValuesOf> Field(const std::string& name) {
  using I = const v1::Incident&;
  const std::pair<absl::string_view, ValuesOf> fields[] = {
      {"kind", Kinds},
      {"severity",
       [](I i) { return Values{std::string(SeverityName(i.severity()))}; }},
      {"scope", Scopes},
      {"host", [](I i) { return Joined(i.hosts()); }},
      {"tenant", [](I i) { return Joined(i.source_tenants(), i.tenants()); }},
      {"source_tenant", [](I i) { return Joined(i.source_tenants()); }},
      {"job", [](I i) { return Joined(i.jobs()); }}};
  Names valid;
  for (const auto& field : fields) {
    if (field.first == name) return field.second;
    valid.push_back(field.first);
  }
  if (absl::string_view key = name;
      absl::ConsumePrefix(&key, "label:") && !key.empty()) {
    return [label = std::string(key)](I i) {
      const auto found = i.shared_labels().find(label);
      return found == i.shared_labels().end() ? Values()
                                              : Values{found->second};
    };
  }
  valid.emplace_back("label:NAME");
  return BadField("name", UnknownChoice("name", name, valid));
}

// A mistyped value would silence nothing, and say nothing.
absl::Status CheckExactValue(const v1::Matcher& matcher,
                             const std::vector<std::string>* kinds) {
  Names valid;
  if (matcher.name() == "severity") valid = SeverityNames();
  if (matcher.name() == "kind" && kinds != nullptr) {
    valid.assign(kinds->begin(), kinds->end());
  }
  if (valid.empty() ||
      std::ranges::count(valid, absl::string_view(matcher.value())) > 0) {
    return absl::OkStatus();
  }
  return BadField("value",
                  UnknownChoice(matcher.name(), matcher.value(), valid));
}

absl::StatusOr<IncidentTest> Compile(const v1::Matcher& matcher,
                                     const std::vector<std::string>* kinds) {
  ASSIGN_OR_RETURN(ValuesOf values_of, Field(matcher.name()));
  if (matcher.value().empty()) return BadField("value", "is required");
  if (!matcher.regex()) RETURN_IF_ERROR(CheckExactValue(matcher, kinds));
  RE2::Options options;
  options.set_literal(!matcher.regex());
  options.set_dot_nl(true);
  options.set_log_errors(false);
  options.set_max_mem(1 << 20);
  auto pattern = std::make_shared<const RE2>(matcher.value(), options);
  if (pattern->error_code() == RE2::ErrorPatternTooLarge ||
      (matcher.regex() && pattern->ProgramSize() > kMaxPatternCost)) {
    return BadField("value", "is a pattern that costs more than the limit of ",
                    kMaxPatternCost, " RE2 instructions");
  }
  if (!pattern->ok()) {
    return BadField("value",
                    "is not an RE2 pattern: ", CleanName(pattern->error()));
  }
  return [values_of = std::move(values_of),
          pattern = std::move(pattern)](const v1::Incident& incident) {
    const Values values = values_of(incident);
    return !values.empty() &&
           std::ranges::all_of(values, [&](const std::string& value) {
             return RE2::FullMatch(value, *pattern);
           });
  };
}

}  // namespace

absl::StatusOr<IncidentTest> CompileMatchers(
    const google::protobuf::RepeatedPtrField<v1::Matcher>& matchers,
    const std::vector<std::string>* kinds) {
  if (matchers.empty() || matchers.size() > 20) {
    return BadField("matchers", "give from 1 to 20, such as ",
                    R"([{"name": "host", "value": "node7"}])");
  }
  std::vector<IncidentTest> tests;
  for (const v1::Matcher& matcher : matchers) {
    absl::StatusOr<IncidentTest> test = Compile(matcher, kinds);
    if (!test.ok()) {
      return absl::InvalidArgumentError(absl::StrCat(
          "matchers[", tests.size(), "].", test.status().message()));
    }
    tests.push_back(*std::move(test));
  }
  return [tests = std::move(tests)](const v1::Incident& incident) {
    return std::ranges::all_of(
        tests, [&](const IncidentTest& test) { return test(incident); });
  };
}

}  // namespace rdmascope
