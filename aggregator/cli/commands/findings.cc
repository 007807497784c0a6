// leaks and storms.

#include "aggregator/cli/commands/registry.h"

namespace rdmascope::cli {
namespace {

template <typename Request>
absl::StatusOr<Request> WithMinDuration(const Context& context) {
  auto request = context.scope.As<Request>();
  if (context.arguments.Has("min_duration")) {
    ASSIGN_OR_RETURN(const absl::Duration length,
                     context.arguments.Length("min_duration", {}));
    *request.mutable_min_duration() = ToProto(length);
  }
  return request;
}

Cell TimeToLimit(const v1::LeakSite& site) {
  if (!site.has_time_to_limit()) return {"?", "", Tone::kPlain, true};
  const absl::Duration left = FromProto(site.time_to_limit());
  return {FormatLength(left), absl::StrCat(absl::ToInt64Seconds(left)),
          left < absl::Hours(2) ? Tone::kBad : Tone::kPlain, true};
}

std::string Processes(const v1::LeakSite& site) {
  if (site.processes().empty()) return "";
  const v1::Process& first = site.processes(0).process();
  const int others = site.processes_size() - 1;
  return absl::StrCat(first.command(), "[", first.pid(), "]",
                      others > 0 ? absl::StrCat(" +", others) : "");
}

void ShowLeak(const v1::Leak& leak, absl::Time now, Answer& answer) {
  Table sites{answer.csv.columns};
  std::vector<std::string> reasons;
  for (const v1::LeakSite& site : leak.sites()) {
    Cell live = Whole(IF_SET(site, live_count));
    if (site.ah_method() == v1::AH_METHOD_ESTIMATED) live.text.insert(0, "~");
    Cell growth = Amount(site.growth_per_hour());
    growth.text = "+" + Rounded(site.growth_per_hour()) + "/h";
    sites.rows.push_back(
        {leak.tenant(), leak.type(), site.host(), site.host_id(), site.device(),
         site.job(), live, growth, Relative(site.onset_time(), now),
         TimeToLimit(site), Processes(site), Yes(leak.simulated())});
    answer.csv.rows.push_back(sites.rows.back());
    const std::string& reason = site.time_to_limit_unknown();
    if (!reason.empty() && std::ranges::count(reasons, reason) == 0) {
      reasons.push_back(reason);
    }
  }
  answer.Show(sites, leak.summary());
  for (const std::string& reason : reasons)
    answer.Say("?: " + reason, Tone::kFaint);
  if (leak.site_count() > sites.rows.size()) {
    answer.caveats.push_back({absl::StrCat(
        "Of the leak of ", leak.type(), " by ", leak.tenant(), ", only the ",
        sites.rows.size(), " most urgent of ", Count(leak.site_count(), "site"),
        " are listed: --host shows others.")});
  }
}

absl::StatusOr<Answer> Leaks(Context& context) {
  ASSIGN_OR_RETURN(auto request,
                   WithMinDuration<v1::FindLeaksRequest>(context));
  for (const std::string& type : context.arguments.List("type")) {
    request.add_types(type);
  }
  ASSIGN_OR_RETURN(const int growth,
                   context.arguments.Number("min_growth", 0, 1, 1'000'000'000));
  request.set_min_growth(growth);
  ASSIGN_OR_RETURN(const auto response,
                   context.aggregators.Ask<v1::FindLeaksResponse>(request));

  Answer answer = AnswerWith(response);
  answer.csv = {{{"", "tenant"},
                 {"", "type"},
                 {"HOST", "host"},
                 {"", "host_id"},
                 {"DEVICE", "device"},
                 {"JOB", "job"},
                 {"LIVE", "live_count"},
                 {"GROWTH", "growth_per_hour"},
                 {"BEGAN", "onset_time"},
                 {"LIMIT IN", "seconds_to_limit"},
                 {"PROCESS", "process"},
                 {"", "simulated"}}};
  for (const v1::Leak& leak : response.leaks())
    ShowLeak(leak, context.now, answer);
  if (response.leaks().empty()) {
    SayNothingFound("No leaks in " + WindowOf(response.coverage()),
                    response.coverage(), answer);
  } else {
    answer.verdict = ExitCode::kFound;
  }
  for (const v1::AhShortage& shortage : response.ah_shortages()) {
    answer.caveats.push_back({"Shortage: " + shortage.summary(), Tone::kBad});
    answer.verdict = ExitCode::kFound;
  }
  std::vector<std::string> early;
  for (const v1::EarlyRise& rise : response.too_early_to_judge()) {
    early.push_back(absl::StrCat(rise.tenant(), " (",
                                 absl::StrJoin(rise.types(), ", "), ")"));
  }
  if (!early.empty()) {
    answer.Say("Rising, but too early to judge: " + absl::StrJoin(early, ", "),
               Tone::kFaint);
  }
  AddCoverage(response.coverage(), answer);
  return answer;
}

std::vector<Cell> StormRow(const v1::CnpStorm& storm, absl::Time now) {
  const bool source = storm.role() == v1::STORM_ROLE_CONGESTED_RECEIVER;
  const std::string role =
      Word(v1::StormRole_Name(storm.role()), "STORM_ROLE_");
  const char* state = storm.end_unknown() ? "unknown"
                      : storm.ongoing()   ? "ongoing"
                                          : "over";
  Cell began = Relative(storm.onset_time(), now);
  if (storm.began_earlier()) began.text.insert(0, ">");
  Cell last = Relative(storm.last_time(), now);
  if (storm.ongoing() && !storm.end_unknown()) last.text.clear();
  return {
      {role, role, source && storm.ongoing() ? Tone::kBad : Tone::kPlain},
      storm.host(),
      storm.host_id(),
      PortName(storm.device(), storm.port()),
      storm.device(),
      Whole(storm.port()),
      state,
      began,
      Yes(storm.began_earlier()),
      last,
      Amount(storm.peak_rate(), "/s"),
      Amount(storm.mean_rate(), "/s"),
      storm.tenants_unknown() ? Cell("?", "(unknown)") : Names(storm.tenants()),
      Names(storm.jobs()),
      Yes(storm.simulated())};
}

absl::StatusOr<Answer> Storms(Context& context) {
  ASSIGN_OR_RETURN(auto request,
                   WithMinDuration<v1::FindCnpStormsRequest>(context));
  ASSIGN_OR_RETURN(const int rate,
                   context.arguments.Number("min_rate", 0, 1, 1'000'000'000));
  request.set_min_rate(rate);
  ASSIGN_OR_RETURN(const auto response,
                   context.aggregators.Ask<v1::FindCnpStormsResponse>(request));

  Answer answer = AnswerWith(response);
  answer.csv = {{{"ROLE", "role"},
                 {"HOST", "host"},
                 {"", "host_id"},
                 {"PORT", ""},
                 {"", "device"},
                 {"", "port"},
                 {"STATE", "state"},
                 {"BEGAN", "onset_time"},
                 {"", "began_earlier"},
                 {"LAST SEEN", "last_time"},
                 {"PEAK", "peak_rate"},
                 {"MEAN", "mean_rate"},
                 {"TENANTS", "tenants"},
                 {"JOBS", "jobs"},
                 {"SIM", "simulated"}}};
  for (const v1::CnpStorm& storm : response.storms()) {
    answer.csv.rows.push_back(StormRow(storm, context.now));
  }
  const std::string window = WindowOf(response.coverage());
  if (response.storms().empty()) {
    SayNothingFound("No CNP storms in " + window, response.coverage(), answer);
  } else {
    answer.verdict = ExitCode::kFound;
    answer.Show(answer.csv, "Ports in a CNP storm in " + window);
    answer.Say(response.storms(0).summary());
  }
  AddCoverage(response.coverage(), answer);
  return answer;
}

}  // namespace

Command LeaksCommand() {
  return {
      {"leaks",
       "",
       "Who leaks AHs or other verbs objects, down to the process.",
       "The soonest to reach a limit come first. A count after \"~\" is "
       "estimated.",
       Flags{{"type", "TYPES", "Only these, of ah, qp, mr, cq and pd"},
             {"min_duration", "LENGTH", "How long it must rise. Default: 5m"},
             {"min_growth", "COUNT", "How far it must rise. Default: 10"}} +
           WindowFlags("1h") + FilterFlags() +
           RepeatFlags("there is a leak or a shortage"),
       {"leaks", "leaks --type ah --tenant vision --since 2h"}},
      Leaks};
}

Command StormsCommand() {
  return {
      {"storms",
       "",
       "Where a CNP storm starts, and whom it throttles.",
       "A congested receiver is the source. A throttled sender is a victim.",
       Flags{
           {"min_rate", "RATE",
            "CNPs a second that make a storm. Default: each port's own"},
           {"min_duration", "LENGTH", "How long it must last. Default: 30s"}} +
           WindowFlags("15m") + FilterFlags() + RepeatFlags("there was one"),
       {"storms", "storms --since 2h --driver mlx5 --min_rate 50000"}},
      Storms};
}

}  // namespace rdmascope::cli
