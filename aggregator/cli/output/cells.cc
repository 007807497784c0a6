#include "aggregator/cli/output/cells.h"

#include <functional>

#include "absl/strings/ascii.h"
#include "absl/strings/str_format.h"
#include "absl/strings/strip.h"

namespace rdmascope::cli {
namespace {

constexpr int kExamples = 3;
constexpr int kNamesShown = 3;
constexpr int kSparklineBars = 30;

}  // namespace

void AddCoverage(const v1::Coverage& coverage, Answer& answer) {
  std::vector<Block>& caveats = answer.caveats;
  if (coverage.hosts_simulated() > 0) {
    caveats.push_back({absl::StrCat("[simulated] The data of ",
                                    Grouped(coverage.hosts_simulated()), " of ",
                                    Count(coverage.hosts_asked(), "host"),
                                    " is made up by rdmascope-sim."),
                       Tone::kDoubtful});
  }
  if (!coverage.complete()) {
    if (answer.verdict == ExitCode::kOk) answer.verdict = ExitCode::kUnknown;
    caveats.push_back(
        {"Incomplete coverage: " + coverage.summary(), Tone::kDoubtful});
  } else if (coverage.hosts_without_signal() > 0 ||
             coverage.counter_resets() > 0 || coverage.hosts_flagged() > 0) {
    caveats.push_back({"Coverage: " + coverage.summary(), Tone::kFaint});
  }
  const auto list = [&](const char* what, const auto& examples,
                        const auto& describe, int most = kExamples) {
    for (int i = 0; i < std::min(examples.size(), most); ++i) {
      caveats.push_back(
          {absl::StrCat(what, ": ", describe(examples[i])), Tone::kPlain, 2});
    }
    if (examples.size() > most) {
      caveats.push_back(
          {absl::StrCat(what, ": more, in --output json"), Tone::kPlain, 2});
    }
  };
  list("silent", coverage.silent(), [](const v1::SilentHost& host) {
    return host.has_last_report_time()
               ? absl::StrCat(host.host(), ", since ",
                              FormatUtc(FromProto(host.last_report_time())))
               : host.host();
  });
  list("blind", coverage.blind(), [](const v1::BlindSpot& spot) {
    const v1::Problem& problem = spot.problem();
    return absl::StrCat(
        spot.source(), " on ", spot.host(), problem.device().empty() ? "" : " ",
        PortName(problem.device(), problem.port()), ": ", problem.cause());
  });
  list("gap", coverage.gaps(), std::identity());
  list("flagged", coverage.flags(), std::identity());
  list("warning", coverage.warnings(), std::identity(), 10);
}

void AddMoreCoverage(const v1::Coverage& coverage, Answer& answer) {
  if (coverage.complete()) return;
  Answer more{.verdict = answer.verdict};
  AddCoverage(coverage, more);
  answer.verdict = more.verdict;
  for (const Block& caveat : more.caveats) {
    if (std::ranges::count(answer.caveats, caveat.text, &Block::text) == 0) {
      answer.caveats.push_back(caveat);
    }
  }
}

std::string WindowOf(const v1::Coverage& coverage) {
  const absl::Time end = FromProto(coverage.end_time());
  return absl::StrCat("the ",
                      FormatLength(end - FromProto(coverage.start_time())),
                      " to ", FormatUtc(end));
}

void SayNothingFound(const std::string& nothing, const v1::Coverage& coverage,
                     Answer& answer) {
  if (coverage.complete()) return answer.Say(nothing + ".", Tone::kGood);
  answer.Say(nothing + ", as far as could be seen.", Tone::kDoubtful);
}

std::string Word(absl::string_view name, absl::string_view prefix) {
  // A newer aggregator's value has no name here.
  if (name.empty()) return "?";
  std::string word = absl::AsciiStrToLower(absl::StripPrefix(name, prefix));
  std::ranges::replace(word, '_', ' ');
  return word;
}

std::string PortName(const std::string& device, uint32_t port) {
  return port == 0 ? device : absl::StrCat(device, "/", port);
}

Cell Amount(std::optional<double> value, absl::string_view unit) {
  if (!value) return {"?", "", Tone::kDoubtful, true};
  return {FormatAmount(*value, unit), absl::StrFormat("%.15g", *value),
          Tone::kPlain, true};
}

Cell Whole(std::optional<uint64_t> value, absl::string_view unit) {
  if (!value) return Amount(std::nullopt);
  return {unit.empty() ? Grouped(*value)
                       : FormatAmount(static_cast<double>(*value), unit),
          absl::StrCat(*value), Tone::kPlain, true};
}

Cell Relative(const google::protobuf::Timestamp& time, absl::Time now) {
  if (time.ByteSizeLong() == 0) return {};
  return {FormatRelative(FromProto(time), now), FormatUtc(FromProto(time))};
}

Cell Yes(bool value) { return {value ? "yes" : "", value ? "true" : "false"}; }

Cell Names(const google::protobuf::RepeatedPtrField<std::string>& names,
           size_t total) {
  total = std::max<size_t>(total, names.size());
  const auto first = [&](int count) {
    count = std::min(count, names.size());
    const size_t rest = total - count;
    return absl::StrJoin(names.begin(), names.begin() + count, ",") +
           (rest > 0 ? " +" + Grouped(rest) : "");
  };
  return {first(kNamesShown), first(names.size())};
}

std::vector<std::optional<double>> ValuesOf(
    const v1::Series& series, const v1::QueryRangeResponse& response) {
  const absl::Time end = FromProto(response.coverage().end_time());
  const absl::Duration window =
      end - FromProto(response.coverage().start_time());
  const absl::Duration step = FromProto(response.step());
  if (step <= absl::ZeroDuration() || window < absl::ZeroDuration()) return {};
  // Steps are counted back from the end, so the first may be short.
  std::vector<std::optional<double>> values(absl::Ceil(window, step) / step);
  for (const v1::Point& point : series.points()) {
    const int64_t index =
        std::ssize(values) - 1 - (end - FromProto(point.time())) / step;
    if (index >= 0 && index < std::ssize(values)) {
      values[index] = IF_SET(point, value);
    }
  }
  return values;
}

google::protobuf::Duration SparklineStep(absl::Duration window) {
  return ToProto(std::max(absl::Seconds(10), absl::Ceil(window / kSparklineBars,
                                                        absl::Seconds(1))));
}

std::string Member(const google::protobuf::Map<std::string, std::string>& group,
                   const std::string& key) {
  const auto found = group.find(key);
  return found == group.end() ? "" : found->second;
}

}  // namespace rdmascope::cli
