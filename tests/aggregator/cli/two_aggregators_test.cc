// The command line and the hooks, with two aggregators of one fleet.

#include <csignal>
#include <set>

#include "absl/strings/str_join.h"
#include "tests/aggregator/cli/command_line.h"
#include "tests/support/assertions.h"
#include "tests/support/running_aggregator.h"

namespace rdmascope {
namespace {

using testing::AllOf;
using testing::ContainsRegex;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::StartsWith;

class TwoAggregatorsTest : public testing::Test {
 protected:
  // With a webhook and, as "/am", an Alertmanager.
  std::vector<std::string> Flags(const std::string& name,
                                 const TestReceiver& hooks) {
    return {
        "--config=" +
            dir_.Write(name,
                       absl::StrCat(
                           kQuickRules,
                           "hooks: [{name: w, type: webhook, secret: s, url: '",
                           hooks.url(), "'}]")),
        "--alertmanager=" + hooks.url() + "/am"};
  }

  // What makes two alerts one, of each alert so far.
  static std::set<std::string> Identities(const TestReceiver& hooks) {
    std::set<std::string> identities;
    for (const Post& post : hooks.posts()) {
      if (!absl::StartsWith(post.path, "/am")) {
        const auto sent = ParseJson<v1::Notification>(post.body);
        identities.insert(absl::StrCat("key ", sent.incident().kind(), " ",
                                       sent.dedup_key()));
        continue;
      }
      const auto alerts = ParseJson<google::protobuf::ListValue>(post.body);
      for (const auto& alert : alerts.values()) {
        identities.insert(absl::StrJoin(TextsOf(alert.struct_value(), "labels"),
                                        " ", absl::PairFormatter("=")));
      }
    }
    return identities;
  }

  // As "id state end".
  static std::vector<std::string> Silences(
      const RunningAggregator& aggregator) {
    const auto report =
        AskJson<v1::SilenceReport>(aggregator.address(), "silence list");
    std::vector<std::string> silences;
    for (const auto& entry : report.silences()) {
      const v1::Silence& silence = entry.silence();
      silences.push_back(absl::StrCat(
          silence.id(), " ", v1::SilenceState_Name(silence.state()), " ",
          silence.end_time().ShortDebugString()));
    }
    return silences;
  }

