// Walks every RPC and HTTP route that the real aggregator lists, as each kind
// of caller. One that has no row here fails.

#include <map>
#include <set>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "absl/time/clock.h"
#include "aggregator/http/json.h"
#include "aggregator/server/fleet_api.h"
#include "re2/re2.h"
#include "tests/e2e/walk/any_client.h"
#include "tests/e2e/walk/marked_fleet.h"
#include "tests/support/assertions.h"
#include "tests/support/environment.h"
#include "tests/support/http.h"
#include "tests/support/running_aggregator.h"

namespace rdmascope {
namespace {

namespace pb = google::protobuf;
using testing::HasSubstr;
using testing::Not;
using Parameters = std::map<std::string, std::string>;

// A name that nothing has.
constexpr char kNobody[] = "wvy";

// Its audience is GetStatus's, but it takes no request.
constexpr char kMetricsRoute[] = "GET /metrics";

enum Audience { kTenants, kReaders, kAdmins };

struct Row {
  Audience audience;
  // Requests that show an admin the marker, unless `unmarked`. One of them
  // shows red its own `shows`.
  std::vector<Parameters> requests = {{}};
  const char* shows = "\"red\"";
  bool unmarked = false;
};

const std::map<std::string, Row>& FleetRows() {
  static const auto& rows = *new std::map<std::string, Row>{
      {"ListHosts", {kTenants, {{}}, "handed"}},
      {"GetHost", {kTenants, {{{"host", "shared"}}, {{"host", "handed"}}}}},
      {"ListSignals", {kTenants, {{}}, "tx_bytes", /*unmarked=*/true}},
      {"QueryRange",
       {kTenants,
        {{{"signal", "cnp_sent"}, {"group_by", "tenant&group_by=device"}},
         {{"signal", "ah"}, {"group_by", "job&group_by=host"}},
         {{"counter", "device_resources/qp"}, {"group_by", "host"}}}}},
      {"Rank",
       {kTenants,
        {{{"signal", "cnp_sent"}, {"group_by", "job&group_by=host"}},
         {{"signal", "cm_peer_failures"}, {"group_by", "instance"}}}}},
      {"MapHosts",
       {kTenants, {{{"signal", "cnp_sent"}, {"label", kMarker}}}, "handed"}},
      {"ListResourceUsage", {kTenants, {{{"group_by", "process"}}}}},
      {"FindLeaks", {kTenants}},
      {"FindCnpStorms", {kTenants, {{{"min_rate", "1000"}}}}},
      {"GetTraceSummary", {kTenants}},
      {"ListIncidents", {kTenants}},
      {"GetIncident", {kTenants, {{{"id", "REDS_ID"}}}}},
      {"WatchIncidents", {kTenants}},
      {"Diagnose", {kTenants}},
      {"GetStatus", {kTenants}},
      {"BacktestRules", {kReaders}},
      {"ListSilences",
       {kReaders,
        {{{"start_time", "2020-01-01T00:00:00Z"},
          {"end_time", "2100-01-01T00:00:00Z"}}}}},
      {"CreateSilence", {kAdmins}},
      {"ExpireSilence", {kAdmins}},
      {"SendTestAlert", {kAdmins}},
      {"CreateBackup", {kAdmins}},
      {"ListEnrolments", {kAdmins}},
      {"ForgetEnrolment", {kAdmins}},
  };
  return rows;
}

// Each with a request that none of the walk's callers may make, or with none if
// it is open to all and says nothing of the fleet.
const std::map<std::string, const char*>& OtherRows() {
  static const auto& rows = *new std::map<std::string, const char*>{
      {"rdmascope.v1.IngestService.Report",
       R"({"schema": {"run_id": 9, "host": {"id": "zqx", "name": "zqx",
                      "boot_id": "b", "interval": "10s"}}})"},
      {"rdmascope.v1.EnrolmentService.Enrol", R"({"host_id": "zqx"})"},
      {"grpc.health.v1.Health.Check", nullptr},
      {"grpc.health.v1.Health.Watch", nullptr},
      {"grpc.reflection.v1alpha.ServerReflection.ServerReflectionInfo",
       nullptr},
      {"GET /healthz", nullptr},
      {"GET /readyz", nullptr},
      {"GET /api/v1", nullptr},
      {"GET /", nullptr},
      {"GET /app.css", nullptr},
      {"GET /app.js", nullptr},
      {"GET /icon.svg", nullptr},
      {"GET /licences.txt", nullptr},
  };
  return rows;
}

