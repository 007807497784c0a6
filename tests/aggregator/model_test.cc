// The store and its queries against a list of readings, while batches come
// late, twice or never, and the store seals, restarts and drops old blocks.

#include <algorithm>
#include <optional>
#include <random>
#include <set>
#include <tuple>
#include <utility>

#include "absl/strings/str_cat.h"
#include "aggregator/query/queries.h"
#include "tests/aggregator/test_fleet.h"

namespace rdmascope {
namespace {

constexpr int kHour = 3600;
constexpr int kTick = 60;
constexpr int kRetention = 4 * kHour;
constexpr int kMaxGap = kTick * 5 / 2 + 2;
constexpr int kLookback = 900;

// In mlx5's catalogue: 64 bits; 32 bits and wrapping; 16 and saturating.
constexpr char kWide[] = "np_cnp_sent";
constexpr char kNarrow[] = "rx_write_requests";
constexpr char kSticky[] = "symbol_error";

struct Truth {
  int time;
  int boot;
  std::string rack;
  Counters counters;
  uint64_t qps;
};

using Readings = std::map<int, Truth>;  // One host's, by time.

// The trivial model: what was stored and not yet dropped.
using Model = std::map<std::string, Readings>;

// (group, step's end) to value.
using Answer = std::map<std::pair<std::string, int>, double>;

std::optional<double> Increase(const std::string& counter, const Truth& a,
                               const Truth& b) {
  const uint64_t from = a.counters.at(counter);
  const uint64_t to = b.counters.at(counter);
  if (a.boot != b.boot || (counter == kSticky && to == 0xffff)) return {};
  if (counter == kNarrow) {
    if (b.time - a.time > kMaxGap && from != to) return {};
    return static_cast<uint32_t>(to - from);
  }
  if (to < from) return {};
  return to - from;
}

std::vector<Truth> Visible(const Readings& readings, const std::string& counter,
                           int start, int end) {
  std::vector<Truth> visible;
  for (const auto& [time, truth] : readings) {
    if (time >= start - kLookback && time <= end &&
        truth.counters.contains(counter)) {
      visible.push_back(truth);
    }
  }
  return visible;
}

struct Question {
  std::string counter;
  std::string function;  // Only "increase" is asked by rack.
  bool by_rack;
  int start, end, step;
};

void ExpectStep(const Question& q, const std::string& host,
                const std::vector<Truth>& seen, bool host_active, int from,
                int to, Answer& answer) {
  double increase = 0;
  double seconds = 0;
  for (size_t i = 0; i < seen.size(); ++i) {
    const Truth& b = seen[i];
    if (q.function == "gauge") {
      const bool fresh = to - b.time <= kMaxGap;
      if (!fresh && host_active && i + 1 == seen.size()) {
        answer.erase({host, to});  // The host goes on without this counter.
      } else if (b.time <= to && (b.time > from || fresh)) {
        answer[{host, to}] = static_cast<double>(b.counters.at(q.counter));
      }
      continue;
    }
    if (i == 0) continue;
    const Truth& a = seen[i - 1];
    const int overlap = std::min(b.time, to) - std::max(a.time, from);
    const int length = b.time - a.time;
    const std::optional<double> rise = Increase(q.counter, a, b);
    if (overlap <= 0 || !rise || (length > kMaxGap && overlap < length))
      continue;
    increase += *rise * overlap / length;
    seconds += overlap;
    if (q.function == "increase" && b.time <= to) {
      answer[{q.by_rack ? b.rack : host, to}] += *rise;
    }
  }
  if (q.function == "rate" && seconds > 0) {
    answer[{host, to}] = increase / seconds;
  }
}

Answer Expected(const Model& model, const Question& q) {
  Answer answer;
  for (const auto& [host, readings] : model) {
    const auto seen = Visible(readings, q.counter, q.start, q.end);
    const bool active =
        !Visible(readings, kWide, q.end - kMaxGap + kLookback, q.end).empty();
    for (int to = q.end; to > q.start; to -= q.step) {
      ExpectStep(q, host, seen, active, std::max(q.start, to - q.step), to,
                 answer);
    }
  }
  return answer;
}

void ExpectSame(const Answer& actual, const Answer& expected) {
  for (const auto& [where, value] : expected) {
    ASSERT_TRUE(actual.contains(where)) << where.first << " " << where.second;
    ASSERT_NEAR(actual.at(where), value, value * 1e-12)
        << where.first << " " << where.second;
  }
  ASSERT_EQ(actual.size(), expected.size());
}

class ModelTest : public testing::TestWithParam<int> {
 protected:
  struct Host {
    std::string name;
    TestHost agent{name};
    Truth truth{.rack = "r0",
                .counters = {{kWide, uint64_t{1} << 62},
                             {kNarrow, 0xfff80000},
                             {kSticky, 64000}},
                .qps = 1};
    int down_until = 0;
    int cut_off_until = 0;
  };
  struct InFlight {
    int arrival;
    TestTick tick;
    Truth truth;
  };