  TempDir dir_;
  TestReceiver first_hooks_;
  TestReceiver second_hooks_;
  RunningAggregator first_{Flags("first.yaml", first_hooks_)};
  RunningAggregator second_{Flags("second.yaml", second_hooks_)};
  const std::string both_ = first_.address() + "," + second_.address();
};

TEST_F(TwoAggregatorsTest, AlertsHaveOneIdentityAndEitherAggregatorMayDie) {
  const Fleet fleet(both_);
  const std::string first_id = Fleet::AwaitStorm(first_.address()).id();
  const std::string second_id = Fleet::AwaitStorm(second_.address()).id();
  EXPECT_TRUE(Eventually([&] {
    return Identities(first_hooks_).size() >= 2 &&
           Identities(first_hooks_) == Identities(second_hooks_);
  }));
  EXPECT_EQ(Identities(first_hooks_), Identities(second_hooks_));
  EXPECT_THAT(
      Identities(first_hooks_),
      AllOf(testing::Contains(StartsWith("key cnp_storm ")),
            testing::Contains(StartsWith("alertname=RdmaCnpStorm cell=east "
                                         "kind=cnp_storm scope=host/sim"))));
  // A page may come from either.
  EXPECT_EQ(Ask(both_, "incidents " + second_id).code, 0);

  Subprocess follower(Shell(both_, "exec rdmascope incidents --follow"));
  Subprocess watcher(
      Shell(first_.address(), "exec rdmascope hosts --watch=200ms -o csv"));
  ASSERT_TRUE(Prints(follower, "following " + first_.address()));
  ASSERT_TRUE(Prints(watcher, "sim-"));
  EXPECT_THAT(follower.out(), HasSubstr(first_id));
  first_.process().Stop(SIGKILL);
  EXPECT_TRUE(Prints(follower, "following " + second_.address()))
      << follower.err();
  EXPECT_TRUE(Prints(watcher, "cannot reach"));
  const Outcome storms = Ask(both_, "storms");
  EXPECT_THAT(storms.all(),
              AllOf(StartsWith("0 "), HasSubstr("congested receiver")));
  EXPECT_THAT(storms.err, HasSubstr("one is down: " + first_.address()));
  EXPECT_THAT(Ask(both_, "status --exit_code").all(),
              AllOf(StartsWith("3 "), HasSubstr(first_.address() + "  down")));

  const size_t watched = watcher.out().size();
  first_.Start();
  EXPECT_TRUE(Eventually([&] { return watcher.out().size() > watched; }));
  EXPECT_EQ(watcher.out().rfind("host,host_id"), 0) << "one header";
  EXPECT_THAT(watcher.out(), ContainsRegex(",watch_time\n[^\n]*Z\n"));

  // One that is frozen takes connections, and says nothing.
  kill(first_.process().pid(), SIGSTOP);
  EXPECT_THAT(Ask(both_, "signals --timeout 3s").all(),
              AllOf(StartsWith("0 "), HasSubstr("one is down")));
}

TEST_F(TwoAggregatorsTest, ASilenceGoesToBothAndAPartialOneIsSafeToRepeat) {
  const std::string add = "silence add host=node7 --for 2h -m 'new cable'";
  second_.process().Stop();
  EXPECT_THAT(
      Ask(both_, add).all(),
      AllOf(StartsWith("7 "), HasSubstr("Not set on " + second_.address())));
  EXPECT_EQ(Ask(both_, add).code, 7);
  EXPECT_THAT(Ask(both_, "enrolment list").all(),
              StartsWith("4 No enrolments, as far as could be seen."));
  second_.Start();
  EXPECT_THAT(Ask(both_, "silence list --exit_code").all(),
              AllOf(StartsWith("3 "), HasSubstr(second_.address())));
  EXPECT_EQ(Ask(both_, add).code, 0);
  const std::string id =
      AskJson<v1::SilenceReport>(both_, add).silences(0).silence().id();
  EXPECT_THAT(Silences(first_),
              ElementsAre(StartsWith(id + " SILENCE_STATE_ACTIVE")));
  EXPECT_EQ(Silences(first_), Silences(second_));
  EXPECT_EQ(Ask(both_, "silence list --exit_code").code, 0);
  EXPECT_THAT(Ask(both_, "silence add host=b --for 2h -m x --id " + id).all(),
              StartsWith("1 rdmascope: --id: "));
  EXPECT_THAT(
      Ask(both_, "silence add host=node7 --for 3h -m 'new cable' --id " + id)
          .all(),
      StartsWith("1 rdmascope: --id: "));

  first_.process().Stop();
  EXPECT_THAT(
      Ask(both_, "silence expire " + id).all(),
      AllOf(StartsWith("7 "), HasSubstr("Not ended on " + first_.address())));
  first_.Start();
  EXPECT_EQ(Ask(both_, "silence expire " + id).code, 0);
  for (const RunningAggregator* each : {&first_, &second_}) {
    EXPECT_THAT(Silences(*each),
                ElementsAre(StartsWith(id + " SILENCE_STATE_EXPIRED")));
  }
  EXPECT_NE(AskJson<v1::SilenceReport>(both_, add).silences(0).silence().id(),
            id);
  EXPECT_EQ(Ask(both_, "silence expire nothing").code, 1);
  EXPECT_THAT(
      Ask(both_, "silence add kind=port_dwn --for 1h -m x").all(),
      AllOf(StartsWith("2 "), HasSubstr(R"(did you mean "port_down")")));

  first_.process().Stop();
  second_.process().Stop();
  for (const std::string& words :
       std::vector<std::string>{add, "status", "incidents --follow"}) {
    const Outcome outcome = Ask(both_, words);
    EXPECT_THAT(outcome.all(),
                AllOf(StartsWith("5 "), HasSubstr(first_.address()),
                      HasSubstr(second_.address()),
                      HasSubstr("nothing listens there")));
    EXPECT_THAT(outcome.out, IsEmpty());
  }
}

}  // namespace
}  // namespace rdmascope
