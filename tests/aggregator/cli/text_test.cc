// What the command line reads and prints, with no aggregator.

#include <random>
#include <sstream>

#include "absl/strings/str_split.h"
#include "aggregator/cli/commands/registry.h"
#include "aggregator/cli/output/terminal.h"
#include "aggregator/cli/usage/addresses.h"
#include "aggregator/cli/usage/help.h"
#include "tests/support/assertions.h"

namespace rdmascope::cli {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::Not;

const absl::Time kNow = absl::FromUnixSeconds(1'772'366'400);  // 03-01 12:00.

std::string Printed(const Answer& answer, Style style = {}) {
  std::ostringstream out;
  std::ostringstream err;
  EXPECT_OK(Printer(style, out, err).Print(answer));
  return out.str() + (err.str().empty() ? "" : "ERR " + err.str());
}

const Grammar& TheGrammar() {
  static const auto& grammar = *new Grammar(GrammarOf(Commands()));
  return grammar;
}

absl::StatusOr<Arguments> Parse(const std::string& line) {
  const std::vector<std::string> words =
      absl::StrSplit(line, ' ', absl::SkipEmpty());
  return Arguments::Parse(TheGrammar(), words);
}

TEST(TerminalTest, EscapesWhatCouldSteerOrDeceive) {
  EXPECT_EQ(Printable("a\x1b[2J\r\n\x7f"), R"(a\x1b[2J\x0d\x0a\x7f)");
  EXPECT_EQ(Printable("\xc2\x9b \xe2\x80\xae \xf3\xa0\x81\x81"),
            "\\u009b \\u202e \\udb40\\udc41");
  EXPECT_EQ(Printable("\xff \xe6\x97"), R"(\xff \xe6\x97)");
  EXPECT_EQ(Printable("größe 日本"), "größe 日本");
  EXPECT_EQ(Printable(std::string(5000, 'x')).size(), 5000);
  EXPECT_EQ(Width("日本e\xcc\x81"), 5);
}

TEST(TerminalTest, NoBytesComeOutAsControlCharacters) {
  std::mt19937 random(1);
  for (int i = 0; i < 2000; ++i) {
    std::string raw(random() % 12, '\0');
    for (char& byte : raw) byte = static_cast<char>(random());
    const std::string text = Printable(raw);
    EXPECT_EQ(Printable(text), text);
    for (size_t at = 0; at < text.size(); ++at) {
      const auto byte = static_cast<uint8_t>(text[at]);
      ASSERT_TRUE(byte >= 0x20 && byte != 0x7f) << text;
      ASSERT_FALSE(byte == 0xc2 && static_cast<uint8_t>(text[at + 1]) < 0xa0);
    }
  }
}

TEST(UnitsTest, AreForPeople) {
  EXPECT_EQ(FormatAmount(12.5e9, "bytes/s"), "12.5 GB/s");
  EXPECT_EQ(FormatAmount(999'700, "bytes"), "1 MB");
  EXPECT_EQ(FormatAmount(201'499, "packets/s"), "201k/s");
  EXPECT_EQ(FormatAmount(0.00123, "events/s"), "0.00123/s");
  EXPECT_EQ(FormatAmount(1204, "objects"), "1,204");
  EXPECT_EQ(FormatLinkRate(50e9), "400 Gb/s");
  EXPECT_EQ(FormatLength(absl::Seconds(3599)), "1h");
  EXPECT_EQ(FormatLength(absl::Minutes(125)), "2h05m");
  EXPECT_EQ(FormatLength(absl::Hours(76)), "3d4h");
  EXPECT_EQ(FormatRelative(kNow + absl::Minutes(5), kNow), "in 5m");
}

TEST(UnitsTest, AGapIsNotAZeroAndNeitherIsALittle) {
  const auto response = ParseProto<v1::QueryRangeResponse>(R"pb(
    step { seconds: 10 }
    coverage {
      start_time { seconds: 5 }
      end_time { seconds: 60 }
    }
    series {
      points {
        time { seconds: 10 }
        value: 0
      }
      points {
        time { seconds: 30 }
        value: 1
      }
      points {
        time { seconds: 40 }
        value: 500
      }
      points {
        time { seconds: 50 }
        value: 1000
      }
    })pb");
  EXPECT_EQ(Sparkline(ValuesOf(response.series(0), response)), "▁·▂▅█·");
}

TEST(PrinterTest, AlignsByWhatTheTerminalShowsAndWrapsProse) {
  Answer answer;
  answer.Show({{{"HOST"}, {"", "id"}, {"EMPTY"}, {"N"}, {"WHY"}},
               {{"日本", "1", "", Whole(1234), "one two three"},
                {"a\tb", "2", "", Whole(std::nullopt), ""}}});
  EXPECT_EQ(Printed(answer),
            "HOST        N  WHY\n"
            "日本    1,234  one two three\n"
            "a\\x09b      ?\n");
  EXPECT_THAT(Printed(answer, {.width = 20}),
              HasSubstr("1,234\n    one two three\n"));
}

TEST(PrinterTest, CsvIsExactAndSafeInASpreadsheet) {
  Answer answer{.csv = {{{"A", "a"}, {"PICTURE"}, {"B", "b"}},
                        {{"=cmd|'/c calc'!A0", "x", Amount(-1.5)},
                         {" +1", "x", Whole(UINT64_MAX)},
                         {"@a,\"b\"\n", "x", Amount(std::nullopt)},
                         {"-2;=3", "x", Amount(12'345'678'901.25)}}},
                .caveats = {{"Incomplete\x1b"}}};
  EXPECT_EQ(Printed(answer, {.format = Format::kCsv}),
            "a,b\n"
            "\"'=cmd|'/c calc'!A0\",-1.5\n"
            "\"' +1\",18446744073709551615\n"
            "\"'@a,\"\"b\"\"\\x0a\",\n"
            "\"'-2;'=3\",12345678901.25\n"
            "ERR Incomplete\\x1b\n");
}

TEST(PrinterTest, NoCellAfterASemicolonIsAFormula) {
  const Answer answer{.csv = {{{"A", "a"}}, {{"a;\"=1+1; =2+2;＠b;c"}}}};
  EXPECT_EQ(Printed(answer, {.format = Format::kCsv}),
            "a\n\"a;'\"\"=1+1;' =2+2;'＠b;c\"\n");
}

TEST(PrinterTest, SaysWhenItCannotWrite) {
  std::ostream broken(nullptr);
  Answer answer;
  answer.Say("x");
  EXPECT_THAT(Printer({}, broken, broken).Print(answer),
              IsError(absl::StatusCode::kInternal, "cannot write"));
}

TEST(CoverageTest, IncompleteIsSaidAndIsNeverAnAllClear) {
  Answer answer;
  const auto coverage = ParseProto<v1::Coverage>(R"pb(
    summary: "1 of 2 hosts reported."
    complete: false
    hosts_asked: 2
    hosts_simulated: 1
    silent { host: "b" })pb");
  SayNothingFound("No leaks", coverage, answer);
  AddCoverage(coverage, answer);
  EXPECT_EQ(answer.verdict, ExitCode::kUnknown);
  EXPECT_EQ(
      Printed(answer),
      "No leaks, as far as could be seen.\n\n"
      "[simulated] The data of 1 of 2 hosts is made up by rdmascope-sim.\n"
      "Incomplete coverage: 1 of 2 hosts reported.\n"
      "  silent: b\n");
}

TEST(CoverageTest, WhatAFurtherQuestionMissedIsSaidOnce) {
  Answer answer;
  AddMoreCoverage(ParseProto<v1::Coverage>("complete: true"), answer);
  EXPECT_EQ(answer.verdict, ExitCode::kOk);
  const auto coverage = ParseProto<v1::Coverage>("summary: 's' gaps: 'g'");
  AddMoreCoverage(coverage, answer);
  AddMoreCoverage(coverage, answer);
  EXPECT_EQ(answer.verdict, ExitCode::kUnknown);
  EXPECT_EQ(Printed(answer), "\nIncomplete coverage: s\n  gap: g\n");
}

// These only parse, and so reach no address.
TEST(ArgumentsTest, ABlankAggregatorIsNotTheDefault) {
  for (const std::string blank : {"", " ", " , "}) {
    EXPECT_THAT(ParseAddresses(blank).status(),
                IsError(absl::StatusCode::kInvalidArgument, "is blank"));
    const std::vector<std::string> words = {"status", "-a", blank};
    EXPECT_THAT(Arguments::Parse(TheGrammar(), words).status(),
                IsError(absl::StatusCode::kInvalidArgument, "needs a value"));
  }
  EXPECT_THAT(Must(ParseAddresses("a:1, b:2,a:1")), ElementsAre("a:1", "b:2"));
}

TEST(ArgumentsTest, FlagsGoAnywhereInEitherSpelling) {
  const Arguments arguments = Must(
      Parse("--since 2h top -o=json --host a,b tx_bytes --host=c --exit-code"));
  EXPECT_EQ(arguments.command()->name, "top");
  EXPECT_THAT(arguments.operands(), ElementsAre("tx_bytes"));
  EXPECT_EQ(arguments.Text("output"), "json");
  EXPECT_TRUE(arguments.Has("exit_code"));
  const Scope scope = Must(Scope::Parse(arguments, kNow));
  EXPECT_THAT(scope.filter.hosts(), ElementsAre("a", "b", "c"));
  EXPECT_EQ(scope.length, absl::Hours(2));
  EXPECT_EQ(scope.start, std::nullopt);
  EXPECT_THAT(Must(Parse("host --watch -- -x")).operands(), ElementsAre("-x"));
}

TEST(ArgumentsTest, TimesAreLengthsAgoOrUtc) {
  for (const char* since : {"2h", "2026-03-01T10:00", "2026-03-01T10:00:00Z",
                            "2026-03-01T12:00+02:00"}) {
    const Scope scope = Must(Scope::Parse(
        Must(Parse(absl::StrCat("leaks --until 1h --since ", since))), kNow));
    EXPECT_EQ(scope.start, kNow - absl::Hours(2)) << since;
    EXPECT_EQ(scope.end, kNow - absl::Hours(1));
  }
}

TEST(ArgumentsTest, AMistakeIsNamedWithItsLikelyMeaning) {
  const std::pair<const char*, const char*> mistakes[] = {
      {"stroms", R"(did you mean "storms")"},
      {"silence expre x", R"(did you mean "expire")"},
      {"silence", "needs one of: add, list, expire"},
      {"leaks --tennant a", R"(did you mean "--tenant")"},
      {"--agregator x:1 status", R"(did you mean "--aggregator")"},
      {"status --since 1h", "--since: status does not take it"},
      {"leaks --host --since 1h", "--host: needs a value"},
      {"leaks --host=", "--host: needs a value"},
      {"top x --lowest=no", "--lowest: takes no value"},
      {"check", "as in: rdmascope check node7"},
      {"hosts node7", R"(unexpected argument "node7")"},
      {"leaks --since 2", "neither a length"},
      {"leaks --since infinite-past", "neither a length"},
      {"leaks --since 1h --until 2h", "is not before the end"},
      {"leaks --label rack", "is not KEY=VALUE"},
      {"leaks --label rack=", "is not KEY=VALUE"},
      {"status --watch 2s", "write --watch=2s"},
      {"incidents -w 2s", "write --watch=2s"},
      {"leaks --label r=1,r=2", "only one value"},
      {"leaks --job \xff", "is not UTF-8"},
      {"leaks --port 0", "is not a port's number"}};
  for (const auto& [line, message] : mistakes) {
    const auto arguments = Parse(line);
    EXPECT_THAT(arguments.ok() ? Scope::Parse(*arguments, kNow).status()
                               : arguments.status(),
                IsError(absl::StatusCode::kInvalidArgument, message));
  }
}

TEST(HelpTest, EveryCommandHasExamplesThatParse) {
  std::map<std::string, bool> takes_value;
  for (const Syntax& command : TheGrammar().commands) {
    SCOPED_TRACE(command.name);
    const std::string help =
        Printed(Must(Help(TheGrammar(), Must(Parse("help " + command.name)))));
    EXPECT_THAT(command.examples, Not(testing::IsEmpty()));
    for (const std::string& example : command.examples) {
      EXPECT_THAT(help, HasSubstr(example));
      // As a shell would: quotes make one word, and && ends the command.
      std::string line = example.substr(0, example.find(" &&"));
      bool quoted = false;
      for (char& c : line) {
        quoted ^= c == '\'';
        if (quoted && c == ' ') c = '_';
      }
      const Arguments arguments = Must(Parse(line));
      EXPECT_EQ(arguments.command(), &command);
      EXPECT_OK(Scope::Parse(arguments, kNow).status());
    }
    for (const Flag& flag : command.flags) {
      EXPECT_EQ(
          takes_value.emplace(flag.name, !flag.value.empty()).first->second,
          !flag.value.empty())
          << flag.name;
    }
  }
}

}  // namespace
}  // namespace rdmascope::cli
