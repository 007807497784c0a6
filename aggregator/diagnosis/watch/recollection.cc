#include "aggregator/diagnosis/watch/recollection.h"

#include <algorithm>
#include <map>
#include <tuple>
#include <utility>
#include <vector>

#include "aggregator/store/store.h"
#include "common/protocol.h"
#include "common/status_macros.h"

namespace rdmascope {
namespace {

constexpr int64_t kMinuteMs = 60'000;
constexpr int64_t kHourMs = 60 * kMinuteMs;

struct Pass {
  TimeRange time;
  // Hosts that were last heard before this are left out.
  UnixMs alive_at;
  // Only the two ends of each chunk, which need no decoding.
  bool sparse = false;
  bool levels_only = false;
};

// One reading of one set. Counters that nobody reads are 0.
struct Row {
  UnixMs time;
  int64_t monotonic_us;
  uint32_t track;
  std::vector<uint64_t> values;
};

absl::Status Decode(const Column& column, bool sparse,
                    std::vector<uint64_t>& out) {
  out.clear();
  if (!sparse) return column.Decode(out);
  out.push_back(column.first());
  if (column.count() > 1) out.push_back(column.last());
  return absl::OkStatus();
}

// Turns one host's columns back into batches.
class Rebuilder {
 public:
  Rebuilder(const HostHistory& history, const Pass& pass)
      : history_(history), pass_(pass) {}

  absl::Status Run(const std::function<void(HostBatch&)>& visit) {
    RETURN_IF_ERROR(ReadRows());
    std::vector<const Presence*> stretches;
    stretches.reserve(history_.presence.size());
    for (const Presence& stretch : history_.presence)
      stretches.push_back(&stretch);
    std::ranges::sort(stretches, {}, [](const Presence* stretch) {
      return stretch->time.first;
    });
    for (const Presence* stretch : stretches) AddTicks(*stretch);
    for (auto& [time, tick] : ticks_) visit(tick);
    return absl::OkStatus();
  }

 private:
  absl::Status ReadRows() {
    // The chunks of one run's counters share their time columns.
    std::map<std::tuple<const Track*, uint64_t, uint32_t>, size_t> first_rows;
    std::map<const Track*, uint32_t> indexes;
    std::vector<uint64_t> times;
    std::vector<uint64_t> values;
    for (const Chunk& chunk : history_.chunks) {
      const Track* track = chunk.track.get();
      const auto [index, new_track] =
          indexes.try_emplace(track, tracks_.size());
      if (new_track) tracks_.push_back(chunk.track);
      const auto [first, is_new] = first_rows.try_emplace(
          {track, chunk.monotonic_us.first(), chunk.values.count()},
          rows_.size());
      if (is_new) {
        RETURN_IF_ERROR(Decode(chunk.unix_ms, pass_.sparse, times));
        RETURN_IF_ERROR(Decode(chunk.monotonic_us, pass_.sparse, values));
        for (size_t i = 0; i < times.size(); ++i) {
          const auto time = static_cast<UnixMs>(times[i]);
          rows_.push_back(
              {time, static_cast<int64_t>(values[i]), index->second,
               std::vector<uint64_t>(Wanted(time) ? track->layout->names_size()
                                                  : 0)});
        }
      }
      RETURN_IF_ERROR(Decode(chunk.values, pass_.sparse, values));
      for (size_t i = 0; i < values.size(); ++i) {
        Row& row = rows_[first->second + i];
        if (!row.values.empty()) row.values[chunk.position] = values[i];
      }
    }
    std::erase_if(rows_, [](const Row& row) { return row.values.empty(); });
    std::ranges::sort(rows_, {}, [](const Row& row) {
      return std::pair(row.time, row.track);
    });
    return absl::OkStatus();
  }

  bool Wanted(UnixMs time) const { return pass_.time.Overlaps({time, time}); }

