// The real command line, against real aggregators on free loopback ports.

#include <set>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "absl/time/clock.h"
#include "rdmascope/v1/cli.pb.h"
#include "tests/aggregator/cli/command_line.h"
#include "tests/support/assertions.h"
#include "tests/support/environment.h"
#include "tests/support/running_aggregator.h"
#include "tests/support/test_ca.h"
#include "tests/support/webhooks.h"

namespace rdmascope {
namespace {

using testing::AllOf;
using testing::ContainsRegex;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::Not;
using testing::StartsWith;

std::vector<std::string> Lines(const std::string& text) {
  return absl::StrSplit(text, '\n', absl::SkipEmpty());
}

// Each example of the manual ends in "# exit N" unless it exits with 0.
void RunTheManual(const std::string& address, const v1::Incident& storm) {
  int examples = 0;
  for (absl::string_view line : Lines(FileContent(SourcePath("docs/cli.md")))) {
    absl::ConsumePrefix(&line, "$ ");
    if (!absl::ConsumePrefix(&line, "rdmascope ")) continue;
    SCOPED_TRACE(line);
    ++examples;
    ASSERT_FALSE(absl::StrContains(line, "--aggregator") ||
                 absl::StrContains(line, " -a "));
    const std::string words =
        absl::StrReplaceAll(line, {{"20260301-120041-5d0c6a1f", storm.id()}});
    if (absl::StrContains(line, "--watch") ||
        absl::StrContains(line, "--follow")) {
      Subprocess endless(Shell(address, "exec rdmascope " + words));
      EXPECT_TRUE(Prints(endless, storm.id())) << endless.err();
      continue;
    }
    const size_t exit = words.find("# exit ");
    const Outcome outcome = Ask(address, words);
    EXPECT_EQ(outcome.code,
              exit == std::string::npos ? 0 : words[exit + 7] - '0')
        << outcome.all();
    EXPECT_THAT(outcome.out, Not(ContainsRegex("^(No[ b]|$)")));
  }
  EXPECT_GE(examples, 20);
}

void ExpectEveryFormatToBeLabelled(const std::string& address,
                                   const v1::Incident& storm) {
  const std::string host = storm.findings(0).host();
  for (const std::string& words : std::vector<std::string>{
           "status", "incidents", "incidents " + storm.id(), "diagnose",
           "storms", "leaks", "hosts", "host " + host, "check " + host,
           "top tx_bytes", "query ah", "resources", "trace"}) {
    SCOPED_TRACE(words);
    EXPECT_THAT(Ask(address, words).out, HasSubstr("[simulated]"));
    EXPECT_THAT(Ask(address, words + " -o json").out, HasSubstr("simulated"));
    const Outcome csv = Ask(address, words + " -o csv");
    EXPECT_THAT(csv.out + csv.err, HasSubstr("simulated"));
    EXPECT_GE(Lines(csv.out).size(), 2);
  }
}

void ExpectValuesToSayWhatTheyAre(const std::string& at) {
  // The EFA hosts are traced, and only half of the others.
  for (const std::string words : {"top ah -n 50", "query ah"}) {
    EXPECT_THAT(Ask(at, words).out,
                AllOf(ContainsRegex(" ~[0-9]"), HasSubstr("is estimated"),
                      Not(ContainsRegex("sim-efa[^\n]*~"))));
    EXPECT_THAT(Ask(at, words + " -o csv").out, HasSubstr(",objects,true,"));
    EXPECT_THAT(Ask(at, words + " --driver efa").out, Not(HasSubstr("~")));
  }
  EXPECT_THAT(Ask(at, "top link_rate").out,
              AllOf(HasSubstr("bits/s"), HasSubstr(" Gb/s")));
  EXPECT_THAT(Ask(at, "top port_state").out, HasSubstr(" active "));
  EXPECT_THAT(
      Ask(at, "status -o csv").out,
      ContainsRegex(
          "open_incidents,hosts_silent,coverage_complete\n.*,[1-9],0,true\n"));
  EXPECT_THAT(Lines(Ask(at, "diagnose --tenant nobody -o csv").out),
              ElementsAre(StartsWith("verdict,"), StartsWith("unknown,")));
}

TEST(CliTest, FindsTheFaultsOfASimulatedFleet) {
  const TempDir dir;
  RunningAggregator aggregator(
      {"--config=" + dir.Write("c.yaml", kQuickRules)});
  const std::string& at = aggregator.address();
  Fleet fleet(at);
  const v1::Incident storm = Fleet::AwaitStorm(at);
  const std::string source = storm.findings(0).host();
  EXPECT_THAT(fleet.sim().out() + fleet.sim().err(), HasSubstr(source));

  EXPECT_THAT(Lines(Ask(at, "top cnp_sent --since 2m -o csv").out).at(1),
              StartsWith(source + ","));
  EXPECT_THAT(
      Ask(at, "storms --exit_code").all(),
      AllOf(StartsWith("3 "), HasSubstr("congested receiver  " + source)));
  EXPECT_THAT(Ask(at, "check " + source).all(),
              AllOf(StartsWith("3 FAIL"), HasSubstr(storm.id())));
  EXPECT_THAT(Ask(at, "leaks --exit_code --tenant nobody").all(),
              AllOf(StartsWith("4 "), HasSubstr("Incomplete coverage")));
  EXPECT_THAT(Ask(at, "top tx_byte").all(),
              AllOf(StartsWith("2 "), HasSubstr(R"(did you mean "tx_bytes")")));
  EXPECT_THAT(Ask(at, "top cnp").err, HasSubstr("cnp_sent, cnp_received"));
  EXPECT_THAT(Ask(at, "top ah --by rack").all(),
              StartsWith("2 rdmascope: --by: "));
  EXPECT_THAT(Ask(at, "host nobody").all(),
              StartsWith("1 rdmascope: no host had"));
  RunTheManual(at, storm);
  ExpectEveryFormatToBeLabelled(at, storm);
  ExpectValuesToSayWhatTheyAre(at);

  // All of an answer comes from the one that knows the host.
  const RunningAggregator empty;
  for (const std::string command : {"host ", "check "}) {
    EXPECT_THAT(Ask(empty.address() + "," + at, command + source).out,
                HasSubstr(storm.id()));
  }

  // At 10,000 steps, a page has room for ten series.
  std::set<std::string> hosts;
  for (const std::string& line :
       Lines(Ask(at,
                 "query link_rate --by host --since 10000s --step 1s | grep -o "
                 "'^sim[^ ]*'")
                 .out)) {
    EXPECT_TRUE(hosts.insert(line).second) << line;
  }
  EXPECT_EQ(hosts.size(), 24);

  // A host that passed is unknown once it stops reporting.
  const auto healthy =
      std::ranges::find_if(hosts, [&](const std::string& host) {
        return Ask(at, "check --history 1h " + host).code == 0;
      });
  ASSERT_NE(healthy, hosts.end());
  EXPECT_THAT(Ask(at, "check --history 1h " + *healthy).out,
              HasSubstr("no_completion_cmds, keep_alive_rcvd"));
  EXPECT_THAT(Ask(at, "check " + *healthy).all(),
              AllOf(StartsWith("4 UNKNOWN"), HasSubstr("see --history")));
  fleet.sim().Stop();
  EXPECT_THAT(Ask(at, "check --history 1h " + *healthy).all(),
              StartsWith("4 UNKNOWN"));
}

TEST(CliTest, CheckFailsAFaultWhoseReadingsCameLate) {
  const RunningAggregator aggregator;
  const std::string& at = aggregator.address();
  Subprocess sim({ProgramPath("rdmascope-sim"), "--aggregator=" + at,
                  "--scenario=late_delivery"});
  ASSERT_EQ(sim.Wait(), 0) << sim.err();
  const auto diagnosis =
      AskJson<v1::DiagnoseResponse>(at, "diagnose --since 90m");
  ASSERT_THAT(diagnosis.summary(), HasSubstr("was no incident at the time"));
  const std::string host = diagnosis.incidents(0).findings(0).host();
  EXPECT_THAT(Ask(at, "check --quiet 90m " + host).all(),
              AllOf(StartsWith("3 FAIL"), ContainsRegex("errors +FAIL"),
                    HasSubstr("which opened no incident")));
}

TEST(CliTest, HostileNamesNeverReachTheTerminalOrASpreadsheet) {
  RunningAggregator aggregator;
  const std::string& at = aggregator.address();
  const TempDir dir;
  dir.Write("sys/class/infiniband/nic0/ports/1/state", "4: ACTIVE\n");
  const std::string reversed = "\xe2\x80\x8f";
  Subprocess agent({ProgramPath("rdmascope-agent"), "--aggregator=" + at,
                    "--host==evil" + reversed, "--interval=100ms",
                    "--sources=sysfs", "--sysfs_root=" + dir.Path("sys"),
                    "--state_dir=" + dir.Path("state")});
  ASSERT_TRUE(Eventually([&] {
    return absl::StrContains(Ask(at, "hosts").out, "evil");
  })) << agent.err();
  EXPECT_THAT(Ask(at, "hosts").out, HasSubstr("=evil\\u200f "));
  EXPECT_THAT(Lines(Ask(at, "hosts -o csv").out).at(1),
              StartsWith("'=evil\\u200f,"));
  EXPECT_THAT(Ask(at, "hosts -o json").out, Not(HasSubstr(reversed)));
  EXPECT_EQ(AskJson<v1::ListHostsResponse>(at, "hosts").hosts(0).host().name(),
            "=evil" + reversed);
  // Its other sources are off, and it has no peers.
  EXPECT_THAT(Ask(at, "check --quiet 1s =evil" + reversed).all(),
              AllOf(StartsWith("4 UNKNOWN"), HasSubstr("is blind")));

  ASSERT_EQ(
      Ask(at, R"(silence add host=a --for 1h -m $'\e]0;title\a\e[2J')").code,
      0);
  for (const std::string format : {"table", "json", "csv"}) {
    EXPECT_THAT(Ask(at, "silence list -o " + format).all(),
                AllOf(HasSubstr("title"), Not(HasSubstr("\x1b")),
                      Not(HasSubstr("\a"))));
  }
  EXPECT_THAT(Ask(at, R"(host $'\e[2J')").err, Not(HasSubstr("\x1b")));
}

TEST(CliTest, ExplainsMistakesOfTlsAndTokens) {
  TestCa ca;
  TestCa other("Other CA");
  const TestToken reader = ca.Token("reader", "kim");
  const TestToken admin = ca.Token("admin", "root");
  const TempDir dir;
  std::vector<std::string> flags = ca.Server().Flags();
  flags.push_back("--backup_dir=" + dir.Path("backups"));
  flags.push_back(
      "--config=" +
      dir.Write("c.yaml", absl::StrCat("access: {tokens: [", reader.entry, ", ",
                                       admin.entry, "]}")));
  RunningAggregator aggregator(flags);
  const auto ask = [&](const std::string& words,
                       const std::string& token = "") {
    return Ask(aggregator.address(),
               absl::StrCat(words, " --tls_ca=", ca.ca_file(),
                            token.empty() ? "" : " --token_file=", token))
        .all();
  };

  EXPECT_THAT(ask("status", reader.file),
              AllOf(StartsWith("0 "), HasSubstr(" reader")));
  EXPECT_THAT(
      ask("signals " + absl::StrJoin(ca.Client("reader", "kim").Flags(), " ")),
      StartsWith("0 "));
  EXPECT_THAT(ask("status"),
              AllOf(StartsWith("6 "), HasSubstr("Give --token_file")));
  const std::string wrong = other.Token("admin", "eve").file;
  EXPECT_THAT(ask("hosts", wrong),
              AllOf(StartsWith("6 "), HasSubstr("Check the token")));
  EXPECT_THAT(ask("incidents --follow", wrong), StartsWith("6 "));
  EXPECT_THAT(ask("hosts", reader.secret),
              AllOf(StartsWith("2 "), Not(HasSubstr(reader.secret))));
  EXPECT_THAT(ask("silence add host=a --for 1h -m x", reader.file),
              AllOf(StartsWith("6 "), HasSubstr("admin")));
  EXPECT_THAT(Ask(aggregator.address(), "hosts").all(),
              AllOf(StartsWith("5 "), HasSubstr("give --tls_ca")));
  EXPECT_THAT(
      Ask(aggregator.address(), "hosts --tls_ca=" + other.ca_file()).all(),
      AllOf(StartsWith("5 "), HasSubstr("TLS handshake failed")));

  EXPECT_THAT(ask("backup b1", reader.file), StartsWith("6 "));
  EXPECT_THAT(ask("backup b1", admin.file),
              AllOf(StartsWith("0 "), HasSubstr(dir.Path("backups/b1"))));
  const std::string key(64, 'a');
  EXPECT_THAT(ask("enrolment forget i-7 --successor " + key, admin.file),
              StartsWith("0 "));
  EXPECT_THAT(ask("enrolment list -o csv", admin.file),
              HasSubstr(",i-7," + key));
  EXPECT_THAT(ask("enrolment list -o json", admin.file), HasSubstr(key));
  EXPECT_THAT(ask("enrolment forget i-7", admin.file),
              HasSubstr("aaaaaaaaaaaa"));
  EXPECT_THAT(ask("enrolment list", admin.file), "0 No enrolments.\n");
}

TEST(CliTest, ASilenceIsNeverOtherThanWhatWasAsked) {
  const RunningAggregator aggregator;
  const auto add = [&](const std::string& words) {
    return Ask(aggregator.address(), "silence add -m x " + words);
  };
  EXPECT_THAT(add("host=n7,n8 --for 1h").all(),
              AllOf(StartsWith("2 "), HasSubstr("'host=~n7|n8'")));
  const auto at = [](int hours) {
    return absl::FormatTime("--start %Y-%m-%dT%H:%MZ",
                            absl::Now() + absl::Hours(hours),
                            absl::UTCTimeZone());
  };
  const std::string later = at(20);
  const std::vector<std::string> times = {"--for 1h",
                                          "--for 2h",
                                          "--start 8h --for 1h",
                                          "--start 8h --for 2h",
                                          "--start 9h --for 1h",
                                          later + " --for 1h",
                                          later + " --for 2h",
                                          at(21) + " --for 1h"};
  for (size_t i = 0; i < times.size(); ++i) {
    const std::string words = absl::StrCat("host=a --id u", i, " ");
    ASSERT_EQ(add(words + times[i]).code, 0);
    for (const std::string& again : times) {
      EXPECT_EQ(add(words + again).code, again == times[i] ? 0 : 1)
          << times[i] << ", then " << again;
    }
  }
}

}  // namespace
}  // namespace rdmascope
