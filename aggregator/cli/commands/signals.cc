// top, query and signals.

#include <map>
#include <set>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/strip.h"
#include "aggregator/cli/commands/group_columns.h"
#include "aggregator/cli/commands/registry.h"

namespace rdmascope::cli {
namespace {

// More hosts than this would make a filter too long.
constexpr size_t kMostTrends = 100;

bool IsCounter(const Arguments& arguments) {
  return arguments.Has("counter") ||
         absl::StrContains(arguments.operands()[0], '/');
}

bool IsSignal(const Arguments& arguments, absl::string_view name) {
  return !IsCounter(arguments) && arguments.operands()[0] == name;
}

template <typename Request>
Request Measuring(const Arguments& arguments, const Scope& scope) {
  auto request = scope.As<Request>();
  const std::string& name = arguments.operands()[0];
  if (IsCounter(arguments)) {
    request.set_counter(name);
  } else {
    request.set_signal(name);
  }
  request.set_function(arguments.Text("function"));
  for (const std::string& by : arguments.List("by")) request.add_group_by(by);
  return request;
}

// The aggregator's list of every signal would bury the likely meaning.
absl::Status ExplainSignal(Context& context, const absl::Status& error) {
  absl::string_view message = error.message();
  if (!absl::ConsumePrefix(&message, "signal: unknown signal")) return error;
  std::string text = absl::StrCat("unknown signal",
                                  message.substr(0, message.rfind("; valid")));
  ASSIGN_OR_RETURN(const auto all,
                   context.aggregators.Ask<v1::ListSignalsResponse>(
                       v1::ListSignalsRequest()));
  const std::string given =
      absl::AsciiStrToLower(context.arguments.operands()[0]);
  std::vector<std::string> like;
  for (const v1::Signal& signal : all.signals()) {
    if (absl::StrContains(signal.name(), given)) like.push_back(signal.name());
  }
  if (!like.empty() && !absl::StrContains(text, "did you mean")) {
    absl::StrAppend(&text, " (like it: ", absl::StrJoin(like, ", "), ")");
  }
  return absl::InvalidArgumentError(
      text +
      ". \"rdmascope signals\" lists them; for a driver's own counter, "
      "add --counter");
}

template <typename Response>
absl::StatusOr<Response> Measure(Context& context, const Message& request) {
  auto response = context.aggregators.Ask<Response>(request);
  if (!response.ok()) return ExplainSignal(context, response.status());
  return response;
}

// Whether each row is one port's, and so no sum.
bool IsByPort(const Arguments& arguments) {
  const std::vector<std::string> by = arguments.List("by");
  const auto has = [&](const char* name) {
    return std::ranges::count(by, name) > 0;
  };
  return by.empty() || (has("host") && has("device") && has("port"));
}

Cell Value(const Context& context, std::optional<double> value,
           absl::string_view unit, bool estimated) {
  const Arguments& arguments = context.arguments;
  Cell cell = Amount(value, unit);
  if (!value) return cell;
  if (IsSignal(arguments, "link_rate")) cell.text = FormatLinkRate(*value);
  if (IsSignal(arguments, "port_state") && IsByPort(arguments)) {
    cell.text = FormatPortState(*value);
  }
  if (estimated) cell.text.insert(0, "~");
  return cell;
}

template <typename Response>
std::string Title(const Context& context, const Response& response) {
  const std::string unit =
      IsSignal(context.arguments, "link_rate") ? "bits/s" : response.unit();
  return absl::StrCat(context.arguments.operands()[0], " (",
                      response.function(), unit.empty() ? "" : ", ", unit,
                      ") in ", WindowOf(response.coverage()));
}

// The same window and filter as an answer's.
Scope ScopeOf(const Context& context, const v1::Coverage& coverage) {
  Scope scope = Scope::Of(coverage);
  scope.filter = context.scope.filter;
  return scope;
}

// The same, for only the hosts that were ranked if they are few.
Scope ScopeOf(const Context& context, const v1::RankResponse& ranked) {
  Scope scope = ScopeOf(context, ranked.coverage());
  if (!ranked.entries().empty() && ranked.entries(0).group().contains("host") &&
      ranked.entries_size() <= static_cast<int>(kMostTrends)) {
    scope.filter.clear_hosts();
    for (const v1::RankEntry& entry : ranked.entries()) {
      const Group& group = entry.group();
      scope.filter.add_hosts(
          Member(group, group.contains("host_id") ? "host_id" : "host"));
    }
  }
  return scope;
}

// The groups, by Pairs(), whose count of AHs was estimated at some time in
// `scope`. If there are any, `answer` says so.
absl::StatusOr<std::set<std::string>> Estimated(Context& context,
                                                const Scope& scope,
                                                Answer& answer) {
  std::set<std::string> groups;
  auto request = Measuring<v1::QueryRangeRequest>(context.arguments, scope);
  if (request.signal() == "ah") request.set_counter("resources/ah_estimated");
  if (!absl::EndsWith(request.counter(), "ah_estimated")) return groups;
  request.clear_signal();
  *request.mutable_step() = ToProto(*scope.end - *scope.start);
  ASSIGN_OR_RETURN(const auto response,
                   context.aggregators.Ask<v1::QueryRangeResponse>(request));
  for (const v1::Series& series : response.series()) {
    groups.insert(Pairs(series.group()));
  }
  if (!groups.empty()) {
    answer.caveats.push_back(
        {"Where AHs are not traced, their count is estimated (~), and may be "
         "too high.",
         Tone::kDoubtful});
  }
  return groups;
}

// Sparklines for `ranked`, by Pairs() of the group.
absl::StatusOr<std::map<std::string, std::string>> Trends(
    Context& context, const v1::RankResponse& ranked) {
  std::map<std::string, std::string> trends;
  if (!context.ForPeople() || ranked.entries().empty() ||
      ranked.entries_size() > static_cast<int>(kMostTrends)) {
    return trends;
  }
  const Scope scope = ScopeOf(context, ranked);
  auto request = Measuring<v1::QueryRangeRequest>(context.arguments, scope);
  *request.mutable_step() = SparklineStep(*scope.end - *scope.start);
  ASSIGN_OR_RETURN(const auto response,
                   context.aggregators.Ask<v1::QueryRangeResponse>(request));
  for (const v1::Series& series : response.series()) {
    trends[Pairs(series.group())] = Sparkline(ValuesOf(series, response));
  }
  return trends;
}

absl::StatusOr<Answer> Top(Context& context) {
  auto request = Measuring<v1::RankRequest>(context.arguments, context.scope);
  ASSIGN_OR_RETURN(const int limit,
                   context.arguments.Number("limit", 10, 1, 1000));
  request.set_limit(limit);
  request.set_ascending(context.arguments.Has("lowest"));
  ASSIGN_OR_RETURN(const auto response,
                   Measure<v1::RankResponse>(context, request));
  ASSIGN_OR_RETURN(auto trends, Trends(context, response));

  Answer answer = AnswerWith(response);
  ASSIGN_OR_RETURN(const auto estimates,
                   Estimated(context, ScopeOf(context, response), answer));
  const GroupColumns group(context.arguments.List("by"));
  answer.csv = group.With({{"VALUE", "value"},
                           {"", "unit"},
                           {"", "estimated"},
                           {"PARTIAL", "partial"},
                           {"SIM", "simulated"},
                           {"OVER TIME", ""}});
  for (const v1::RankEntry& entry : response.entries()) {
    const bool estimated = estimates.contains(Pairs(entry.group()));
    answer.csv.rows.push_back(group.Row(
        entry.group(),
        {Value(context, IF_SET(entry, value), response.unit(), estimated),
         response.unit(), Yes(estimated), Yes(entry.partial()),
         Yes(entry.simulated()), trends[Pairs(entry.group())]}));
  }
  answer.Show(answer.csv, absl::StrCat(request.ascending() ? "Lowest " : "Top ",
                                       response.entries_size(), " of ",
                                       Grouped(response.groups_ranked()),
                                       " by ", Title(context, response)));
  if (response.entries().empty()) {
    answer.Say("No readings in " + WindowOf(response.coverage()) + ".");
  }
  AddCoverage(response.coverage(), answer);
  return answer;
}

std::vector<Cell> Summary(const Context& context, const v1::Series& series,
                          const v1::QueryRangeResponse& response,
                          bool estimated) {
  const std::vector<std::optional<double>> values = ValuesOf(series, response);
  std::optional<double> least;
  std::optional<double> most;
  for (const std::optional<double>& value : values) {
    if (!value) continue;
    least = std::min(least.value_or(*value), *value);
    most = std::max(most, value);
  }
  const auto cell = [&](std::optional<double> value) {
    return Value(context, value, response.unit(), estimated);
  };
  return {cell(least),
          cell(most),
          cell(values.empty() ? std::nullopt : values.back()),
          Yes(std::ranges::any_of(series.points(), &v1::Point::partial)),
          Yes(series.simulated()),
          Sparkline(values)};
}

absl::StatusOr<Answer> Query(Context& context) {
  const Scope& scope = context.scope;
  auto request = Measuring<v1::QueryRangeRequest>(context.arguments, scope);
  const bool points = context.arguments.Has("points") || !context.ForPeople();
  if (context.arguments.Has("step")) {
    ASSIGN_OR_RETURN(const absl::Duration step,
                     context.arguments.Length("step", {}));
    *request.mutable_step() = ToProto(step);
  } else if (!points) {
    *request.mutable_step() = SparklineStep(
        scope.start ? scope.end.value_or(context.now) - *scope.start
                    : scope.length.value_or(absl::Hours(1)));
  }
  ASSIGN_OR_RETURN(const auto response,
                   Measure<v1::QueryRangeResponse>(context, request));

  Answer answer = AnswerWith(response);
  ASSIGN_OR_RETURN(
      const auto estimates,
      Estimated(context, ScopeOf(context, response.coverage()), answer));
  const GroupColumns group(context.arguments.List("by"));
  Table summary = group.With(
      {{"MIN"}, {"MAX"}, {"LAST"}, {"PARTIAL"}, {"SIM"}, {"OVER TIME"}});
  answer.csv = group.With({{"TIME", "time"},
                           {"VALUE", "value"},
                           {"", "unit"},
                           {"", "estimated"},
                           {"PARTIAL", "partial"},
                           {"SIM", "simulated"}});
  for (const v1::Series& series : response.series()) {
    const bool estimated = estimates.contains(Pairs(series.group()));
    if (!points) {
      summary.rows.push_back(group.Row(
          series.group(), Summary(context, series, response, estimated)));
      continue;
    }
    for (const v1::Point& point : series.points()) {
      answer.csv.rows.push_back(group.Row(
          series.group(),
          {FormatUtc(FromProto(point.time())),
           Value(context, IF_SET(point, value), response.unit(), estimated),
           response.unit(), Yes(estimated), Yes(point.partial()),
           Yes(series.simulated())}));
    }
  }
  answer.Show(points ? answer.csv : summary,
              absl::StrCat(Title(context, response), ", in steps of ",
                           FormatLength(FromProto(response.step()))));
  if (response.series().empty()) {
    answer.Say("No readings in " + WindowOf(response.coverage()) + ".");
  }
  AddCoverage(response.coverage(), answer);
  return answer;
}

absl::StatusOr<Answer> Signals(Context& context) {
  ASSIGN_OR_RETURN(const auto all,
                   context.aggregators.Ask<v1::ListSignalsResponse>(
                       v1::ListSignalsRequest()));
  const std::string word =
      absl::AsciiStrToLower(absl::StrJoin(context.arguments.operands(), ""));
  v1::ListSignalsResponse response;
  Table table{{{"SIGNAL", "signal"},
               {"KIND", "kind"},
               {"UNIT", "unit"},
               {"MEANING", "description"}}};
  for (const v1::Signal& signal : all.signals()) {
    if (!absl::StrContains(
            absl::AsciiStrToLower(signal.name() + " " + signal.description()),
            word)) {
      continue;
    }
    *response.add_signals() = signal;
    table.rows.push_back(
        {signal.name(),
         Word(v1::CounterKind_Name(signal.kind()), "COUNTER_KIND_"),
         signal.unit(), signal.description()});
  }
  Answer answer = AnswerWith(response);
  answer.csv = table;
  answer.Show(table);
  if (table.rows.empty()) answer.Say("No signal mentions that.");
  return answer;
}

Flags MeasureFlags(const std::string& usual_window) {
  return Flags{
             {"by", "GROUPS",
              "Sum by these, of host, device, port, driver, tenant, job, "
              "instance, label:KEY and fleet. Default: host,device,port"},
             {"function", "NAME",
              "rate, increase or gauge. Default: rate, or gauge for a level"},
             {"counter", "", "SIGNAL is a driver's own name for a counter"},
             {"instance", "NAMES", "Only these errnos, reasons or addresses"}} +
         WindowFlags(usual_window) + FilterFlags() + RepeatFlags();
}

}  // namespace

Command TopCommand() {
  return {{"top",
           "SIGNAL",
           "Who has the most, or the least, of a signal.",
           "In a sparkline, each row has its own scale from 0, and a dot is a "
           "time with no reading.",
           Flags{{"limit", "COUNT", "How many rows. Default: 10", 'n'},
                 {"lowest", "", "The least first"}} +
               MeasureFlags("15m"),
           {"top cnp_sent", "top tx_bytes --by label:rack --since 2h",
            "top np_cnp_sent --counter --function increase -n 5"}},
          Top};
}

Command QueryCommand() {
  return {
      {"query",
       "SIGNAL",
       "How a signal moved over time.",
       "JSON and CSV have every point. A step with no reading has no point, "
       "and is a dot in a sparkline.",
       Flags{{"step", "LENGTH", "The time between points"},
             {"points", "", "Show every point, not a sparkline"}} +
           MeasureFlags("1h"),
       {"query ah --by tenant --since 2h",
        "query tx_bytes --by fleet --step 5m --output csv"}},
      Query};
}

Command SignalsCommand() {
  return {{"signals",
           "[WORD]",
           "The signals that top and query take, and what they mean.",
           "With a word, only those that mention it.",
           {},
           {"signals", "signals pause"}},
          Signals};
}

}  // namespace rdmascope::cli
