// rdmascope: the command line. docs/cli.md is its manual.

#include <sys/ioctl.h>
#include <unistd.h>

#include <cstdlib>
#include <iostream>
#include <optional>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/strip.h"
#include "absl/time/clock.h"
#include "aggregator/cli/commands/registry.h"
#include "aggregator/cli/usage/addresses.h"
#include "aggregator/cli/usage/help.h"
#include "common/program.h"
#include "common/text.h"

namespace rdmascope::cli {
namespace {

constexpr absl::Duration kLeastWatch = absl::Milliseconds(100);

std::string Variable(const std::string& name) {
  const char* value = std::getenv(name.c_str());
  return value == nullptr ? "" : value;
}

// A flag, or else its variable, if either is set.
std::optional<std::string> Setting(const Arguments& arguments,
                                   const std::string& flag) {
  if (arguments.Has(flag)) return absl::StrJoin(arguments.List(flag), ",");
  const std::string name = "RDMASCOPE_" + absl::AsciiStrToUpper(flag);
  if (const char* value = std::getenv(name.c_str())) return value;
  return std::nullopt;
}

Style TerminalStyle() {
  Style style;
  winsize size{};
  if (ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) == 0) {
    style.width = size.ws_col;
    style.colour = Variable("NO_COLOR").empty() && Variable("TERM") != "dumb";
  }
  if (size_t columns = 0; absl::SimpleAtoi(Variable("COLUMNS"), &columns)) {
    style.width = columns;
  }
  return style;
}

absl::StatusOr<Style> ParseStyle(const Arguments& arguments) {
  // In the order of Format.
  constexpr absl::string_view kFormats[] = {"table", "json", "csv"};
  Style style = TerminalStyle();
  style.stream = arguments.Has("watch") || arguments.Has("follow");
  if (!arguments.Has("output")) return style;
  const std::string name = arguments.Text("output");
  const auto* found = std::ranges::find(kFormats, absl::string_view(name));
  if (found == std::end(kFormats)) {
    return BadFlag("output", UnknownChoice("format", name, kFormats));
  }
  style.format = static_cast<Format>(found - kFormats);
  return style;
}

absl::StatusOr<ConnectionOptions> ParseOptions(const Arguments& arguments) {
  const auto path = [&](const std::string& flag) {
    return arguments.Has(flag) ? arguments.Text(flag)
                               : Setting(arguments, flag).value_or("");
  };
  ConnectionOptions options{.tls = {.ca = path("tls_ca"),
                                    .cert = path("tls_cert"),
                                    .key = path("tls_key"),
                                    .insecure = arguments.Has("insecure")},
                            .token_file = path("token_file")};
  ASSIGN_OR_RETURN(options.timeout,
                   arguments.Length("timeout", absl::Minutes(2)));
  return options;
}

// An aggregator's error names fields and methods, which here are flags and
// commands.
std::string InOurWords(absl::string_view error) {
  constexpr std::pair<const char*, const char*> kFields[] = {
      {"group_by:", "--by:"},
      {"order_by:", "--sort:"},
      {"function:", "--function:"},
      {"step:", "--step:"},
      {"window:", "--since:"},
      {"start_time:", "--since:"},
      {"end_time:", "--until:"},
      {"min_duration:", "--min_duration:"},
      {"types:", "--type:"},
      {"kinds:", "--kind:"},
      {"state:", "--state:"},
      {"min_severity:", "--severity:"},
      {"duration:", "--for:"},
      {"request_id:", "--id:"},
      {"comment:", "--comment:"},
      {"author:", "--author:"},
      {"host: none had", "no host had"}};
  std::string text(error);
  for (const auto& [field, flag] : kFields) {
    if (absl::ConsumePrefix(&error, field)) text = absl::StrCat(flag, error);
  }
  return absl::StrReplaceAll(text,
                             {{"ListHosts", "\"rdmascope hosts\""},
                              {"GetHost", "\"rdmascope host --counters\""}});
}

ExitCode Fail(const absl::Status& error, Printer& printer) {
  printer.Note(InOurWords(error.message()));
  switch (error.code()) {
    case absl::StatusCode::kInvalidArgument:
      return ExitCode::kUsage;
    case absl::StatusCode::kUnavailable:
      return ExitCode::kUnreachable;
    case absl::StatusCode::kUnauthenticated:
    case absl::StatusCode::kPermissionDenied:
      return ExitCode::kRefused;
    default:
      return ExitCode::kError;
  }
}

absl::StatusOr<Answer> AskOnce(const Command& command,
                               const Arguments& arguments,
                               Aggregators& aggregators, Printer& printer) {
  const absl::Time now = absl::Now();
  ASSIGN_OR_RETURN(Scope scope, Scope::Parse(arguments, now));
  RETURN_IF_ERROR(aggregators.Connect());
  Context context{arguments, std::move(scope), now, aggregators, printer};
  return command.run(context);
}

// Rounds share one CSV header, so each row says which it is from.
void AddTimeColumn(absl::Time time, Table& csv) {
  csv.columns.push_back({"", "watch_time"});
  for (std::vector<Cell>& row : csv.rows) row.emplace_back(FormatUtc(time));
}

// Until Ctrl-C. Once it has had an answer, it outlasts any outage.
absl::Status Watch(const Command& command, const Arguments& arguments,
                   Aggregators& aggregators, std::vector<std::string>& notes,
                   Printer& printer) {
  ASSIGN_OR_RETURN(const absl::Duration pause,
                   arguments.Length("watch", absl::Seconds(5)));
  if (pause < kLeastWatch) return BadFlag("watch", "must be at least 100ms");
  if (arguments.Has("exit_code")) {
    return BadFlag("exit_code", "does not go with --watch, which never exits");
  }
  const bool table = printer.style().format == Format::kTable;
  const bool redraw =
      table && isatty(STDOUT_FILENO) && Variable("TERM") != "dumb";
  for (bool first = true;; first = false) {
    auto answer = AskOnce(command, arguments, aggregators, printer);
    if (!answer.ok() && (first || !absl::IsUnavailable(answer.status()))) {
      return answer.status();
    }
    if (table) {
      // An old answer must not stay on the screen as if it were current.
      std::cout << (redraw  ? "\x1b[H\x1b[2J"
                    : first ? ""
                            : "\n")
                << "Every " << absl::FormatDuration(pause) << ": "
                << FormatUtc(absl::Now()) << "\n\n"
                << std::flush;
    }
    if (answer.ok()) {
      AddTimeColumn(absl::Now(), answer->csv);
      RETURN_IF_ERROR(printer.Print(*answer));
    } else {
      notes.emplace_back(answer.status().message());
    }
    for (const std::string& note : std::exchange(notes, {})) printer.Note(note);
    absl::SleepFor(pause);
  }
}

absl::StatusOr<ExitCode> Run(const Command& command,
                             const Arguments& arguments) {
  ASSIGN_OR_RETURN(const Style style, ParseStyle(arguments));
  ASSIGN_OR_RETURN(auto addresses,
                   ParseAddresses(Setting(arguments, "aggregator")));
  ASSIGN_OR_RETURN(ConnectionOptions options, ParseOptions(arguments));
  Printer printer(style, std::cout, std::cerr);
  // They follow the answer, where the eye ends up.
  std::vector<std::string> notes;
  Aggregators aggregators(
      std::move(addresses), std::move(options),
      [&](absl::string_view note) { notes.emplace_back(note); });
  if (arguments.Has("watch")) {
    return Watch(command, arguments, aggregators, notes, printer);
  }
  const auto answer = AskOnce(command, arguments, aggregators, printer);
  const absl::Status status =
      answer.ok() ? printer.Print(*answer) : answer.status();
  for (const std::string& note : notes) printer.Note(note);
  RETURN_IF_ERROR(status);
  return command.judges || arguments.Has("exit_code") ? answer->verdict
                                                      : ExitCode::kOk;
}

absl::StatusOr<ExitCode> Main(const std::vector<std::string>& words,
                              Printer& plain) {
  const std::vector<Command> commands = Commands();
  const Grammar grammar = GrammarOf(commands);
  ASSIGN_OR_RETURN(const Arguments arguments, Arguments::Parse(grammar, words));
  if (!arguments.Has("help") && !arguments.Has("version")) {
    return Run(commands[arguments.command() - grammar.commands.data()],
               arguments);
  }
  Answer answer;
  if (arguments.Has("version")) {
    answer.Say(absl::StrCat("rdmascope ", Version()));
  } else {
    ASSIGN_OR_RETURN(answer, Help(grammar, arguments));
  }
  RETURN_IF_ERROR(plain.Print(answer));
  return ExitCode::kOk;
}

}  // namespace
}  // namespace rdmascope::cli

int main(int argc, char** argv) {
  namespace cli = rdmascope::cli;
  cli::Printer plain(cli::TerminalStyle(), std::cout, std::cerr);
  const auto code = cli::Main({argv + 1, argv + argc}, plain);
  return static_cast<int>(code.ok() ? *code : cli::Fail(code.status(), plain));
}
