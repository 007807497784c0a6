// A port goes down under the real agent, and the real aggregator tells Debian's
// Alertmanager, a webhook and grpcurl. All are on loopback.

#include <filesystem>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "rdmascope/v1/alert.pb.h"
#include "tests/support/assertions.h"
#include "tests/support/environment.h"
#include "tests/support/running_aggregator.h"
#include "tests/support/webhooks.h"

namespace rdmascope {
namespace {

using testing::Contains;
using testing::ElementsAre;
using testing::HasSubstr;

constexpr char kQuickRules[] = R"(
evaluation: {interval: 200ms, delay: 200ms, settle: 0s}
detectors:
  port_down: {hold: 1s, clear: 1s}
)";
constexpr char kTenant[] = "{{ .x }} \"<b>&";

// It passes what fires and resolves on to `notified`.
class Alertmanager {
 public:
  explicit Alertmanager(const TestReceiver& notified)
      : process_({"prometheus-alertmanager", "--cluster.listen-address=",
                  "--web.listen-address=127.0.0.1:0",
                  "--storage.path=" + dir_.Path("data"),
                  "--config.file=" + dir_.Write("am.yaml", R"(
route: {receiver: test, group_by: [kind], group_wait: 0s, group_interval: 1s}
receivers:
  - name: test
    webhook_configs: [{url: ')" + notified.url() + "'}]")}) {
    const std::string marker = "\"Listening on\" address=127.0.0.1:";
    Eventually([&] {
      return absl::StrContains(process_.err(), marker) || !process_.Running();
    });
    const std::string log = process_.err();
    if (!absl::StrContains(log, marker)) throw std::runtime_error(log);
    port_ = std::stoi(log.substr(log.find(marker) + marker.size()));
  }

  std::string url() const { return absl::StrCat("http://127.0.0.1:", port_); }

  std::vector<google::protobuf::Struct> Firing(const std::string& kind) const {
    const auto list = ParseJson<google::protobuf::ListValue>(
        HttpGet(port_, "/api/v2/alerts"));
    std::vector<google::protobuf::Struct> alerts;
    for (const google::protobuf::Value& alert : list.values()) {
      if (TextsOf(alert.struct_value(), "labels")["kind"] == kind) {
        alerts.push_back(alert.struct_value());
      }
    }
    return alerts;
  }

 private:
  TempDir dir_;
  Subprocess process_;
  int port_ = 0;
};

class AlertsTest : public testing::Test {
 protected:
  void SetUp() override { REQUIRE_OR_SKIP(IsOnPath("grpcurl"), "grpcurl"); }

  std::string WriteConfig(const std::string& hooks) {
    return "--config=" +
           dir_.Write("config.yaml", absl::StrCat("hooks:\n", hooks,
                                                  "\ncell: east", kQuickRules));
  }

  std::string Webhook(const std::string& more = "") {
    return absl::StrCat("- {name: w, type: webhook, secret: s3cret, url: '",
                        receiver_.url(), "', ", more, "}");
  }

  void Start(const std::vector<std::string>& flags) {
    aggregator_.emplace(flags);
    Set("rate", "100 Gb/sec (2X HDR)");
    Set("link_layer", "Ethernet");
    Set("counters/port_xmit_data", "5000");
    SetPortUp(true);
    agent_.emplace(std::vector<std::string>{
        ProgramPath("rdmascope-agent"),
        "--aggregator=" + aggregator_->address(), "--host=node1",
        "--interval=100ms", "--sources=sysfs",
        "--sysfs_root=" + dir_.Path("sys"),
        absl::StrCat("--tenant=", kTenant)});
    // A port that was never seen up is no fault.
    ASSERT_TRUE(Eventually([&] {
      const auto host = aggregator_->GetHost("host: 'node1'");
      return host.ok() && !host->counters().empty();
    }));
    AwaitJudged();
  }

  void Set(const std::string& file, const std::string& value) {
    const std::filesystem::path path =
        dir_.Path("sys/class/infiniband/" + device_ + "/ports/1/" + file);
    std::filesystem::create_directories(path.parent_path());
    std::filesystem::rename(dir_.Write("next", value + "\n"), path);
  }

  void SetPortUp(bool up) {
    Set("state", up ? "4: ACTIVE" : "1: DOWN");
    Set("phys_state", up ? "5: LinkUp" : "2: Polling");
  }

  std::vector<std::string> Grpcurl(const std::string& method,
                                   const std::string& json) {
    return {"grpcurl",
            "-plaintext",
            "-d",
            json,
            aggregator_->address(),
            "rdmascope.v1.FleetService/" + method};
  }

  template <typename Response>
  Response Call(const std::string& method, const std::string& json = "{}") {
    Subprocess grpcurl(Grpcurl(method, json));
    if (grpcurl.Wait() != 0) throw std::runtime_error(grpcurl.err());
    return ParseJson<Response>(grpcurl.out());
  }

  v1::GetStatusResponse Status() {
    return Call<v1::GetStatusResponse>("GetStatus");
  }

  // Until the detectors have judged all up to now.
  void AwaitJudged() {
    const time_t now = time(nullptr);
    ASSERT_TRUE(
        Eventually([&] { return Status().judged_time().seconds() > now; }));
  }

  void AwaitPending(uint64_t count) {
    ASSERT_TRUE(Eventually([&] {
      return Status().hooks().at(0).pending() == count;
    })) << Status().DebugString();
  }

  void AwaitOpen(int count) {
    ASSERT_TRUE(Eventually([&] {
      return Call<v1::ListIncidentsResponse>(
                 "ListIncidents",
                 R"({"state": "open", "kinds": ["port_down"]})")
                 .incidents_size() == count;
    }));
  }

  std::vector<v1::NotificationEvent> Events() {
    std::vector<v1::NotificationEvent> events;
    for (const Post& post : receiver_.posts()) {
      EXPECT_TRUE(IsSignedWith("s3cret", post));
      events.push_back(ParseJson<v1::Notification>(post.body).event());
    }
    return events;
  }

  void Reload(const std::string& hooks, const std::string& logged) {
    WriteConfig(hooks);
    kill(aggregator_->process().pid(), SIGHUP);
    ASSERT_TRUE(Eventually([&] {
      return absl::StrContains(aggregator_->process().err(), logged);
    })) << aggregator_->process().err();
  }

  std::string device_ = "nic0";
  TempDir dir_;
  TestReceiver receiver_;
  std::optional<RunningAggregator> aggregator_;
  std::optional<Subprocess> agent_;
};

TEST_F(AlertsTest, EveryAlertmanagerSeesAnAlertFireAndResolve) {
  REQUIRE_OR_SKIP(IsOnPath("prometheus-alertmanager"), "Alertmanager");
  const Alertmanager first(receiver_);
  const Alertmanager second(receiver_);
  Start({WriteConfig("- {name: alive, type: alertmanager, heartbeat: 1m, "
                     "incidents: no, url: '" +
                     first.url() + "'}"),
         absl::StrCat("--alertmanager=", first.url(), ",", second.url())});
  const auto notified = [&](const std::string& status) {
    return std::ranges::count_if(receiver_.posts(), [&](const Post& post) {
      const auto group = ParseJson<google::protobuf::Struct>(post.body);
      return TextsOf(group, "groupLabels")["kind"] == "port_down" &&
             group.fields().at("status").string_value() == status;
    });
  };

  SetPortUp(false);
  ASSERT_TRUE(Eventually([&] { return notified("firing") == 2; }));
  for (const Alertmanager* instance : {&first, &second}) {
    const auto alerts = instance->Firing("port_down");
    ASSERT_EQ(alerts.size(), 1);
    EXPECT_THAT(TextsOf(alerts[0], "labels"),
                ElementsAre(testing::Pair("alertname", "RdmaPortDown"),
                            testing::Pair("cell", "east"),
                            testing::Pair("kind", "port_down"),
                            testing::Pair("scope", HasSubstr("node1"))));
    EXPECT_EQ(TextsOf(alerts[0], "annotations")["hosts"], "node1");
    EXPECT_EQ(TextsOf(alerts[0], "annotations")["tenants"], kTenant);
  }

  SetPortUp(true);
  ASSERT_TRUE(Eventually([&] { return notified("resolved") == 2; }));
  EXPECT_EQ(first.Firing("port_down").size(), 0);
  EXPECT_TRUE(
      Eventually([&] { return first.Firing("heartbeat").size() == 1; }));
  EXPECT_EQ(Call<v1::SendTestAlertResponse>("SendTestAlert").results_size(), 3);
  EXPECT_EQ(second.Firing("test").size(), 1);
}

TEST_F(AlertsTest, AWebhookThatIsDownAcrossACrashStillGetsItsAlertOnce) {
  receiver_.Stop();
  Start({WriteConfig(Webhook())});
  Subprocess watcher(Grpcurl("WatchIncidents", "{}"));
  SetPortUp(false);
  AwaitPending(1);
  ASSERT_TRUE(
      Eventually([&] { return absl::StrContains(watcher.out(), "OPEN"); }));

  aggregator_->process().Stop(SIGKILL);
  aggregator_->Start();
  receiver_.Start();
  AwaitPending(0);
  AwaitJudged();
  ASSERT_EQ(aggregator_->process().Stop(), 0);
  aggregator_->Start();
  AwaitJudged();
  EXPECT_THAT(Events(), ElementsAre(v1::NOTIFICATION_EVENT_OPENED));

  SetPortUp(true);
  ASSERT_TRUE(Eventually([&] { return receiver_.posts().size() == 2; }));
  EXPECT_THAT(Events(), ElementsAre(v1::NOTIFICATION_EVENT_OPENED,
                                    v1::NOTIFICATION_EVENT_CLEARED));
  const std::string id =
      ParseJson<v1::Notification>(receiver_.posts()[0].body).incident().id();
  EXPECT_EQ(
      Call<v1::GetIncidentResponse>("GetIncident", "{\"id\": \"" + id + "\"}")
          .incident()
          .state(),
      v1::INCIDENT_STATE_CLEARED);

  // A watcher that was away since before the crash hears of the clearing.
  watcher.Wait();
  const std::string seen = watcher.out();
  const size_t token = seen.rfind("\"resume_token\"");
  Subprocess resumed(Grpcurl("WatchIncidents", "{" + seen.substr(token)));
  ASSERT_TRUE(Eventually([&] {
    return absl::StrContains(resumed.out(), "INCIDENT_STATE_CLEARED");
  })) << resumed.err();

  // Neither it, frozen, nor a receiver that hangs keeps the aggregator up.
  kill(resumed.pid(), SIGSTOP);
  Reload(Webhook("timeout: 5m"), "reloaded");
  receiver_.Answer([](const Post&) { return TestReceiver::kHang; });
  Subprocess test(Grpcurl("SendTestAlert", "{}"));
  SetPortUp(false);
  ASSERT_TRUE(Eventually([&] { return receiver_.posts().size() == 4; }));
  kill(aggregator_->process().pid(), SIGTERM);
  ASSERT_TRUE(Eventually([&] { return !aggregator_->process().Running(); }));
  EXPECT_EQ(aggregator_->process().Wait(), 0);
}

TEST_F(AlertsTest, NamesThatAreNotTextReachAlertsAndLogsEscaped) {
  const std::string odd = "\xff\"'\x1b[2J\nforged";
  const std::string clean = R"(\xff"'\x1b[2J\x0aforged)";
  device_ = "nic" + odd;
  Start({WriteConfig(Webhook())});
  Call<v1::CreateSilenceResponse>("CreateSilence", R"({
      "matchers": [{"name": "host", "value": "other"}], "duration": "60s",
      "comment": "\u001b[2J\nforged", "author": "\nforged"})");
  SetPortUp(false);
  ASSERT_TRUE(Eventually([&] {
    return !receiver_.posts().empty() &&
           absl::StrContains(aggregator_->process().err(), " opened: ");
  }));
  const auto sent = ParseJson<v1::Notification>(receiver_.posts()[0].body);
  EXPECT_THAT(sent.incident().tenants(), ElementsAre(kTenant));
  EXPECT_THAT(sent.incident().summary(), HasSubstr("nic" + clean));
  EXPECT_THAT(aggregator_->process().err(), HasSubstr("nic" + clean));

  std::filesystem::remove_all(dir_.Path("sys/class/infiniband/" + device_));
  AwaitJudged();
  for (const char* raw : {"\xff", "\x1b", "\nforged"}) {
    EXPECT_THAT(agent_->err() + aggregator_->process().err(),
                testing::Not(HasSubstr(raw)));
  }
}

TEST_F(AlertsTest, ABadReloadKeepsTheOldRulesAndAGoodOneTheQueue) {
  receiver_.Stop();
  Start({WriteConfig(Webhook())});
  const std::string mistake =
      R"(config.yaml:2: unknown kind "port_dwn" (did you mean "port_down"?))";
  Reload(Webhook("route: {kinds: port_dwn}"), mistake);
  EXPECT_THAT(Status().warnings(), Contains(HasSubstr(mistake)));

  Call<v1::CreateSilenceResponse>("CreateSilence", R"({
      "matchers": [{"name": "host", "value": "node1"}], "duration": "3600s",
      "comment": "c", "author": "a", "request_id": "s"})");
  SetPortUp(false);
  AwaitOpen(1);
  AwaitJudged();
  EXPECT_EQ(Status().hooks().at(0).pending(), 0);
  Call<v1::ExpireSilenceResponse>("ExpireSilence", R"({"id": "s"})");
  AwaitPending(1);

