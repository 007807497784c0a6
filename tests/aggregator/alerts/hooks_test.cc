// The hooks' config, and their delivery to receivers on loopback.

#include <sys/resource.h>

#include <csignal>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "aggregator/alerts/test_alert.h"
#include "aggregator/incidents/incident.h"
#include "aggregator/server/config.h"
#include "google/protobuf/struct.pb.h"
#include "tests/aggregator/alerts/hooks_fixture.h"

namespace rdmascope {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Not;

constexpr char kHostile[] =
    "a\"b\\\n\x01{{ .Labels }}<script>&%s$(x)\xE2\x80\xA8";

TEST_F(HooksTest, EachHookHearsOnceOfWhatItsRouteTakes) {
  Configure(Webhook("usual", receiver_) +
            Webhook("pager", receiver_, "route: {min_severity: critical}") +
            Webhook("storms", receiver_, "route: {kinds: cnp_storm}") +
            Webhook("rest", receiver_,
                    "route: {except_kinds: [port_down], min_severity: info}") +
            Webhook("vision", receiver_, "route: {tenants: [vision]}") +
            Webhook("none", receiver_, "incidents: no"));
  Record(
      {Opened("a"), Opened("b", "severity: SEVERITY_INFO kind: 'cnp_storm'")});
  Record({Opened("a", "summary: 'an update'")});
  Record({Opened("a", "tenants: 'vision'")});
  Record({Opened("a", kCritical), Cleared(Opened("long-over", kCritical))});
  for (const char* hook : {"usual", "pager", "rest", "vision"}) Accepted(hook);
  Restart();
  Record({Cleared(Opened("a", kCritical))});
  Record({});

  const Texts all = {"OPENED a", "ESCALATED a", "CLEARED a"};
  EXPECT_EQ(Accepted("usual"), all);
  EXPECT_EQ(Accepted("vision"), all);
  EXPECT_THAT(Accepted("pager"), ElementsAre("OPENED a", "CLEARED a"));
  EXPECT_THAT(Accepted("rest"), ElementsAre("OPENED b"));
  EXPECT_THAT(Accepted("storms"), IsEmpty());
  EXPECT_THAT(Accepted("none"), IsEmpty());
}

TEST_F(HooksTest, WhatWasRecordedJustBeforeACrashIsStillSent) {
  Configure(Webhook("w", receiver_));
  Record({Opened("old", "scope: 'same'")});
  Accepted("w");
  ASSERT_OK(
      log_->Record({Opened("new", "scope: 'same'"), Cleared(Opened("old"))}));
  Restart();
  EXPECT_THAT(Accepted("w"),
              ElementsAre("OPENED old", "CLEARED old", "OPENED new"));
}

TEST_F(HooksTest, ACauseThatJoinsLateGetsPastRoutesAndSilences) {
  const auto storm = [](const char* role, const char* severity) {
    return Opened(
        "a",
        absl::StrCat(
            "kind: 'cnp_storm' findings {kind: 'port_down' role: FINDING_ROLE_",
            role, " severity: SEVERITY_", severity,
            "} findings {kind: 'cnp_storm' "
            "role: FINDING_ROLE_SOURCE severity: SEVERITY_WARNING}"));
  };
  Configure(Webhook("links", receiver_, "route: {kinds: port_down}") +
            Webhook("rest", receiver_, "route: {except_kinds: cnp_storm}"));
  Record({storm("VICTIM", "WARNING")});
  SilenceForAMinute("matchers {name: 'kind' value: 'cnp_storm'}");
  Record({storm("SOURCE", "INFO")});
  EXPECT_THAT(Accepted("links"), IsEmpty());
  EXPECT_THAT(Accepted("rest"), IsEmpty());
  Record({storm("SOURCE", "WARNING")});
  EXPECT_THAT(Accepted("links"), ElementsAre("OPENED a"));
  EXPECT_THAT(Accepted("rest"), ElementsAre("OPENED a"));
}

TEST_F(HooksTest, AnIncidentKeepsTheCellThatItWasToldUnder) {
  Configure(Webhook("w", receiver_));
  Record({Opened("a")});
  Accepted("w");
  cell_ = "west";
  Restart();
  Record({Opened("a", kCritical)});
  Record({Cleared(Opened("a")), Opened("b")});
  ASSERT_EQ(Accepted("w").size(), 4);
  Texts cells;
  Texts keys;
  for (const Post& post : receiver_.posts()) {
    const auto sent = ParseJson<v1::Notification>(post.body);
    cells.push_back(sent.cell());
    keys.push_back(sent.dedup_key());
  }
  EXPECT_THAT(cells, ElementsAre("east", "east", "east", "west"));
  EXPECT_EQ(keys[2], keys[0]);
}

TEST_F(HooksTest, AFullDiskRepeatsNoPageAndBlocksNone) {
  healthy_ = false;
  receiver_.Answer([](const Post&) { return 503; });
  Configure(Webhook("w", receiver_, "heartbeat: 1s"));
  Record({Opened("a"), Opened("b")});
  ASSERT_OK(notifier_->RemovalFailure());
  {
    rlimit usual{};
    ASSERT_EQ(getrlimit(RLIMIT_FSIZE, &usual), 0);
    const auto handler = std::signal(SIGXFSZ, SIG_IGN);
    const absl::Cleanup restore = [&] {
      setrlimit(RLIMIT_FSIZE, &usual);
      std::signal(SIGXFSZ, handler);
    };
    const rlimit full{0, usual.rlim_max};
    ASSERT_EQ(setrlimit(RLIMIT_FSIZE, &full), 0);
    receiver_.Answer([](const Post&) { return 200; });
    ASSERT_TRUE(Eventually([&] { return !notifier_->RemovalFailure().ok(); }));
  }
  const auto accepted = [&](const char* event) {
    return std::ranges::count_if(receiver_.posts(), [&](const Post& post) {
      return post.answer == 200 && post.body.find(event) != std::string::npos;
    });
  };
  // Each heartbeat ends a round.
  healthy_ = true;
  ASSERT_TRUE(Eventually([&] { return accepted("EVENT_HEARTBEAT") >= 2; }));
  EXPECT_EQ(accepted("EVENT_OPENED"), 2);
}

TEST_F(HooksTest, AConfigThatSaysNothingIsRefused) {
  for (const char* text : {"", " \n\n", "# hooks:\n", "---\n"}) {
    EXPECT_THAT(Config::Load({.path = dir_.Write("f.yaml", text)}).status(),
                IsError(kInvalid, "the file is empty"));
  }
  ASSERT_OK(Config::Load({.path = dir_.Write("f.yaml", "{}")}).status());
  ASSERT_OK(Config::Load({.path = SourcePath("deploy/aggregator.example.yaml")})
                .status());
}

TEST_F(HooksTest, ManyNamesAreCutOnlyAfterRoutesAndSilences) {
  Configure(Webhook("w", receiver_, "route: {tenants: n29}"));
  SilenceForAMinute("matchers {name: 'job' value: 'n1?.' regex: true}");
  v1::Incident wide = Opened("a", "findings {}");
  for (int i = 0; i < 30; ++i) {
    for (auto* names :
         {wide.mutable_tenants(), wide.mutable_source_tenants(),
          wide.mutable_jobs(), wide.mutable_findings(0)->mutable_jobs()}) {
      names->Add(absl::StrCat("n", i));
    }
  }
  Record({wide});
  ASSERT_THAT(Accepted("w"), ElementsAre("OPENED a"));
  const v1::Incident sent =
      ParseJson<v1::Notification>(receiver_.posts()[0].body).incident();
  EXPECT_EQ(sent.tenants_size(), 20);
  EXPECT_EQ(sent.source_tenants_size(), 20);
  EXPECT_EQ(sent.jobs_size(), 20);
  EXPECT_EQ(sent.findings(0).jobs_size(), 20);
}

TEST_F(HooksTest, AWebhookIsSignedAndKeepsNamesAsText) {
  dir_.Write("secret", "\xEF\xBB\xBFs3cret\r\n");
  dir_.Write("url", receiver_.url() + "/w\n");
  Configure("- {name: w, type: webhook, url_file: url, secret_file: secret}");
  v1::Incident incident = Opened("a");
  incident.set_scope(kHostile);
  incident.add_tenants(kHostile);
  Record({incident});
  incident.set_id("as another aggregator would name it");
  Record({incident, Opened("elsewhere")});
  ASSERT_EQ(Accepted("w").size(), 3);

  const std::vector<Post> posts = receiver_.posts();
  EXPECT_EQ(posts[0].headers.at("X-Rdmascope-Timestamp"), "1000000");
  EXPECT_TRUE(IsSignedWith("s3cret", posts[0]));
  EXPECT_FALSE(IsSignedWith("other", posts[0]));
  EXPECT_THAT(posts[0].body, Not(HasSubstr("<script>")));
  const auto sent = [&](int i) {
    return ParseJson<v1::Notification>(posts[i].body);
  };
  EXPECT_EQ(sent(0).cell(), "east");
  EXPECT_EQ(sent(0).incident().tenants(0), kHostile);
  EXPECT_EQ(sent(0).dedup_key(), sent(1).dedup_key());
  EXPECT_NE(sent(0).dedup_key(), sent(2).dedup_key());
}

TEST_F(HooksTest, DeadAndHangingReceiversLoseNothingAndDelayNoOther) {
  TestReceiver dead;
  dead.Stop();
  TestReceiver hanging;
  hanging.Answer([](const Post&) { return TestReceiver::kHang; });
  Configure(Webhook("dead", dead) + Webhook("hung", hanging, "timeout: 5m") +
            Webhook("live", receiver_));
  Record({Opened("a")});
  Record({Cleared(Opened("a"))});
  const Texts both = {"OPENED a", "CLEARED a"};
  EXPECT_EQ(Accepted("live"), both);
  ASSERT_TRUE(Eventually([&] {
    return !StatusOf("dead").error().empty() && !hanging.posts().empty();
  }));

  Restart();
  EXPECT_EQ(StatusOf("hung").pending(), 2);
  Configure(Webhook("dead", receiver_));
  EXPECT_EQ(Accepted("dead"), both);
  EXPECT_EQ(StatusOf("dead").error(), "");
  EXPECT_THAT(StatusOf("hung").error(), HasSubstr("no longer in the config"));
  Configure(Webhook("hung", receiver_));
  EXPECT_EQ(Accepted("hung"), both);
}

TEST_F(HooksTest, ARemovedHooksOutboxGoesAfterAWeek) {
  receiver_.Stop();
  Configure(Webhook("w", receiver_));
  Record({Opened("a")});
  Configure("");
  seconds_ += 7 * 86400 - 1;
  Record({});
  EXPECT_EQ(StatusOf("w").pending(), 1);
  ++seconds_;
  Record({});
  Restart();
  EXPECT_THAT(notifier_->HookStatuses(), IsEmpty());
}

TEST_F(HooksTest, OneBadNotificationBlocksNoOtherIncident) {
  receiver_.Answer([](const Post& post) {
    const auto id = ParseJson<v1::Notification>(post.body).incident().id();
    return id == "refused" ? 400 : id == "forbidden" ? 403 : 200;
  });
  Configure(Webhook("w", receiver_));
  Record({Opened("refused"), Opened("forbidden")});
  Record({Cleared(Opened("forbidden")), Opened("fine")});
  ASSERT_TRUE(Eventually([&] {
    return StatusOf("w").pending() == 2 &&
           StatusOf("w").has_last_success_time();
  }));
  EXPECT_EQ(StatusOf("w").error(), "HTTP 403");

  receiver_.Answer([](const Post&) { return 200; });
  EXPECT_THAT(Accepted("w"), ElementsAre("OPENED fine", "OPENED forbidden",
                                         "CLEARED forbidden"));
  Restart();
  EXPECT_THAT(notifier_->Warnings(),
              ElementsAre(HasSubstr("incident \"refused\": HTTP 400")));
  seconds_ += 86401;
  EXPECT_THAT(notifier_->Warnings(), IsEmpty());
}

TEST_F(HooksTest, AlertmanagerIsToldAgainWithTheSameLabels) {
  Configure(absl::StrCat("- {name: am, type: alertmanager, resend: 1s, url: ['",
                         receiver_.url(), "/one/', '", receiver_.url(),
                         "/two/api/v2/alerts'], labels: {team: net}}"));
  // The alerts that an instance has had with this endsAt.
  const auto alerts = [&](const std::string& instance, const std::string& end) {
    std::vector<google::protobuf::Struct> found;
    for (const Post& post : receiver_.posts()) {
      const auto list = ParseJson<google::protobuf::ListValue>(post.body);
      for (const google::protobuf::Value& alert : list.values()) {
        if (post.path == "/" + instance + "/api/v2/alerts" &&
            alert.struct_value().fields().at("endsAt").string_value() == end) {
          found.push_back(alert.struct_value());
        }
      }
    }
    return found;
  };
  v1::Incident incident = Opened("a");
  incident.add_hosts(kHostile);
  Record({incident});
  ++seconds_;
  ASSERT_TRUE(Eventually(
      [&] { return !alerts("one", "1970-01-12T13:46:45.000Z").empty(); }));
  Record({Cleared(incident, seconds_ + 30)});

  for (const char* instance : {"one", "two"}) {
    const std::string past = "1970-01-12T13:46:41.000Z";
    ASSERT_TRUE(Eventually([&] { return alerts(instance, past).size() >= 2; }));
    const google::protobuf::Struct alert = alerts(instance, past).back();
    EXPECT_EQ(TextsOf(alert, "labels"),
              (std::map<std::string, std::string>{{"alertname", "RdmaPortDown"},
                                                  {"cell", "east"},
                                                  {"kind", "port_down"},
                                                  {"scope", "host/a"},
                                                  {"team", "net"}}));
    EXPECT_EQ(TextsOf(alert, "annotations").at("hosts"), kHostile);
    EXPECT_EQ(TextsOf(alert, "annotations").at("severity"), "warning");
  }
}

TEST_F(HooksTest, TheHeartbeatStopsWhileTheDetectorsHaveStalled) {
  healthy_ = false;
  Configure(Webhook("w", receiver_, "heartbeat: 1s"));
  for (const char* id : {"a", "b"}) {
    Record({Opened(id)});
    Accepted("w");
  }
  EXPECT_THAT(Accepted("w"), ElementsAre("OPENED a", "OPENED b"));
  healthy_ = true;
  ASSERT_TRUE(Eventually([&] { return Accepted("w").size() >= 4; }));
  EXPECT_EQ(Accepted("w")[3], "HEARTBEAT heartbeat-1000000000");
}

TEST_F(HooksTest, ATestAlertSaysWhatEachReceiverAnswered) {
  TestReceiver dead;
  dead.Stop();
  const std::string url =
      absl::StrReplaceAll(dead.url(), {{"//", "//user:hunter2@"}});
  const auto destinations = Must(Parse(
      absl::StrCat("hooks:\n", Webhook("live", receiver_, "incidents: no"),
                   "- {name: dead, type: webhook, secret: hunter2, url: '", url,
                   "/hunter2?token=hunter2'}"),
      url));
  const auto send = [&](const std::string& request) {
    return SendTestAlert(
        destinations, ParseProto<v1::SendTestAlertRequest>(request), now(), {});
  };
  const v1::SendTestAlertResponse response = Must(send(""));
  ASSERT_EQ(response.results_size(), 3);
  EXPECT_EQ(response.results(0).name(), "alertmanager at " + dead.url());
  EXPECT_TRUE(response.results(1).accepted());
  EXPECT_FALSE(response.results(2).accepted());
  EXPECT_THAT(response.results(2).error(), HasSubstr("connect"));
  EXPECT_THAT(response.DebugString(), Not(HasSubstr("hunter2")));
  EXPECT_THAT(Accepted("live"), ElementsAre("TEST test-1000000000"));
  EXPECT_EQ(Must(send("hooks: 'live'")).results_size(), 1);
  EXPECT_THAT(send("hooks: 'lives'").status(),
              IsError(kInvalid, "did you mean \"live\""));
}

TEST_F(HooksTest, AMistakeNamesItsLineAndNoSecret) {
  const std::string good = R"(hooks:
  - name: w
    type: webhook
    url: http://user:hunter2@127.0.0.1:1/
    secret: hunter2
    route:
      kinds: [cnp_storm]
      min_severity: critical
  - name: am
    type: alertmanager
    url: [http://127.0.0.1:2, http://127.0.0.1:3]
    labels: {team: net}
)";
  ASSERT_EQ(Must(Parse(good)).size(), 3);
  const std::string mistakes[][3] = {
      {"cnp_storm", "cnp_strom",
       R"(:7: unknown kind "cnp_strom" (did you mean "cnp_storm"?))"},
      {"[cnp_storm]", "[]", ":7: kinds is empty"},
      {"critical", "Critical", R"(:8: unknown min_severity "Critical" (did)"},
      {"type: w", "typ: w", R"(:3: unknown key "typ" (did you mean "type"?))"},
      {"webhook", "webhok", R"(:3: unknown type "webhok" (did)"},
      {"secret: hunter2", "resend: 1m", ":5: unknown key \"resend\""},
      {"secret: hunter2", "timeout: 1s", ":2: this hook needs either secret"},
      {"secret: hunter2", "secret: ''", ":5: secret is empty"},
      {"secret: hunter2", "secret_file: absent", "absent: No such file"},
      {"http://user", "user", ":4: url: not a URL"},
      {"http://user", "ftp://user", ":4: url: not a URL"},
      {"url: http://user", "# ", ":2: this hook needs either url or url_file"},
      {"1:1/", "1:1/,http://user:hunter2@127.0.0.1:4/", ":4: url: several"},
      {":3]", ":3/user:hunter2@b]", ":11: an Alertmanager's URL cannot have"},
      {"name: am", "name: w", ":9: another hook is named \"w\""},
      {":3]", ":2/]", ":11: \"am at http://127.0.0.1:2\" is given twice"},
      {"team", "a.b", ":12: Alertmanager refuses the label"},
      {"team", "scope", ":12: the label \"scope\" is set by rdmascope"}};
  for (const auto& [from, to, message] : mistakes) {
    const auto status = Parse(absl::StrReplaceAll(good, {{from, to}})).status();
    EXPECT_THAT(status, IsError(kInvalid, message));
    EXPECT_THAT(status.ToString(), Not(HasSubstr("hunter2")));
  }
  EXPECT_THAT(Parse("", "http://127.0.0.1:2,127.0.0.1:3").status(),
              IsError(kInvalid, "--alertmanager: not a URL"));
  EXPECT_EQ(
      Parse("", "http://127.0.0.1:2,http://127.0.0.1:2").status().message(),
      "--alertmanager: \"alertmanager at http://127.0.0.1:2\" is given "
      "twice");
}

}  // namespace
}  // namespace rdmascope
