// Real aggregators with simulated hosts, and the real stores that they write
// to. Their `delay` says how far they may send, so no check waits on a clock.

#include <algorithm>
#include <csignal>
#include <filesystem>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "agent/sim/demo.h"
#include "agent/sim/fleet.h"
#include "common/proto_time.h"
#include "re2/re2.h"
#include "tests/agent/sim_readings.h"
#include "tests/export/real_store.h"
#include "tests/export/shipped_queries.h"
#include "tests/support/assertions.h"
#include "tests/support/environment.h"
#include "tests/support/http.h"
#include "tests/support/http_url.h"

namespace rdmascope::sim {
namespace {

using testing::HasSubstr;
using testing::IsEmpty;
using testing::Not;

constexpr absl::Duration kPlenty = absl::Minutes(3);
// Also the hosts' interval, so that each reading is a sample.
constexpr int kStepSeconds = 10;
// Before the end of history, in which every series must be whole.
constexpr int kCheckedSeconds = 35 * 60;

absl::Time LastStep() {
  return absl::FromUnixSeconds(absl::ToUnixSeconds(absl::Now()) / kStepSeconds *
                               kStepSeconds);
}

// An aggregator, and hosts of its own with a leak and a storm.
class Cell {
 public:
  Cell(std::string name, uint64_t seed, absl::Time end, const RealStore& store)
      : name_(std::move(name)),
        url_(store.write_url()),
        plan_(Must(PlanDemo({.hosts = 12,
                             .seed = seed,
                             .history = absl::Minutes(45),
                             .now = end}))),
        aggregator_({"--config=" + dir_.Write("config.yaml", "{}")}) {
    for (HostPlan& host : plan_.hosts) host.name += "-" + name_;
    fleet_ = Must(Fleet::Create(plan_, aggregator_.address()));
    Feed();
  }

  const std::string& name() const { return name_; }
  const Plan& plan() const { return plan_; }
  RunningAggregator& aggregator() { return aggregator_; }

  // The hosts report up to now.
  void Feed() {
    const absl::Time now = absl::Now();
    while (fleet_->next_time() <= now) ASSERT_OK(fleet_->Advance(now, kPlenty));
    ASSERT_OK(fleet_->Flush(kPlenty));
  }

  // From the start of history, until this long ago.
  void SendUntil(const std::string& delay) {
    dir_.Write("config.yaml",
               absl::StrCat("{cell: ", name_, ", remote_write: [{name: far, ",
                            "url: '", url_, "', step: ", kStepSeconds,
                            "s, backfill: 50m, delay: ", delay, "}]}"));
    ASSERT_EQ(kill(aggregator_.process().pid(), SIGHUP), 0);
  }

  std::string Metrics() {
    const std::string url = HttpUrlOf(aggregator_);
    return HttpGet(std::stoi(url.substr(url.rfind(':') + 1)), "/metrics");
  }

  // -1 if /metrics does not have it.
  double Meter(const std::string& name) {
    double value = -1;
    RE2::PartialMatch(
        Metrics(), "\nrdmascope_remote_write_" + name + R"(\S* (\d+))", &value);
    return value;
  }

  absl::Time sent_time() {
    return absl::UnixEpoch() + absl::Seconds(Meter("sent_timestamp_seconds"));
  }

  std::string Status() {
    Subprocess cli({ProgramPath("rdmascope"), "status",
                    "--aggregator=" + aggregator_.address()});
    cli.Wait();
    return cli.out() + cli.err();
  }

 private:
  const std::string name_;
  const std::string url_;
  Plan plan_;
  TempDir dir_;
  RunningAggregator aggregator_;
  std::unique_ptr<Fleet> fleet_;
};

// Values by the text of some labels, with spaces between.
using Table = std::map<std::string, double>;

void ExpectNear(const Table& actual, const Table& expected, double share) {
  ASSERT_THAT(expected, Not(IsEmpty()));
  EXPECT_EQ(actual.size(), expected.size()) << testing::PrintToString(actual);
  for (const auto& [name, value] : expected) {
    ASSERT_TRUE(actual.contains(name)) << name;
    EXPECT_NEAR(actual.at(name), value, share * value) << name;
  }
}

class Cells : public testing::Test {
 protected:
  void Start(const char* program, const std::map<std::string, int>& seeds) {
    store_ = std::make_unique<RealStore>(program);
    for (const auto& [name, seed] : seeds) {
      cells_.push_back(std::make_unique<Cell>(name, seed, end_, *store_));
    }
  }

  // Keeps the hosts reporting meanwhile.
  bool InEveryCell(const std::function<bool(Cell&)>& condition) {
    return Eventually([&] {
      absl::SleepFor(absl::Milliseconds(200));
      for (const auto& cell : cells_) cell->Feed();
      return std::ranges::all_of(
          cells_, [&](const auto& cell) { return condition(*cell); });
    });
  }

  Table Ask(const std::string& query, const std::vector<std::string>& labels,
            absl::Time time) {
    Table table;
    for (PromSeries& series : store_->Query(query, time)) {
      std::string name;
      for (const std::string& label : labels) {
        absl::StrAppend(&name, name.empty() ? "" : " ", series.labels[label]);
      }
      table[name] += series.value();
    }
    return table;
  }

