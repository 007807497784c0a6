// silence add, list and expire, on every aggregator.

#include <pwd.h>
#include <unistd.h>

#include <map>

#include "absl/random/random.h"
#include "absl/strings/match.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/strip.h"
#include "aggregator/cli/commands/everywhere.h"
#include "aggregator/cli/commands/registry.h"
#include "common/text.h"
#include "rdmascope/v1/cli.pb.h"

namespace rdmascope::cli {
namespace {

// Within this, the same words again are a repeat, and not a wish for longer.
constexpr absl::Duration kRepeatWithin = absl::Minutes(5);
// Between our clock and an aggregator's, with the time that a call takes.
constexpr absl::Duration kSlack = absl::Seconds(30);
// Aggregators keep a silence for this long after its end.
constexpr absl::Duration kKept = absl::Hours(30 * 24);

bool HasEnded(const v1::Silence& silence) {
  return silence.state() == v1::SILENCE_STATE_EXPIRED;
}

// Each aggregator's silences, or why they are not known.
class Copies {
 public:
  struct Holder {
    Connection& connection;
    absl::Status status;
    std::map<std::string, v1::Silence> silences;  // By id.
  };

  explicit Copies(Aggregators& aggregators) {
    for (const auto& each : aggregators.all()) holders_.push_back({*each});
  }

  std::vector<Holder>& holders() { return holders_; }

  void Fetch(const v1::ListSilencesRequest& request) {
    for (Holder& holder : holders_) {
      v1::ListSilencesResponse response;
      holder.status = CallForAllPages(holder.connection, request, response);
      for (const v1::Silence& silence : response.silences()) {
        holder.silences[silence.id()] = silence;
      }
    }
  }

  // Newest first.
  v1::SilenceReport Report() const {
    v1::SilenceReport report;
    std::map<std::string, const v1::Silence*> longest;
    for (const Holder& holder : holders_) {
      if (!holder.status.ok()) {
        (*report.mutable_errors())[holder.connection.address()] =
            std::string(holder.status.message());
      }
      for (const auto& [id, silence] : holder.silences) {
        const v1::Silence*& best = longest[id];
        if (best == nullptr ||
            FromProto(silence.end_time()) > FromProto(best->end_time())) {
          best = &silence;
        }
      }
    }
    for (const auto& [id, silence] : longest) {
      v1::SilenceReport::Entry& entry = *report.add_silences();
      *entry.mutable_silence() = *silence;
      for (const Holder& holder : holders_) {
        const auto copy = holder.silences.find(id);
        if (holder.status.ok() && !HasEnded(*silence) &&
            (copy == holder.silences.end() || HasEnded(copy->second))) {
          entry.add_missing_from(holder.connection.address());
        }
      }
    }
    std::stable_sort(report.mutable_silences()->begin(),
                     report.mutable_silences()->end(),
                     [](const auto& a, const auto& b) {
                       return FromProto(a.silence().create_time()) >
                              FromProto(b.silence().create_time());
                     });
    return report;
  }