  // A host that has no counters shows only in its presence, and gets ticks that
  // have no monotonic time.
  void AddTicks(const Presence& stretch) {
    auto schema = std::make_shared<HostSchema>();
    schema->inventory = stretch.inventory;
    schema->tracks = tracks_;
    const auto tick_at = [&](UnixMs time) -> v1::Batch& {
      HostBatch& tick = ticks_[time];
      tick = {schema};
      tick.batch.set_unix_ms(time);
      return tick.batch;
    };

    auto row =
        std::ranges::lower_bound(rows_, stretch.time.first, {}, &Row::time);
    const auto end =
        std::ranges::upper_bound(rows_, stretch.time.last, {}, &Row::time);
    const bool has_counters =
        std::ranges::any_of(history_.chunks, [&](const Chunk& chunk) {
          return chunk.time().Overlaps(stretch.time);
        });
    while (row != end) {
      const auto next =
          std::ranges::upper_bound(row, end, row->time, {}, &Row::time);
      v1::Batch& batch = tick_at(row->time);
      batch.set_monotonic_us(
          std::ranges::max_element(row, next, {}, &Row::monotonic_us)
              ->monotonic_us);
      for (; row != next; ++row) {
        batch.add_sets(row->track);
        batch.add_offsets_us(row->monotonic_us - batch.monotonic_us());
        batch.mutable_values()->Add(row->values.begin(), row->values.end());
      }
    }
    const int64_t step_ms =
        pass_.sparse ? kHourMs : IntervalMs(*stretch.inventory->host);
    for (UnixMs time = stretch.time.first;
         !has_counters && time <= stretch.time.last; time += step_ms) {
      if (Wanted(time)) tick_at(time);
    }
    if (stretch.farewell != v1::FAREWELL_UNSPECIFIED &&
        Wanted(stretch.time.last)) {
      tick_at(stretch.time.last).set_farewell(stretch.farewell);
    }
  }

  const HostHistory& history_;
  const Pass& pass_;
  std::vector<std::shared_ptr<const Track>> tracks_;
  std::vector<Row> rows_;
  std::map<UnixMs, HostBatch> ticks_;
};

absl::Status Read(const QueryContext& context, const Lookout& lookout,
                  const Pass& pass,
                  const std::function<void(HostBatch&)>& visit) {
  const Selection selection{
      .time = pass.time,
      .wants_host =
          [&](const HostLife& life) {
            return life.whole.time.last >= pass.alive_at &&
                   life.whole.time.first <= pass.time.last;
          },
      .wants_counter =
          [&](absl::string_view driver, absl::string_view scope,
              absl::string_view name) {
            return std::ranges::any_of(
                lookout.signals.UsesOf(driver, scope, name),
                [&](const SignalTable::Use& use) {
                  return use.level || !pass.levels_only;
                });
          }};
  return context.store.Scan(selection, [&](const HostHistory& history) {
    if (context.cancelled && context.cancelled()) {
      return absl::CancelledError("the caller has gone");
    }
    return Rebuilder(history, pass).Run(visit);
  });
}

}  // namespace

absl::Status ReadTicks(const QueryContext& context, const Lookout& lookout,
                       TimeRange time,
                       const std::function<void(HostBatch&)>& visit) {
  return Read(context, lookout, {time, time.first}, visit);
}

absl::Status Recall(const QueryContext& context, const Lookout& lookout,
                    UnixMs until, Engine& engine) {
  const UnixMs alive_at = until - Engine::kHostMemoryMs;
  const UnixMs recent = until - 30 * kMinuteMs;
  const UnixMs today = until - 6 * kHourMs;
  const Pass passes[] = {{{until - 72 * kHourMs, today},
                          alive_at,
                          /*sparse=*/true,
                          /*levels_only=*/true},
                         {{today + 1, recent}, alive_at, /*sparse=*/true},
                         {{recent + 1, until}, alive_at}};
  for (const Pass& pass : passes) {
    RETURN_IF_ERROR(Read(context, lookout, pass, [&](HostBatch& tick) {
      engine.Add(tick.schema, tick.batch, tick.batch.unix_ms(), pass.sparse);
    }));
  }
  return absl::OkStatus();
}

}  // namespace rdmascope