// The parameters that take a text, with a map's under the key kMarker.
std::vector<std::string> TextsOf(const pb::Descriptor& type,
                                 const std::string& prefix = "") {
  std::vector<std::string> names;
  for (int i = 0; i < type.field_count(); ++i) {
    const pb::FieldDescriptor& field = *type.field(i);
    const std::string name = prefix + field.name();
    if (field.is_map()) {
      names.push_back(absl::StrCat(name, ".", kMarker));
    } else if (field.type() == pb::FieldDescriptor::TYPE_STRING) {
      names.push_back(name);
    } else if (field.message_type() != nullptr) {
      for (const auto& part : TextsOf(*field.message_type(), name + ".")) {
        names.push_back(part);
      }
    }
  }
  return names;
}

// One way to make one call of FleetService: "gRPC", or a route.
struct Door {
  const pb::MethodDescriptor* method;
  std::string way;

  int Code(absl::StatusCode code, int http_status) const {
    return way == "gRPC" ? static_cast<int>(code) : http_status;
  }
};

class AccessWalkTest : public testing::Test {
 protected:
  void SetUp() override {
    REQUIRE_OR_SKIP(IsOnPath("grpcurl"), "grpcurl");
    WriteMarkedFleet(dir_.Path("data"), end_);
    const std::string config = absl::StrCat(
        "access: {tokens: [", token_.entry, "]}\n",
        "hooks: [{name: zqx, type: webhook, secret: 0123456789abcdef, url: '",
        receiver_.url(), "'}]\n", "remote_write: [{name: zqx, url: '",
        receiver_.url(), "/zqx'}]\n",
        "rules: [{name: zqx, signal: cnp_sent, above: 1, advice: zqx},\n"
        "        {name: zqx_off, signal: qp, above: 1, network: true, enabled: "
        "false}]\n");
    std::vector<std::string> flags = server_.Flags();
    flags.push_back("--data_dir=" + dir_.Path("data"));
    flags.push_back("--config=" + dir_.Write("config.yaml", config));
    aggregator_ = std::make_unique<RunningAggregator>(flags);
    ASSERT_TRUE(RE2::PartialMatch(aggregator_->process().err(),
                                  "serving HTTP on (\\S+)", &url_));
    admin_ = Client(ca_.Client("admin", "root"));
    red_ = Client(ca_.Client("tenant", "red"));
    ASSERT_EQ(admin_
                  ->Http("POST /api/v1/CreateSilence", "", R"(
        {"request_id": "zqx", "author": "zqx", "comment": "zqx", "duration": "3600s",
         "matchers": [{"name": "tenant", "value": "zqx|red", "regex": true}]})")
                  .code,
              200);
    ASSERT_TRUE(RE2::PartialMatch(
        red_->Http("GET /api/v1/ListIncidents", "state=cleared", "").text,
        R"re("id":"([^"]+)")re", &reds_id_));
  }

  std::unique_ptr<AnyClient> Client(const TestIdentity& identity,
                                    const std::string& token = "") {
    return std::make_unique<AnyClient>(aggregator_->address(), url_, identity,
                                       token);
  }

  // By reflection and by the index of routes.
  std::vector<std::string> Listed() {
    const auto list = [&](const std::vector<std::string>& more) {
      std::vector<std::string> argv = {"grpcurl", "-cacert", ca_.ca_file(),
                                       aggregator_->address(), "list"};
      argv.insert(argv.end(), more.begin(), more.end());
      Subprocess grpcurl(argv);
      EXPECT_EQ(grpcurl.Wait(), 0) << grpcurl.err();
      return std::vector<std::string>(
          absl::StrSplit(grpcurl.out(), '\n', absl::SkipEmpty()));
    };
    std::vector<std::string> all;
    for (const std::string& service : list({})) {
      for (const std::string& method : list({service})) all.push_back(method);
    }
    const std::string index = admin_->Http("GET /api/v1", "", "").text;
    re2::StringPiece rest = index;
    for (std::string route;
         RE2::FindAndConsume(&rest, R"re("([A-Z]+ /[^"]*)")re", &route);) {
      all.push_back(route);
    }
    return all;
  }

  Heard Knock(AnyClient& client, const Door& door, Parameters parameters,
              const std::string& name = kMarker) const {
    // Just before the hosts depart.
    const absl::Time end = end_ - absl::Seconds(15);
    if (door.method->input_type()->FindFieldByName("end_time") != nullptr) {
      parameters.emplace("end_time", absl::FormatTime("%Y-%m-%dT%H:%M:%SZ", end,
                                                      absl::UTCTimeZone()));
    }
    const std::string query = absl::StrReplaceAll(
        absl::StrJoin(parameters, "&", absl::PairFormatter("=")),
        {{"REDS_ID", reds_id_}, {kMarker, name}});
    const auto request = NewMessage(*door.method->input_type());
    EXPECT_OK(ParseQueryString(query, *request));
    const std::string json = Must(ToJson(*request));
    Heard heard = door.way == "gRPC"
                      ? client.Grpc(door.method->full_name(), json)
                      : client.Http(door.way, query, json);
    // Sealed, and so random.
    RE2::GlobalReplace(&heard.text, R"("resume_token":"[^"]*")", "");
    return heard;
  }

  void ExpectRefused(AnyClient& client, const Door& door, bool known) const {
    const Heard heard = Knock(client, door, {});
    EXPECT_EQ(heard.code,
              known ? door.Code(absl::StatusCode::kPermissionDenied, 403)
                    : door.Code(absl::StatusCode::kUnauthenticated, 401))
        << heard.text;
    EXPECT_THAT(heard.text, Not(HasSubstr(kMarker)));
  }

  // A name of the other tenant's must get the answer that an unknown name does.
  void ExpectNoProbing(const Door& door, const Parameters& request) const {
    for (const std::string& field : TextsOf(*door.method->input_type())) {
      Parameters aimed = request;
      aimed[field] = absl::StrCat(field == "group_by" ? "label:" : "", kMarker);
      if (field == "counter") aimed.erase("signal");
      Heard real;
      Heard unknown;
      // The detectors may change an incident between the two.
      for (int tries = 0;
           tries == 0 || (tries < 3 && real.text != unknown.text); ++tries) {
        real = Knock(*red_, door, aimed);
        unknown = Knock(*red_, door, aimed, kNobody);
        EXPECT_THAT(unknown.text, Not(HasSubstr(kMarker))) << field;
        unknown.text = absl::StrReplaceAll(unknown.text, {{kNobody, kMarker}});
      }
      EXPECT_EQ(real.code, unknown.code) << field;
      EXPECT_EQ(real.text, unknown.text) << field;
    }
  }

  void Walk(const Door& door, const Row& row) {
    const int ok = door.Code(absl::StatusCode::kOk, 200);
    ExpectRefused(*anonymous_, door, /*known=*/false);
    ExpectRefused(*wrong_token_, door, /*known=*/false);
    ExpectRefused(*agent_, door, /*known=*/true);
    if (row.audience != kTenants) {
      ExpectRefused(*red_, door, /*known=*/true);
      ExpectRefused(*red_by_token_, door, /*known=*/true);
    }
    if (row.audience == kAdmins) {
      return ExpectRefused(*reader_, door, /*known=*/true);
    }
    std::string told_red;
    for (const Parameters& request : row.requests) {
      for (AnyClient* client : {admin_.get(), reader_.get()}) {
        const Heard whole = Knock(*client, door, request);
        EXPECT_EQ(whole.code, ok) << whole.text;
        EXPECT_NE(absl::StrContains(whole.text, kMarker), row.unmarked)
            << whole.text;
      }
      if (row.audience != kTenants) continue;
      for (AnyClient* client : {red_.get(), red_by_token_.get()}) {
        const Heard own = Knock(*client, door, request);
        EXPECT_EQ(own.code, ok) << own.text;
        EXPECT_THAT(own.text, Not(HasSubstr(kMarker)));
        told_red += own.text;
      }
    }
    if (row.audience != kTenants) return;
    EXPECT_THAT(told_red, HasSubstr(row.shows));
    ExpectNoProbing(door, row.requests.front());
  }

  void WalkMetrics() {
    const auto scrape = [](AnyClient& client) {
      return client.Http(kMetricsRoute, "", "");
    };
    EXPECT_EQ(scrape(*anonymous_).code, 401);
    EXPECT_EQ(scrape(*wrong_token_).code, 401);
    EXPECT_EQ(scrape(*agent_).code, 403);
    const char* const operators[] = {"hook=\"zqx\"",
                                     "scope=\"zqx\"",
                                     "receiver=\"zqx\"",
                                     "\nprocess_",
                                     "rdmascope_ingest_",
                                     "rdmascope_queries_",
                                     "rdmascope_store_size_bytes",
                                     "rdmascope_certificate_expiry"};
    for (AnyClient* client : {admin_.get(), reader_.get()}) {
      const std::string whole = scrape(*client).text;
      for (const char* part : operators) EXPECT_THAT(whole, HasSubstr(part));
    }
    for (AnyClient* client : {red_.get(), red_by_token_.get()}) {
      const std::string own = scrape(*client).text;
      EXPECT_THAT(own, HasSubstr("\nrdma_incident_open{"));
      EXPECT_THAT(own, Not(HasSubstr(kMarker)));
      for (const char* part : operators) EXPECT_THAT(own, Not(HasSubstr(part)));
    }
  }

  void WalkOther(const std::string& name, const char* forbidden) {
    const bool http = absl::StrContains(name, ' ');
    for (AnyClient* client : {anonymous_.get(), agent_.get(), red_.get()}) {
      const std::string json = forbidden != nullptr ? forbidden : "";
      const Heard heard =
          http ? client->Http(name, "", json) : client->Grpc(name, json);
      if (forbidden == nullptr) {
        EXPECT_THAT(heard.text, Not(HasSubstr(kMarker)));
        if (http) {
          EXPECT_EQ(heard.code, 200);
        }
        continue;
      }
      EXPECT_THAT(static_cast<absl::StatusCode>(heard.code),
                  testing::AnyOf(absl::StatusCode::kUnauthenticated,
                                 absl::StatusCode::kPermissionDenied))
          << heard.text;
    }
  }

  const absl::Time end_ =
      absl::FromUnixSeconds(absl::ToUnixSeconds(absl::Now()));
  TempDir dir_;
  TestCa ca_;
  const TestIdentity server_ = ca_.Server();
  const TestToken token_ = ca_.Token("tenant", "red");
  TestReceiver receiver_;
  std::unique_ptr<RunningAggregator> aggregator_;
  std::string url_;
  std::string reds_id_;
  std::unique_ptr<AnyClient> admin_, reader_, red_, red_by_token_, agent_,
      anonymous_, wrong_token_;
};

TEST_F(AccessWalkTest, EveryRpcAndRouteKeepsToItsAudience) {
  const TestIdentity nobody{.files = {.ca = ca_.ca_file()}};
  anonymous_ = Client(nobody);
  wrong_token_ = Client(nobody, ca_.Token("admin", "root").secret);
  red_by_token_ = Client(nobody, token_.secret);
  agent_ = Client(ca_.Client("agent", "shared"));
  reader_ = Client(ca_.Client("reader", "ann"));

  std::set<std::string> walked;
  for (const std::string& name : Listed()) {
    SCOPED_TRACE(name);
    std::string method;
    const bool of_fleet = RE2::FullMatch(
        name, R"((?:rdmascope\.v1\.FleetService\.|\w+ /api/v1/)(\w+))",
        &method);
    if (of_fleet && FleetRows().contains(method)) {
      Walk({FleetApi::Service().FindMethodByName(method),
            absl::StrContains(name, ' ') ? name : "gRPC"},
           FleetRows().at(method));
    } else if (name == kMetricsRoute) {
      WalkMetrics();
    } else if (OtherRows().contains(name)) {
      WalkOther(name, OtherRows().at(name));
    } else {
      ADD_FAILURE() << "say who may call " << name << " in a row of this test";
    }
    walked.insert(name);
  }
  for (const auto& [method, row] : FleetRows()) {
    EXPECT_TRUE(walked.contains("rdmascope.v1.FleetService." + method))
        << method;
    EXPECT_TRUE(walked.contains("POST /api/v1/" + method)) << method;
    EXPECT_TRUE(row.audience == kAdmins ||
                walked.contains("GET /api/v1/" + method))
        << method;
  }
  EXPECT_TRUE(walked.contains(kMetricsRoute));
  for (const auto& [name, row] : OtherRows()) {
    EXPECT_TRUE(walked.contains(name)) << name;
  }
}

}  // namespace
}  // namespace rdmascope
