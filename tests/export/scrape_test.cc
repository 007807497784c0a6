// The aggregator's /metrics.

#include <algorithm>
#include <map>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "aggregator/export/scrape/rollups.h"
#include "tests/aggregator/server/served_fleet.h"
#include "tests/export/real_store.h"
#include "tests/support/environment.h"

namespace rdmascope {
namespace {

using testing::Contains;
using testing::HasSubstr;
using testing::IsSupersetOf;
using testing::Key;
using testing::Not;
using testing::StartsWith;

// By name and labels, with ' for " and without the cell's.
using Samples = std::map<std::string, double>;

class Scraping : public testing::Test {
 protected:
  void SetUp() override { REQUIRE_OR_SKIP(IsOnPath("promtool"), "promtool"); }

  // A thousand CNPs a second, up to `end`.
  void Report(const std::string& name, int end,
              const std::vector<TestOwner>& owners) {
    TestHost host(name);
    for (int t = 0; t <= end; t += 10) {
      fleet_.Send(host.Tick(t, {{{{"np_cnp_sent", 1000 * t}}}}, owners));
    }
  }

  Samples Scrape(const Call& call, const QueryLimits& limits = {}) {
    const std::string text =
        Must(fleet_.Serve(limits).Scrape(call, absl::Minutes(1)));
    EXPECT_EQ(PromtoolComplaints(text), "");
    Samples samples;
    std::vector<std::string> lines =
        absl::StrSplit(text, '\n', absl::SkipEmpty());
    for (std::string& line : lines) {
      if (line[0] == '#') continue;
      std::ranges::replace(line, '"', '\'');
      const size_t space = line.rfind(' ');
      const std::string name = absl::StrReplaceAll(
          line.substr(0, space),
          {{"{cell='default'}", ""}, {"cell='default',", ""}});
      EXPECT_TRUE(samples.emplace(name, std::stod(line.substr(space))).second)
          << "twice: " << line;
    }
    return samples;
  }

  ServedFleet fleet_;
};

TEST_F(Scraping, AnEmptyFleetHasHealthAndNoRates) {
  const Samples samples = Scrape(As(Role::kReader));
  EXPECT_THAT(samples, IsSupersetOf(Samples{
                           {"rdmascope_storing", 1},
                           {"rdmascope_ingest_batches_total", 0},
                           {"rdma_fleet_hosts{state='active'}", 0},
                           {"rdmascope_rollup_success{rollup='tenants'}", 1}}));
  EXPECT_THAT(samples, Not(Contains(Key(HasSubstr("_per_second")))));
}

TEST_F(Scraping, RollUpsSumTheFleetAndSayWhatTheyLack) {
  Report("a", 900, {{"red", {{"qp", 2}, {"ah_exact", 5}}}});
  Report("b", 900, {{"red", {{"qp", 3}, {"ah_exact", 6}}}});
  Report("gone", 100, {{"red", {{"qp", 100}, {"ah_exact", 100}}}});
  const Samples samples = Scrape(As(Role::kReader));
  EXPECT_THAT(
      samples,
      IsSupersetOf(Samples{
          {"rdmascope_ingest_batches_total", 91 + 91 + 11},
          {"rdma_fleet_hosts{state='active'}", 2},
          {"rdma_fleet_hosts{state='silent'}", 1},
          {"rdma_fleet_cnp_sent_per_second", 2000},
          {"rdmascope_rollup_complete{rollup='cnp_sent'}", 0},
          {"rdma_tenant_resources{tenant='red',type='qp'}", 5},
          {"rdma_tenant_resources{tenant='red',type='ah',method='exact'}", 11},
          {"rdmascope_rollup_complete{rollup='tenants'}", 0}}));
  // No host has these counters, which is not to say that they are 0.
  EXPECT_THAT(samples, Not(Contains(Key(StartsWith("rdma_fleet_tx_bytes")))));
  EXPECT_THAT(
      samples,
      Not(Contains(Key(HasSubstr("resources{tenant='red',type='mr'")))));
  EXPECT_EQ(
      samples.at("rdma_tenant_resources_incomplete{tenant='red',type='mr'}"),
      1);
}

TEST_F(Scraping, ATenantGetsOnlyItsOwnAndAnAgentNothing) {
  Report("a", 900, {{"red", {{"qp", 2}}}, {"blue", {{"qp", 7}}, 2}});
  Report("b", 900, {{"blue", {{"qp", 3}}}});
  const Samples own = Scrape(As(Role::kTenant, "red"));
  EXPECT_THAT(own, IsSupersetOf(Samples{
                       {"rdma_fleet_hosts{state='active'}", 1},
                       {"rdma_fleet_cnp_sent_per_second", 1000},
                       {"rdma_tenant_resources{tenant='red',type='qp'}", 2}}));
  EXPECT_THAT(own, Not(Contains(Key(HasSubstr("blue")))));
  EXPECT_THAT(own, Not(Contains(Key(HasSubstr("ingest")))));
  EXPECT_THAT(
      fleet_.Serve().Scrape(As(Role::kAgent), absl::Minutes(1)).status(),
      IsError(absl::StatusCode::kPermissionDenied, "needs the role"));
}

TEST_F(Scraping, TenantsAreBoundedAndTheirNamesAreOnlyText) {
  TestHost host("a");
  std::vector<TestOwner> owners = {{"q\"} 1 \\", {{"ah_exact", 9000}}, 1}};
  for (uint32_t i = 2; i <= kMaxRollupTenants + 1; ++i) {
    owners.push_back({absl::StrCat("t", i), {{"ah_exact", i}}, i});
  }
  fleet_.Send(host.Tick(10, {}, owners));
  const Samples samples = Scrape(As(Role::kAdmin));
  EXPECT_THAT(samples, Contains(Key(StartsWith("rdma_tenant_resources{")))
                           .Times(kMaxRollupTenants));
  EXPECT_THAT(samples, Contains(Key(HasSubstr(R"(tenant='q\'} 1 \\')"))));
  EXPECT_THAT(samples, Not(Contains(Key(HasSubstr("tenant='t2'")))));
  EXPECT_EQ(samples.at("rdmascope_rollup_truncated{rollup='tenants'}"), 1);
}

TEST_F(Scraping, HealthIsThereWhenNoQueryMayRun) {
  Report("a", 100, {{"red", {{"qp", 2}}}});
  const Samples samples = Scrape(As(Role::kAdmin), {.queries = {0, 0, 0}});
  EXPECT_EQ(samples.at("rdmascope_storing"), 1);
  EXPECT_EQ(samples.at("rdmascope_rollup_success{rollup='hosts'}"), 0);
  EXPECT_THAT(samples, Not(Contains(Key(StartsWith("rdma_")))));
}

TEST_F(Scraping, QueriesAreCountedByMethodAndOutcome) {
  const FleetApi& api = fleet_.Serve();
  v1::RankResponse response;
  for (const char* request : {"signal: 'tx_bytes'", "signal: 'x'", ""}) {
    api.Answer(As(Role::kReader), ParseProto<v1::RankRequest>(request),
               response)
        .IgnoreError();
  }
  EXPECT_THAT(Must(api.Scrape(As(Role::kReader), absl::Minutes(1))),
              HasSubstr(R"(
rdmascope_queries_total{method="Rank",code="OK"} 1
rdmascope_queries_total{method="Rank",code="INVALID_ARGUMENT"} 2
)"));
}

}  // namespace
}  // namespace rdmascope
