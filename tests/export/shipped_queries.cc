#include "tests/export/shipped_queries.h"

#include <stdexcept>

#include "absl/strings/str_replace.h"
#include "common/config/setting.h"
#include "google/protobuf/struct.pb.h"
#include "google/protobuf/util/json_util.h"
#include "re2/re2.h"
#include "tests/support/assertions.h"
#include "tests/support/environment.h"
#include "tests/support/temp_dir.h"

namespace rdmascope {
namespace {

using google::protobuf::Value;

const Value& Field(const Value& object, const std::string& name) {
  return object.struct_value().fields().at(name);
}

const auto& Items(const Value& object, const std::string& name) {
  return Field(object, name).list_value().values();
}

}  // namespace

std::map<std::string, std::string> RulesIn(const std::string& file) {
  const Setting rules =
      Must(Setting::Load(SourcePath("deploy/prometheus/" + file)));
  std::map<std::string, std::string> queries;
  for (const Setting& group : Must(rules["groups"].List("group"))) {
    for (const Setting& rule : Must(group["rules"].List("rule"))) {
      const Setting name = rule["record"] ? rule["record"] : rule["alert"];
      queries[Must(name.Text())] = Must(rule["expr"].Text());
    }
  }
  return queries;
}

std::vector<std::string> DashboardQueries() {
  Value dashboard;
  const auto parsed = google::protobuf::util::JsonStringToMessage(
      FileContent(SourcePath("deploy/prometheus/grafana-dashboard.json")),
      &dashboard);
  if (!parsed.ok()) throw std::runtime_error(parsed.ToString());
  std::vector<std::string> queries;
  for (const Value& panel : Items(dashboard, "panels")) {
    for (const Value& target : Items(panel, "targets")) {
      queries.push_back(absl::StrReplaceAll(
          Field(target, "expr").string_value(), {{"$cell", ".+"}}));
    }
  }
  for (const Value& variable : Items(Field(dashboard, "templating"), "list")) {
    if (Field(variable, "type").string_value() != "query") continue;
    // Grafana's own function, which lists the values that the series have.
    queries.push_back(Field(variable, "query").string_value());
    RE2::Replace(&queries.back(), R"(label_values\((\w+), (\w+)\))",
                 R"(\1{\2!=""})");
  }
  return queries;
}

std::vector<std::string> DocumentedQueries() {
  const std::string page = FileContent(SourcePath("docs/prometheus.md"));
  std::vector<std::string> queries;
  re2::StringPiece rest = page;
  for (std::string query;
       RE2::FindAndConsume(&rest, "```promql\n([^`]*)```", &query);) {
    queries.push_back(query);
  }
  return queries;
}

}  // namespace rdmascope