  int Below(int limit) { return static_cast<int>(random_() % limit); }
  bool OneIn(int odds) { return Below(odds) == 0; }

  void Evolve(Host& host, int time) {
    Truth& truth = host.truth;
    truth.time = time;
    if (OneIn(150)) {
      host.agent.Reboot(time - 1);
      ++truth.boot;
      truth.counters[kWide] = OneIn(2) ? 0 : truth.counters[kWide];
    }
    if (OneIn(60)) truth.rack = absl::StrCat("r", Below(3));
    if (OneIn(80)) host.agent.device().set_name(absl::StrCat("dev", time));
    if (OneIn(5)) truth.qps = 1 + Below(50);
    if (time / kHour % 3 == 2) return;  // An idle hour: constant chunks.
    uint64_t& wide = truth.counters[kWide];
    wide = OneIn(100) ? 1 + Below(10) : wide + random_() % (uint64_t{1} << 40);
    uint64_t& narrow = truth.counters[kNarrow];
    narrow = static_cast<uint32_t>(narrow + Below(1 << 13));
    uint64_t& sticky = truth.counters[kSticky];
    sticky = OneIn(200) ? 1 : std::min<uint64_t>(0xffff, sticky + Below(20));
  }

  void Tick(Host& host, int time) {
    Evolve(host, time);
    if (OneIn(100)) host.down_until = time + Below(1500);
    if (OneIn(80)) host.cut_off_until = time + Below(5 * kHour);
    if (time < host.down_until || OneIn(30)) return;

    Truth truth = host.truth;
    if (OneIn(40)) truth.counters.erase(kNarrow);  // It could not be read.
    Counters port = truth.counters;
    port.erase(kSticky);
    (*host.agent.host().mutable_labels())["rack"] = truth.rack;
    const TestTick tick = host.agent.Tick(
        time, {{port}, {{{kSticky, truth.counters[kSticky]}}, "counters"}},
        {{"tenant", {{"qp", truth.qps}}}});
    const bool backlog = time < host.cut_off_until && !OneIn(4);
    in_flight_.push_back(
        {backlog ? host.cut_off_until + Below(600) : time, tick, truth});
    if (OneIn(10)) in_flight_.push_back({time + Below(2 * kHour), tick, truth});
  }

  int Horizon() const { return std::max(0, now_ - kRetention) / kHour * kHour; }

  void Deliver() {
    std::shuffle(in_flight_.begin(), in_flight_.end(), random_);
    std::vector<TestTick> ticks;
    std::erase_if(in_flight_, [&](const InFlight& sent) {
      if (sent.arrival > now_) return false;
      ticks.push_back(sent.tick);
      if (sent.truth.time >= Horizon()) {
        model_[sent.tick.schema.host().id()][sent.truth.time] = sent.truth;
      }
      return true;
    });
    fleet_.Commit(ticks);
  }

  void Maintain() {
    fleet_.Maintain();
    for (auto& [name, readings] : model_) {
      readings.erase(readings.begin(), readings.lower_bound(Horizon()));
    }
  }

