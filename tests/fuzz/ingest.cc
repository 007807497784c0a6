// The input is an agent's request. What passes is stored, sent again, asked
// about, and in time sealed.

#include "absl/strings/str_cat.h"
#include "aggregator/diagnosis/findings.h"
#include "aggregator/ingest/report_parser.h"
#include "aggregator/query/queries.h"
#include "aggregator/query/trace_summary.h"
#include "tests/fuzz/target.h"
#include "tests/fuzz/ticks.h"

namespace rdmascope::fuzz {
namespace {

constexpr double kNow = 600;

// To open a store takes far longer than the rest, so many inputs share one,
// each as a host of its own.
class SharedStore {
 public:
  static SharedStore& Get() {
    static SharedStore shared;
    return shared;
  }

  std::string NextHost() {
    if (hosts_ == 100) {
      fleet_->SetNow(7200);
      fleet_->Maintain();
      fleet_->Ask(ListResourceUsage, Between(0, kNow));
      fleet_.emplace();
      hosts_ = 0;
    }
    fleet_->SetNow(kNow);
    return absl::StrCat("host", ++hosts_);
  }

  TestFleet& fleet() { return *fleet_; }

 private:
  std::optional<TestFleet> fleet_{std::in_place};
  int hosts_ = 0;
};

// Whether a batch was stored.
bool Deliver(const v1::ReportRequest& request, TestFleet& fleet) {
  const auto schema = fleet.store().Prepare(request.schema());
  if (!schema.ok()) return false;
  const UnixMs sent = request.sent_unix_ms();
  Delivery delivery{.schema = *schema,
                    .batches = request.batches(),
                    .losses = request.losses(),
                    .backlog = request.backlog(),
                    .sent_ms = sent > 0 && sent <= kMaxUnixMs ? sent : 0,
                    .arrival_ms = MsAt(kNow)};
  Require(fleet.store().Commit({&delivery, 1}, fleet.now()).ok(),
          "no request stops the store");
  return delivery.status.ok() && !delivery.outcome.stored().empty();
}

std::string Traffic(const std::string& filter, TestFleet& fleet) {
  std::string points;
  const auto answer = fleet.Try(
      QueryRange, filter + " signal: 'cnp_sent' function: 'increase'");
  if (!answer.ok()) return points;
  for (const v1::Series& series : answer->series()) {
    for (const v1::Point& point : series.points())
      points += point.SerializeAsString();
  }
  return points;
}

}  // namespace

std::vector<std::string> Seeds() {
  TestHost host("a");
  v1::ReportRequest request;
  for (uint64_t t = 570; t <= 600; t += 10) {
    const TestTick tick = VariedTick(host, t);
    *request.mutable_schema() = tick.schema;
    *request.add_batches() = tick.batch;
  }
  request.set_sent_unix_ms(MsAt(kNow));
  const std::string live = request.SerializeAsString();
  request.MergeFrom(ParseProto<v1::ReportRequest>(
      absl::StrCat("backlog: true losses { cause: CAUSE_SPOOL_FULL batches { "
                   "run_id: 9 first: 1 last: 5 } first_unix_ms: ",
                   MsAt(100), " last_unix_ms: ", MsAt(140), " }")));
  return {live, request.SerializeAsString()};
}

bool Try(absl::string_view input) {
  auto request = ParseReport(std::string(input));
  if (!request.ok()) return false;
  const std::string host = SharedStore::Get().NextHost();
  request->mutable_schema()->mutable_host()->set_id(host);
  TestFleet& fleet = SharedStore::Get().fleet();
  if (!Deliver(*request, fleet)) return false;

  const std::string filter = absl::StrCat("filter { hosts: '", host, "' }");
  const std::string once = Traffic(filter, fleet);
  Deliver(*request, fleet);
  Require(Traffic(filter, fleet) == once, "sending again has no second effect");
  fleet.Ask(ListHosts, filter);
  fleet.Ask(ListResourceUsage, filter);
  fleet.Ask(FindLeaks, filter);
  fleet.Ask(FindCnpStorms, filter);
  fleet.Ask(GetTraceSummary, filter);
  return true;
}

}  // namespace rdmascope::fuzz