 private:
  std::vector<Holder> holders_;
};

std::string Matchers(
    const google::protobuf::RepeatedPtrField<v1::Matcher>& all) {
  return absl::StrJoin(
      all, " ", [](std::string* text, const v1::Matcher& each) {
        absl::StrAppend(text, each.name(), each.regex() ? "=~" : "=",
                        each.value());
      });
}

Answer Show(const v1::SilenceReport& report, absl::Time now) {
  Answer answer = AnswerWith(report);
  answer.csv = {{{"ID", "id"},
                 {"STATE", "state"},
                 {"STARTS", "start_time"},
                 {"ENDS", "end_time"},
                 {"MATCHERS", "matchers"},
                 {"MISSING FROM", "missing_from"},
                 {"AUTHOR", "author"},
                 {"COMMENT", "comment"}}};
  for (const v1::SilenceReport::Entry& entry : report.silences()) {
    const v1::Silence& silence = entry.silence();
    Cell start = Relative(silence.start_time(), now);
    if (silence.state() != v1::SILENCE_STATE_PENDING) start.text.clear();
    Cell missing = Names(entry.missing_from());
    missing.tone = Tone::kBad;
    answer.csv.rows.push_back(
        {silence.id(),
         Word(v1::SilenceState_Name(silence.state()), "SILENCE_STATE_"), start,
         Relative(silence.end_time(), now), Matchers(silence.matchers()),
         missing, silence.author(), silence.comment()});
  }
  answer.Show(answer.csv);
  return answer;
}

absl::StatusOr<v1::CreateSilenceRequest> ParseSilence(const Context& context) {
  const Arguments& arguments = context.arguments;
  v1::CreateSilenceRequest request;
  for (const absl::string_view text : arguments.operands()) {
    const size_t equals = text.find('=');
    if (equals == absl::string_view::npos) {
      return absl::InvalidArgumentError(
          Quoted(text) +
          " is not NAME=VALUE or NAME=~PATTERN, as host=node7 is");
    }
    absl::string_view value = text.substr(equals + 1);
    v1::Matcher& matcher = *request.add_matchers();
    matcher.set_name(std::string(text.substr(0, equals)));
    matcher.set_regex(absl::ConsumePrefix(&value, "~"));
    matcher.set_value(std::string(value));
    if (!matcher.regex() && absl::StrContains(value, ',')) {
      return absl::InvalidArgumentError(absl::StrCat(
          Quoted(text),
          " would match one name with a comma in it. For several, write '",
          matcher.name(), "=~",
          absl::StrReplaceAll(value, {{",", "|"}, {".", "\\."}}), "'"));
    }
  }
  if (!arguments.Has("for")) {
    return BadFlag("for",
                   "is required, such as --for 2h: every silence must end");
  }
  if (!arguments.Has("comment"))
    return BadFlag("comment", "is required: say why");
  ASSIGN_OR_RETURN(const absl::Duration length, arguments.Length("for", {}));
  *request.mutable_duration() = ToProto(length);
  ASSIGN_OR_RETURN(const auto start, arguments.Time("start", context.now, 1));
  if (start) *request.mutable_start_time() = ToProto(*start);
  request.set_comment(arguments.Text("comment"));
  request.set_author(arguments.Text("author"));
  if (request.author().empty()) {
    if (const passwd* user = getpwuid(getuid()))
      request.set_author(user->pw_name);
  }
  request.set_request_id(arguments.Text("id"));
  return request;
}

// An id starts with a digest of the command's words, by which a repeat finds
// the silence that it is to complete. FNV-1a, as Abseil's hashes differ from
// run to run.
std::string ChooseId(const Context& context,
                     const v1::CreateSilenceRequest& request, Copies& copies) {
  uint32_t digest = 2166136261U;
  for (const char c :
       absl::StrCat(Matchers(request.matchers()), "\n", request.comment(), "\n",
                    request.author(), "\n", request.duration().seconds(), "\n",
                    context.arguments.Text("start"))) {
    digest = (digest ^ static_cast<uint8_t>(c)) * 16777619U;
  }
  const std::string prefix = absl::StrFormat("%08x-", digest);
  const v1::SilenceReport known = copies.Report();
  for (const v1::SilenceReport::Entry& entry : known.silences()) {
    const std::string& id = entry.silence().id();
    const bool ended = std::ranges::any_of(copies.holders(), [&](auto& holder) {
      return holder.silences.contains(id) && HasEnded(holder.silences[id]);
    });
    if (absl::StartsWith(id, prefix) && !ended &&
        (!known.errors().empty() || !entry.missing_from().empty() ||
         context.now - FromProto(entry.silence().create_time()) <
             kRepeatWithin)) {
      return id;
    }
  }
  return absl::StrFormat("%s%04x", prefix,
                         absl::Uniform<uint16_t>(absl::BitGen()));
}

void TakeTimes(const v1::Silence& silence, v1::CreateSilenceRequest& request) {
  request.clear_duration();
  *request.mutable_start_time() = silence.start_time();
  *request.mutable_end_time() = silence.end_time();
}

// Whether the copies have the times that `request` would have given them. All
// have one end, and none starts before it was made.
bool SameTimes(const Context& context,
               const std::vector<Copies::Holder>& holders,
               const v1::CreateSilenceRequest& request) {
  const absl::Time start =
      request.has_start_time() ? FromProto(request.start_time()) : context.now;
  const absl::Duration length = FromProto(request.duration());
  const bool absolute = context.arguments.Text("start") != "now" &&
                        !context.arguments.Length("start", {}).ok();
  // The first copy has the most of both, but may be on one that is down.
  std::optional<absl::Duration> longest;
  absl::Duration lead;
  bool all_seen = true;
  for (const Copies::Holder& holder : holders) {
    all_seen &= holder.status.ok();
    for (const auto& [id, copy] : holder.silences) {
      const absl::Time made = FromProto(copy.create_time());
      const absl::Time from = FromProto(copy.start_time());
      const absl::Time until = FromProto(copy.end_time());
      if (absolute &&
          (from != std::max(start, made) || until != start + length)) {
        return false;
      }
      longest = std::max(longest, std::optional(until - from));
      lead = std::max(lead, from - made);
    }
  }
  if (absolute || !longest) return true;
  const auto fits = [](absl::Duration stored, absl::Duration asked,
                       bool whole) {
    return stored < asked + kSlack && (!whole || stored > asked - kSlack);
  };
  return fits(*longest, length, all_seen || lead > absl::ZeroDuration()) &&
         fits(lead, start - context.now, all_seen);
}

// An aggregator cannot tell another silence from a repeat, as it is sent its
// own copy's times.
absl::Status CheckReuse(const Context& context,
                        const std::vector<Copies::Holder>& holders,
                        const v1::CreateSilenceRequest& request) {
  bool same = SameTimes(context, holders, request);
  for (const Copies::Holder& holder : holders) {
    for (const auto& [id, copy] : holder.silences) {
      same &= !HasEnded(copy) && copy.comment() == request.comment() &&
              copy.author() == request.author() &&
              Matchers(copy.matchers()) == Matchers(request.matchers());
    }
  }
  if (same) return absl::OkStatus();
  return absl::AlreadyExistsError(
      absl::StrCat("--id: ", Quoted(request.request_id()),
                   " is that of a different silence, or of one that has ended: "
                   "use a new id"));
}

absl::StatusOr<Answer> Add(Context& context) {
  ASSIGN_OR_RETURN(v1::CreateSilenceRequest request, ParseSilence(context));
  Copies copies(context.aggregators);
  copies.Fetch(Scope{.length = kKept}.As<v1::ListSilencesRequest>());
  if (request.request_id().empty()) {
    request.set_request_id(ChooseId(context, request, copies));
  }
  const std::string id = request.request_id();
  for (Copies::Holder& holder : copies.holders()) {
    std::erase_if(holder.silences,
                  [&](const auto& each) { return each.first != id; });
  }
  if (context.arguments.Has("id"))
    RETURN_IF_ERROR(CheckReuse(context, copies.holders(), request));
  const v1::SilenceReport before = copies.Report();
  const bool existed = !before.silences().empty();
  if (existed) TakeTimes(before.silences(0).silence(), request);

  v1::CreateSilenceResponse first;
  for (Copies::Holder& holder : copies.holders()) {
    if (!holder.status.ok()) continue;
    if (!holder.silences.empty()) TakeTimes(holder.silences[id], request);
    v1::CreateSilenceResponse response;
    holder.status = holder.connection.Call(request, response);
    if (!holder.status.ok()) continue;
    holder.silences[id] = response.silence();
    // The first one's clock decides when it ends on all.
    TakeTimes(response.silence(), request);
    if (!first.has_silence()) first = response;
  }
  RETURN_IF_ERROR(AnySucceeded(copies.holders()));

  v1::SilenceReport report = copies.Report();
  *report.mutable_incident_ids() = first.incident_ids();
  Answer answer = Show(report, context.now);
  answer.Say(
      first.incident_ids().empty()
          ? "It meets no incident that is open now. To meet one that has "
            "spread, it must match all of its hosts or tenants."
          : absl::StrCat("It meets ",
                         Count(first.incident_ids_size(), "open incident"),
                         ": ", Names(first.incident_ids()).text));
  if (existed) {
    answer.caveats.push_back(
        {absl::StrCat("This silence was set before, and still ends at ",
                      FormatUtc(FromProto(first.silence().end_time())), ".")});
  }
  ReportFailures(
      copies.holders(), "Not set on",
      "That aggregator may still page. Repeat this command once it is "
      "back: that makes no second silence.",
      answer);
  return answer;
}

absl::StatusOr<Answer> List(Context& context) {
  Copies copies(context.aggregators);
  copies.Fetch(context.scope.As<v1::ListSilencesRequest>());
  RETURN_IF_ERROR(AnySucceeded(copies.holders()));
  const v1::SilenceReport report = copies.Report();
  Answer answer = Show(report, context.now);
  if (report.silences().empty()) {
    answer.Say(report.errors().empty()
                   ? "No silences."
                   : "No silences, as far as could be seen.");
  }
  ReportFailures(copies.holders(), "Not known for", "", answer);
  const bool differ = std::ranges::any_of(
      report.silences(),
      [](const auto& entry) { return !entry.missing_from().empty(); });
  answer.verdict = differ                     ? ExitCode::kFound
                   : !report.errors().empty() ? ExitCode::kUnknown
                                              : ExitCode::kOk;
  return answer;
}

absl::StatusOr<Answer> Expire(Context& context) {
  v1::ExpireSilenceRequest request;
  request.set_id(context.arguments.operands()[0]);
  Copies copies(context.aggregators);
  for (Copies::Holder& holder : copies.holders()) {
    v1::ExpireSilenceResponse response;
    holder.status = holder.connection.Call(request, response);
    if (holder.status.ok()) holder.silences[request.id()] = response.silence();
    // It may never have been set there.
    if (absl::IsNotFound(holder.status)) holder.status = absl::OkStatus();
  }
  RETURN_IF_ERROR(AnySucceeded(copies.holders()));
  const v1::SilenceReport report = copies.Report();
  if (report.silences().empty() && report.errors().empty()) {
    return absl::NotFoundError(absl::StrCat("there is no silence ",
                                            Quoted(request.id()),
                                            ": see rdmascope silence list"));
  }
  Answer answer = Show(report, context.now);
  ReportFailures(
      copies.holders(), "Not ended on",
      "That aggregator may still keep it. Repeat this command once it "
      "is back.",
      answer);
  return answer;
}

}  // namespace

Command SilenceAddCommand() {
  return {
      {"silence add",
       "MATCHER...",
       "Keeps matching incidents from paging, on every aggregator.",
       "A matcher is NAME=VALUE or NAME=~PATTERN, where NAME is host, kind, "
       "severity, scope, tenant, source_tenant, job or label:KEY. It must meet "
       "every value that an incident has: cover several hosts with one pattern "
       "or a label. Exits with 7 if an aggregator was missed, and is safe to "
       "repeat.",
       {{"for", "LENGTH", "How long it lasts. Required"},
        {"comment", "TEXT", "Why. Required", 'm'},
        {"start", "WHEN", "In this long, or at this time. Default: now"},
        {"author", "NAME", "Default: your user name"},
        {"id", "ID", "A name for it. Default: a made-up one"}},
       {"silence add host=node7 --for 2h --comment 'new cable'",
        "silence add label:rack=r1 --start 8h --for 1h -m "
        "'switch upgrade'",
        "silence add 'host=~node(7|8)' --for 1d -m repair --id repair-78"}},
      Add,
      /*judges=*/true};
}

Command SilenceListCommand() {
  return {{"silence list",
           "",
           "The silences, and any aggregator that lacks one.",
           "",
           WindowFlags("24h") +
               Flags{RepeatFlags()[0],
                     {"exit_code", "",
                      "Exit with 3 if an aggregator lacks one, else with 4 if "
                      "one is down"}},
           {"silence list", "silence list --since 30d"}},
          List};
}

Command SilenceExpireCommand() {
  return {{"silence expire",
           "ID",
           "Ends a silence now, on every aggregator.",
           "Exits with 7 if an aggregator was missed, and is safe to repeat.",
           {},
           {"silence expire repair-78"}},
          Expire,
          /*judges=*/true};
}

}  // namespace rdmascope::cli