  void CheckEveryValue() {
    using Value = std::tuple<std::string, std::string, UnixMs, uint64_t>;
    std::multiset<Value> expected;
    for (const auto& [host, readings] : model_) {
      for (const auto& [time, truth] : readings) {
        for (const auto& [name, value] : truth.counters) {
          expected.emplace(host, name, MsAt(time), value);
        }
      }
    }
    std::multiset<Value> actual;
    const Selection all{
        .time = {0, MsAt(now_)},
        .wants_counter = [](auto, auto, auto name) { return name != "qp"; }};
    ASSERT_OK(fleet_.store().Scan(all, [&](const HostHistory& host) {
      // Not through Series, which would hide a value that is stored twice.
      for (const Chunk& chunk : host.chunks) {
        std::vector<uint64_t> times;
        std::vector<uint64_t> values;
        EXPECT_OK(chunk.unix_ms.Decode(times));
        EXPECT_OK(chunk.values.Decode(values));
        for (size_t i = 0; i < values.size(); ++i) {
          actual.emplace(host.life.host().id(), chunk.name(), times[i],
                         values[i]);
        }
      }
      return absl::OkStatus();
    }));
    ASSERT_TRUE(actual == expected) << actual.size() << " " << expected.size();
  }

  void CheckRange(const Question& q) {
    const std::string request = absl::StrCat(
        "counter: '", q.counter, "' function: '", q.function, "' group_by: '",
        q.by_rack ? "label:rack" : "host", "'", Between(q.start, q.end));
    SCOPED_TRACE(absl::StrCat(request, " step ", q.step, " at ", now_));
    Answer actual;
    std::string token;
    do {
      const auto page =
          fleet_.Ask(QueryRange,
                     absl::StrCat(request, "step { seconds: ", q.step,
                                  " } page_size: 2 page_token: '", token, "'"));
      for (const v1::Series& series : page.series()) {
        for (const v1::Point& point : series.points()) {
          actual[{series.group().begin()->second,
                  static_cast<int>(SecondsOf(point.time()))}] += point.value();
          ++points_;
        }
      }
      token = page.next_page_token();
    } while (!token.empty());
    ASSERT_NO_FATAL_FAILURE(ExpectSame(actual, Expected(model_, q)));

    actual.clear();
    const auto rank = fleet_.Ask(Rank, request);
    for (const v1::RankEntry& entry : rank.entries()) {
      actual[{entry.group().begin()->second, q.end}] = entry.value();
    }
    Question whole = q;
    whole.step = q.end - q.start;
    ExpectSame(actual, Expected(model_, whole));
  }

  void CheckResources(int end) {
    Answer expected;
    for (const auto& [host, readings] : model_) {
      const auto after = readings.upper_bound(end);
      if (after == readings.begin()) continue;
      const Truth& last = std::prev(after)->second;
      if (end - last.time > 300) continue;
      expected[{host, end}] = static_cast<double>(last.qps);
    }
    Answer actual;
    const auto usage = fleet_.Ask(ListResourceUsage,
                                  "group_by: 'host'" + Between(end - 300, end));
    for (const v1::ResourceUsage& row : usage.usage()) {
      actual[{row.group().at("host"), end}] =
          static_cast<double>(row.counts().qp());
    }
    SCOPED_TRACE(absl::StrCat("resources at ", end, ", now ", now_));
    ExpectSame(actual, expected);
  }