  Reload(absl::StrReplaceAll(Webhook(), {{"', ", "/moved', "}}), "reloaded");
  EXPECT_THAT(Status().warnings(), testing::IsEmpty());
  receiver_.Start();
  AwaitPending(0);
  ASSERT_THAT(Events(), ElementsAre(v1::NOTIFICATION_EVENT_OPENED));
  EXPECT_EQ(receiver_.posts()[0].path, "/moved");
}

TEST_F(AlertsTest, TheConfigIsCheckedAndTestedWithNoDataFolder) {
  const auto run = [](const std::string& config, const std::string& flag) {
    Subprocess program({ProgramPath("rdmascope-aggregator"), config, flag});
    const int code = program.Wait();
    return absl::StrCat(code, " ", program.out(), program.err());
  };
  EXPECT_THAT(run("--config=" + SourcePath("deploy/aggregator.example.yaml"),
                  "--check_config"),
              testing::StartsWith("0 "));
  const std::string typo = "--config=" + dir_.Write("typo.yaml", "\nhoks: []");
  for (const std::string& flag :
       {std::string("--check_config"), "--data_dir=" + dir_.Path("data")}) {
    EXPECT_THAT(run(typo, flag),
                testing::ContainsRegex("^2 .*typo.yaml:2: .*mean \"hooks\""));
  }

  EXPECT_THAT(run("--config=" + dir_.Write("cut.yaml", ""), "--check_config"),
              testing::ContainsRegex("^2 .*cut.yaml:1: the file is empty"));

  EXPECT_EQ(run(WriteConfig(Webhook()), "--test_alert"), "0 w: accepted\n");
  EXPECT_THAT(Events(), ElementsAre(v1::NOTIFICATION_EVENT_TEST));
  receiver_.Answer([](const Post&) { return 401; });
  EXPECT_THAT(run(WriteConfig(Webhook()), "--test_alert"),
              testing::StartsWith("1 w: HTTP 401\n"));
}

}  // namespace
}  // namespace rdmascope
