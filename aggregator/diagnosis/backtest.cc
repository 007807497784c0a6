#include "aggregator/diagnosis/backtest.h"

#include <algorithm>
#include <map>
#include <utility>

#include "aggregator/diagnosis/correlation/correlator.h"
#include "aggregator/diagnosis/rulebook.h"
#include "aggregator/diagnosis/watch/recollection.h"
#include "aggregator/incidents/incident.h"
#include "aggregator/query/fleet_scan.h"
#include "aggregator/store/store.h"

namespace rdmascope {
namespace {

constexpr int kMaxListed = 1000;

// All hosts' batches of one slice of time are in memory at once.
constexpr int64_t kTicksPerSlice = 100'000;
constexpr int64_t kShortestSliceMs = 60'000;
constexpr int64_t kLongestSliceMs = 3'600'000;

// So that what began just before the window has had its hold time, and peers
// have been surveyed.
constexpr int64_t kLeadInMs = 15 * 60'000;

}  // namespace

absl::StatusOr<std::vector<v1::Incident>> Backtest(const QueryContext& context,
                                                   const Rules& rules,
                                                   Window window) {
  const Rules::Book& book = rules.book();
  UnixMs done = window.start - kLeadInMs;
  Engine engine(book.lookout, book.cadence, done);
  RETURN_IF_ERROR(Recall(context, book.lookout, done, engine));

  Correlator correlator(book.kinds, {}, nullptr);
  std::vector<v1::Incident> incidents;
  std::map<std::string, size_t> by_id;
  const auto correlate = [&](UnixMs time,
                             const std::vector<Finding>& findings) {
    if (time <= window.start) return;
    std::vector<v1::Incident> news;
    correlator.Update(time, findings, news);
    for (v1::Incident& incident : news) {
      const auto [index, is_new] =
          by_id.try_emplace(incident.id(), incidents.size());
      (is_new ? incidents.emplace_back() : incidents[index->second]) =
          std::move(incident);
    }
  };
  const auto advance_to = [&](UnixMs now) {
    while (engine.next_due() <= now) {
      if (context.cancelled && context.cancelled()) {
        return absl::CancelledError("the caller has gone");
      }
      engine.AdvanceTo(engine.next_due(), correlate);
    }
    return absl::OkStatus();
  };

  std::vector<HostBatch> ticks;
  for (int64_t slice_ms = kShortestSliceMs; done < window.end;) {
    const TimeRange slice{done + 1, std::min(done + slice_ms, window.end)};
    ticks.clear();
    RETURN_IF_ERROR(
        ReadTicks(context, book.lookout, slice,
                  [&](HostBatch& tick) { ticks.push_back(std::move(tick)); }));
    std::ranges::stable_sort(
        ticks, {}, [](const HostBatch& tick) { return tick.batch.unix_ms(); });
    for (HostBatch& tick : ticks) {
      RETURN_IF_ERROR(advance_to(tick.batch.unix_ms() - 1));
      engine.Add(tick.schema, tick.batch, tick.batch.unix_ms());
    }
    done = slice.last;
    RETURN_IF_ERROR(advance_to(done));
    slice_ms = std::clamp<int64_t>(
        slice_ms * kTicksPerSlice /
            std::max<int64_t>(std::ssize(ticks), kTicksPerSlice / 4),
        kShortestSliceMs, kLongestSliceMs);
  }
  RETURN_IF_ERROR(advance_to(window.end + book.cadence.delay_ms));
  return incidents;
}

absl::StatusOr<v1::BacktestRulesResponse> BacktestRules(
    const QueryContext& context, const v1::BacktestRulesRequest& request,
    std::vector<absl::string_view> other_keys) {
  ASSIGN_OR_RETURN(const Window window,
                   ParseWindow(request, absl::Hours(1), context.now));
  ASSIGN_OR_RETURN(const Setting file,
                   Setting::Parse(request.config(), "config"));
  for (const absl::string_view key : Rules::Keys()) other_keys.push_back(key);
  RETURN_IF_ERROR(file.CheckKeys(other_keys));
  ASSIGN_OR_RETURN(const Rules rules, Rules::Parse(file));

  const v1::Filter everything;
  FleetScan scan(context, everything, window);
  RETURN_IF_ERROR(
      scan.Run({}, [](const HostView&) { return absl::OkStatus(); }));
  v1::BacktestRulesResponse response;
  *response.mutable_coverage() = scan.coverage().Finish();
  response.set_critical_count(0);

  // There is nothing to judge before history begins.
  const UnixMs oldest =
      context.store.Status(context.now).oldest.value_or(window.end);
  ASSIGN_OR_RETURN(
      std::vector<v1::Incident> incidents,
      Backtest(context, rules,
               {std::clamp(oldest, window.start, window.end), window.end}));
  for (v1::Incident& incident : incidents) {
    ++(*response.mutable_incident_counts())[incident.kind()];
    response.set_critical_count(response.critical_count() +
                                (incident.severity() == v1::SEVERITY_CRITICAL));
    if (response.incidents_size() < kMaxListed) {
      *response.add_incidents() = Abridged(std::move(incident));
    }
  }
  return response;
}

}  // namespace rdmascope