  void Check() {
    ASSERT_NO_FATAL_FAILURE(CheckEveryValue());
    for (int i = 0; i < 12; ++i) {
      const char* counters[] = {kWide, kNarrow, kSticky};
      const char* functions[] = {"rate", "increase", "gauge"};
      const int steps[] = {45, 60, 600, 3600, 7200, 100'000};
      Question q{counters[Below(3)], functions[Below(3)]};
      q.by_rack = q.function == "increase" && OneIn(2);
      q.end = now_ - Below(2) * Below(std::min(now_, 5 * kHour));
      q.start = q.end - 1 - Below(5 * kHour);
      q.step = steps[Below(6)];
      ASSERT_NO_FATAL_FAILURE(CheckRange(q));
      ASSERT_NO_FATAL_FAILURE(CheckResources(q.end));
    }
  }

  std::mt19937_64 random_{static_cast<uint64_t>(GetParam())};
  TestFleet fleet_{{.retention = absl::Seconds(kRetention)}};
  Model model_;
  std::vector<InFlight> in_flight_;
  int now_ = 0;
  int points_ = 0;
};

TEST_P(ModelTest, StoreAndQueriesAgreeWithTheModel) {
  Host hosts[] = {{"a"}, {"b"}, {"c"}};
  for (Host& host : hosts) {
    host.agent.host().mutable_interval()->set_seconds(kTick);
  }
  size_t most_sealed = 0;
  for (int time = kTick; time < 9 * kHour; time += kTick) {
    for (Host& host : hosts) Tick(host, time + Below(10));
    if (!OneIn(5)) continue;
    now_ = time + 10;
    fleet_.SetNow(now_);
    Deliver();
    if (OneIn(3)) Maintain();
    if (OneIn(12)) fleet_.Reopen();
    if (OneIn(8)) {
      ASSERT_NO_FATAL_FAILURE(Check());
    }
    most_sealed = std::max(
        most_sealed, fleet_.store().Status(fleet_.now()).sealed_partitions);
  }
  Maintain();
  fleet_.Reopen();
  ASSERT_NO_FATAL_FAILURE(Check());

  // The run reached overlays and retention, and the queries had answers.
  EXPECT_GT(most_sealed, kRetention / kHour + 1);
  EXPECT_GE(fleet_.store().Status(fleet_.now()).oldest, MsAt(4 * kHour));
  EXPECT_GT(points_, 1000);
}

// Sets with a start, against a list of the events. They come and go at random,
// on a device or on none, while batches come late and the store seals.
TEST_P(ModelTest, TracedEventsAreEachCountedOnce) {
  struct Live {
    int start;
    uint64_t count = 0;
  };
  const std::string reasons[] = {"A", "B", "C"};
  constexpr int kEnd = 3 * kHour;
  TestHost host("a");
  host.host().mutable_interval()->set_seconds(kTick);
  std::map<std::string, Live> live;
  std::map<std::string, std::map<int, int>> events;
  std::vector<TestTick> late;
  for (int time = kTick; time <= kEnd; time += kTick) {
    std::vector<TestSet> sets = {
        {{{"attempts", 0}}, "cm", 0, 0, "(kernel)", "", "", 0}};
    for (const std::string& reason : reasons) {
      if (OneIn(6)) live.erase(reason);
      if (OneIn(8)) {
        live.try_emplace(reason, Live{time - kTick});
        live[reason].count += events[reason][time] = 1 + Below(9);
      }
      if (!live.contains(reason)) continue;
      sets.push_back({{{"errors", live[reason].count}},
                      "cm_mad_errors",
                      0,
                      0,
                      "red",
                      "",
                      reason,
                      live[reason].start,
                      reason == "C"});
    }
    TestTick tick = host.Tick(time, sets);
    OneIn(10) ? late.push_back(tick) : fleet_.Send(tick);
    if (OneIn(30)) fleet_.Commit(std::exchange(late, {}));
    if (OneIn(20)) fleet_.Maintain();
    if (OneIn(90)) fleet_.Reopen();
  }
  fleet_.SetNow(kEnd);
  fleet_.Commit(late);

  for (int i = 0; i < 20; ++i) {
    const int end = kEnd - Below(2) * Below(100) * kTick;
    const int start = end - (10 + Below(60)) * kTick;
    const int step = kTick * (1 + Below(2) * Below(30));
    const bool rate = OneIn(2);
    const std::string request = absl::StrCat(
        "signal: 'cm_mad_send_errors' group_by: 'host' function: '",
        rate ? "rate" : "increase", "' step { seconds: ", step, " }",
        Between(start, end));
    SCOPED_TRACE(request);
    const auto range = fleet_.Ask(QueryRange, request);
    EXPECT_TRUE(range.coverage().complete());
    EXPECT_EQ(range.coverage().counter_resets(), 0);
    ASSERT_EQ(range.series().at(0).points_size(),
              (end - start + step - 1) / step);
    int from = start;
    for (const v1::Point& point : range.series(0).points()) {
      const int to = static_cast<int>(SecondsOf(point.time()));
      double sum = 0;
      for (const auto& [reason, counts] : events) {
        for (const auto& [time, count] : counts) {
          if (from < time && time <= to) sum += count;
        }
      }
      // At the end of a past window, a set that has just ended may yet go on.
      if (end == kEnd || end - to > kMaxGap) {
        EXPECT_FALSE(point.partial()) << to;
      }
      if (!rate || end == kEnd || end - to > kMaxGap) {
        EXPECT_NEAR(point.value(), rate ? sum / (to - from) : sum, 1e-9) << to;
      }
      from = to;
    }
  }
}

INSTANTIATE_TEST_SUITE_P(Seeds, ModelTest, testing::Range(1, 9));

}  // namespace
}  // namespace rdmascope