  // Each series of a device has a sample at each step, and the values are those
  // that the hosts read.
  void ExpectNothingMissing(const Cell& cell) {
    const std::string range = absl::StrCat("[", kCheckedSeconds, "s]");
    const absl::Time time = end_ + absl::Seconds(1);
    const std::vector<PromSeries> all =
        store_->Query(absl::StrCat("{cell='", cell.name(),
                                   "',host!='',kind='',tenant=''}", range),
                      time);
    EXPECT_GT(all.size(), 500);
    std::map<std::string, const PromSeries*> bytes;
    for (const PromSeries& series : all) {
      ASSERT_EQ(series.points.size(), kCheckedSeconds / kStepSeconds)
          << testing::PrintToString(series.labels);
      if (series.labels.at("__name__") != "rdma_tx_bytes_total") continue;
      bytes[series.labels.at("host") + " " + series.labels.at("device")] =
          &series;
    }
    int compared = 0;
    for (size_t host = 0; host < cell.plan().hosts.size(); ++host) {
      // mlx5 has another counter.
      const auto read = Readings(cell.plan(), {host, 0}, "tx_bytes", end_);
      if (read.empty()) continue;
      ++compared;
      for (const auto& [ms, value] :
           bytes.at(cell.plan().Name({host, 0}))->points) {
        const auto truth = static_cast<double>(
            read.at(absl::FromUnixMillis(ms)) - read.begin()->second);
        // VictoriaMetrics keeps some 12 digits.
        ASSERT_NEAR(value, truth, truth * 1e-10) << host << " at " << ms;
      }
    }
    EXPECT_EQ(compared, 8);
  }

  void ExpectTheInjectedFaults() {
    Table leaks;
    Table sources;
    Table victims;
    for (const auto& cell : cells_) {
      const Plan& plan = cell->plan();
      for (const Fault& fault : plan.faults) {
        if (fault.kind == "leak") {
          leaks[plan.jobs[fault.job].tenant] +=
              fault.strength * static_cast<double>(fault.sources.size());
          continue;
        }
        // It may be younger than the query's five minutes.
        const double rate =
            fault.strength *
            std::min(1.0,
                     absl::FDivDuration(end_ - plan.TimeAt(fault.period.from),
                                        absl::Minutes(5)));
        sources[cell->name() + " " + plan.Name(fault.sources[0])] = rate;
        for (const DeviceRef& sender : fault.victims) {
          victims[cell->name() + " " + plan.Name(sender)] =
              rate / static_cast<double>(fault.victims.size());
        }
      }
    }
    const auto rules = RulesIn("fleet.rules.yml");
    const std::vector<std::string> port = {"cell", "host", "device"};
    ExpectNear(Ask(rules.at("tenant:rdma_ah_leak:per_hour"), {"tenant"}, end_),
               leaks, 0.1);
    ExpectNear(Ask(rules.at("port:rdma_cnp_storm_sources:rate5m"), port, end_),
               sources, 0.1);
    ExpectNear(Ask(rules.at("port:rdma_cnp_storm_victims:rate5m"), port, end_),
               victims, 0.1);
  }

  void ExpectEveryShippedQueryToFindSomething() {
    absl::Time time;
    // Incidents open by the clock, and so after the end of history.
    ASSERT_TRUE(InEveryCell([&](Cell& cell) {
      if (&cell == cells_.front().get()) time = cell.sent_time();
      return cell.sent_time() >= time &&
             Ask("rdma_finding_active{kind='cnp_storm',role='source'}",
                 {"cell"}, time)
                 .contains(cell.name());
    }));
    std::vector<std::string> queries = DashboardQueries();
    ASSERT_GT(queries.size(), 15);
    for (const auto& [name, query] : RulesIn("fleet.rules.yml")) {
      queries.push_back(query);
    }
    for (const std::string& query : queries) {
      EXPECT_THAT(store_->Query(query, time), Not(IsEmpty())) << query;
    }
  }

  const absl::Time end_ = LastStep();
  std::unique_ptr<RealStore> store_;
  std::vector<std::unique_ptr<Cell>> cells_;
};

TEST_F(Cells, TwoWriteToOneVictoriaMetricsThroughItsOutage) {
  REQUIRE_OR_SKIP(IsOnPath(RealStore::kVictoriaMetrics), "victoria-metrics");
  Start(RealStore::kVictoriaMetrics, {{"east", 1}, {"west", 2}});
  for (const auto& cell : cells_) cell->SendUntil("20m");
  ASSERT_TRUE(InEveryCell([&](Cell& cell) {
    return cell.sent_time() >= end_ - absl::Minutes(20);
  }));

  store_->Stop();
  for (const auto& cell : cells_) cell->SendUntil("1s");
  const auto failing = [](Cell& cell) { return cell.Meter("failing") == 1; };
  ASSERT_TRUE(InEveryCell(failing));
  Cell& east = *cells_.front();
  EXPECT_LT(east.sent_time(), end_);
  EXPECT_THAT(east.Status(),
              HasSubstr("remote write to " + store_->write_url() + " fails: "));
  east.aggregator().process().Stop(SIGKILL);
  east.aggregator().Start();
  ASSERT_TRUE(InEveryCell(failing));

  store_->Start();
  ASSERT_TRUE(
      InEveryCell([&](Cell& cell) { return cell.sent_time() >= end_; }));
  EXPECT_THAT(east.Status(), testing::AllOf(HasSubstr(store_->write_url()),
                                            Not(HasSubstr("fails"))));
  ExpectEveryShippedQueryToFindSomething();
  ExpectTheInjectedFaults();
  for (const auto& cell : cells_) {
    ExpectNothingMissing(*cell);
    EXPECT_EQ(cell->Meter(R"(samples_total\S*"on_time",outcome="refused")"), 0);
  }
}

TEST_F(Cells, PrometheusGivesTheRatesOfQueryRange) {
  REQUIRE_OR_SKIP(IsOnPath(RealStore::kPrometheus), "prometheus");
  Start(RealStore::kPrometheus, {{"east", 3}});
  Cell& cell = *cells_.front();
  cell.SendUntil("1s");
  ASSERT_TRUE(InEveryCell([&](Cell& one) { return one.sent_time() >= end_; }));

  for (const char* signal : {"tx_bytes", "cnp_sent", "retransmits"}) {
    SCOPED_TRACE(signal);
    const v1::QueryRangeResponse answer = Must(cell.aggregator().QueryRange(
        absl::StrCat("signal: '", signal, "' group_by: 'host' end_time {",
                     ToProto(end_).ShortDebugString(),
                     "} window {seconds: 2100} step {seconds: 300}")));
    std::map<absl::Time, Table> ours;
    for (const auto& series : answer.series()) {
      for (const v1::Point& point : series.points()) {
        ours[FromProto(point.time())][series.group().at("host")] =
            point.value();
      }
    }
    ASSERT_EQ(ours.size(), 7);
    for (const auto& [time, rates] : ours) {
      // Prometheus 3 leaves out a sample at the very start of a range.
      ExpectNear(Ask(absl::StrCat("rate(rdma_", signal, "_total[300001ms])"),
                     {"host"}, time),
                 rates, 1e-6);
    }
  }
  ExpectEveryShippedQueryToFindSomething();
  ExpectTheInjectedFaults();

  const std::string metrics = cell.Metrics();
  EXPECT_EQ(PromtoolComplaints(metrics), "");
  EXPECT_THAT(metrics, HasSubstr("rdma_incident_open{cell=\"east\","));
  for (const auto& [alert, query] : RulesIn("aggregator.rules.yml")) {
    std::string metric;
    if (!RE2::PartialMatch(query, R"((rdmascope_\w+))", &metric)) continue;
    EXPECT_THAT(metrics, HasSubstr("# HELP " + metric + " ")) << alert;
  }
}

TEST(ShippedQueries, TheManualHasThoseOfTheRulesWhichPromtoolTakes) {
  REQUIRE_OR_SKIP(IsOnPath("promtool"), "promtool");
  const auto rules = RulesIn("fleet.rules.yml");
  EXPECT_THAT(
      DocumentedQueries(),
      testing::ElementsAre(rules.at("tenant:rdma_ah_leak:per_hour"),
                           rules.at("port:rdma_cnp_storm_sources:rate5m")));
  Subprocess promtool({"promtool", "check", "rules",
                       SourcePath("deploy/prometheus/fleet.rules.yml"),
                       SourcePath("deploy/prometheus/aggregator.rules.yml")});
  EXPECT_EQ(promtool.Wait(), 0) << promtool.err();
}

TEST(ShippedQueries, ReplicasThatDisagreeCountOnce) {
  REQUIRE_OR_SKIP(IsOnPath("promtool"), "promtool");
  Subprocess promtool({"promtool", "test", "rules",
                       SourcePath("tests/export/replicas_test.yml")});
  EXPECT_EQ(promtool.Wait(), 0) << promtool.out() << promtool.err();
}

TEST(RemoteWrite, HasNoDatabaseUntilItIsConfiguredAndThenIsAlwaysBackedUp) {
  const TempDir dir;
  const TestReceiver receiver;
  const auto backs_up = [&](const std::string& name, const std::string& url) {
    const RunningAggregator aggregator({"--data_dir=" + dir.Path("data"),
                                        "--backup_dir=" + dir.path(),
                                        "--remote_write=" + url});
    Subprocess cli({ProgramPath("rdmascope"), "backup", name,
                    "--aggregator=" + aggregator.address()});
    EXPECT_EQ(cli.Wait(), 0) << cli.err();
    return std::filesystem::exists(dir.Path(name + "/export/CURRENT"));
  };
  EXPECT_FALSE(backs_up("never", ""));
  EXPECT_FALSE(std::filesystem::exists(dir.Path("data/export")));
  EXPECT_TRUE(backs_up("now", receiver.url()));
  EXPECT_TRUE(backs_up("once", ""));
}

}  // namespace
}  // namespace rdmascope::sim
