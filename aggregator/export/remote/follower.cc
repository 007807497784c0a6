#include "aggregator/export/remote/follower.h"

#include <algorithm>
#include <deque>
#include <set>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "aggregator/query/host_view.h"
#include "common/status_macros.h"

namespace rdmascope {
namespace {

using store::v1::ExportedHost;
using store::v1::ExportedSeries;

// How long an ended series is remembered. No window reaches further back, so
// none can give it a sample that is out of order.
constexpr int64_t kMemoryMs = 2 * kLookbackMs;

// One series, and its samples in this window.
class Line {
 public:
  explicit Line(ExportedSeries& state) : state_(state) {}

  const ExportedSeries& state() const { return state_; }
  std::span<const TimedValue> samples() const { return samples_; }

  void Send(UnixMs time, double value) {
    if (time <= state_.sent_ms()) return;
    samples_.push_back({time, value});
    state_.set_sent_ms(time);
    state_.set_live(true);
  }

  // A marker is never at a step or a reading, where a late sample may come.
  void End(UnixMs step) {
    if (!state_.live() || bridged()) return;
    const bool counter = state_.counted_ms() != 0;
    Send(std::max(counter ? 0 : step - 1, state_.sent_ms() + 1), kStaleMarker);
    state_.set_live(false);
  }

  // Takes the rises up to `time`. It does not begin anew with one that ends by
  // `floor`, which is a gap's to send. At a gap's end, the last sample gives
  // way to the 0 that was sent on time.
  void Count(UnixMs time, UnixMs floor, bool ends_gap) {
    for (; !rises.empty() && rises.front().end <= time;
         rises = rises.subspan(1)) {
      const Rise& rise = rises.front();
      if (rise.end <= state_.counted_ms()) continue;
      if (bridged() && rise.end >= state_.bridge_ms()) break;
      Take(rise, floor);
    }
    if (std::exchange(risen_, false)) {
      Send(state_.counted_ms() - (ends_gap ? 1 : 0), state_.total());
    }
    if (state_.counting() && time - state_.counted_ms() <= max_gap_ms) {
      known_at = time;
    }
  }

  // Those still to be taken.
  std::span<const Rise> rises;
  int64_t max_gap_ms = 0;
  // The last time at which it had a value.
  UnixMs known_at = 0;

 private:
  // Whether a sample that was sent on time continues it, so that it may neither
  // begin anew nor pass that.
  bool bridged() const { return state_.bridge_ms() != 0; }

  void Take(const Rise& rise, UnixMs floor) {
    // One that overlaps the last is of a counter that was stood in for.
    const bool known =
        rise.known && (rise.traced || rise.start >= state_.counted_ms());
    if (!bridged() && (!known || rise.start > state_.counted_ms())) Break();
    state_.set_counted_ms(rise.end);
    if (!known) return;
    if (!state_.counting()) {
      if (rise.end <= floor) return;
      Send(
          std::max({rise.start, rise.traced ? floor : 0, state_.sent_ms() + 1}),
          0);
      state_.set_counting(true);
    }
    const double total = state_.total() + rise.amount;
    state_.set_total(bridged() ? std::min(total, state_.bridge_total())
                               : total);
    risen_ = true;
  }

  void Break() {
    if (std::exchange(risen_, false)) Send(state_.counted_ms(), state_.total());
    End(0);
    state_.set_counting(false);
    state_.set_total(0);
  }

  ExportedSeries& state_;
  std::vector<TimedValue> samples_;
  bool risen_ = false;  // Since its last sample.
};

class Follower final : private MetricSink {
 public:
  Follower(Window window, Leg leg, KeyMaker& keys, ExportedHost& host)
      : window_(window),
        leg_(leg),
        step_ms_(absl::ToInt64Milliseconds(keys.target().step)),
        floor_(std::min(window.start, host.heard_ms())),
        keys_(keys),
        host_(host) {
    by_key_.reserve(host.series_size());
    for (ExportedSeries& state : *host.mutable_series()) Adopt(state);
  }

  absl::StatusOr<std::vector<ExportGap>> Run(const WindowReading& reading) {
    const bool unheard_of = host_.series().empty() || host_.unheard_of();
    for (const CountedSeries& counted : reading.counts) {
      if (counted.rises.empty() && !by_key_.contains(counted.key)) continue;
      Line& line = LineOf(counted.key);
      line.rises = counted.rises;
      line.max_gap_ms = counted.max_gap_ms;
    }
    std::vector<ExportGap> gaps;
    std::span<const Window> ahead = reading.attendance.gaps;
    for (const UnixMs time : Stops(ahead)) {
      if (!ahead.empty() && ahead.front().end == time) {
        gaps.push_back(Cross(ahead.front()));
        gaps.back().before.set_unheard_of(unheard_of && gaps.size() == 1);
        ahead = ahead.subspan(1);
      } else {
        Count(time);
      }
      if (time > window_.start && (time % step_ms_ == 0 || EndsGap(time))) {
        RETURN_IF_ERROR(Step(time, reading));
      }
    }
    host_.set_heard_ms(reading.attendance.heard);
    return gaps;
  }

  void Finish(const SeriesOutput& out) {
    for (const Line& line : lines_) {
      if (!line.samples().empty()) out(line.state().key(), line.samples());
    }
    // A silent host's are all kept, for the gap that it may come back from.
    if (!reporting_) return;
    auto& all = *host_.mutable_series();
    const auto forgotten = std::stable_partition(
        all.pointer_begin(), all.pointer_end(), [&](const ExportedSeries* one) {
          return one->live() || one->bridge_ms() != 0 ||
                 window_.end - one->sent_ms() <= kMemoryMs;
        });
    all.DeleteSubrange(static_cast<int>(forgotten - all.pointer_begin()),
                       static_cast<int>(all.pointer_end() - forgotten));
  }

 private:
  bool EndsGap(UnixMs time) const {
    return leg_ == Leg::kEndOfGap && time == window_.end;
  }

  // The steps, the window's end, and both ends of each gap.
  std::set<UnixMs> Stops(std::span<const Window> gaps) const {
    std::set<UnixMs> stops = {window_.end};
    for (UnixMs step = window_.start - window_.start % step_ms_ + step_ms_;
         step < window_.end; step += step_ms_) {
      stops.insert(step);
    }
    for (const Window& gap : gaps) stops.insert({gap.start, gap.end});
    return stops;
  }

  Line& Adopt(ExportedSeries& state) {
    return *(by_key_[state.key()] = &lines_.emplace_back(state));
  }

  Line& LineOf(const std::string& key) {
    if (const auto known = by_key_.find(key); known != by_key_.end()) {
      return *known->second;
    }
    ExportedSeries& state = *host_.add_series();
    state.set_key(key);
    // It may have had samples, and a marker, before the gap.
    if (leg_ != Leg::kOnTime) state.set_sent_ms(host_.heard_ms() + 1);
    return Adopt(state);
  }

  void Count(UnixMs time) {
    for (Line& line : lines_) line.Count(time, floor_, EndsGap(time));
  }

  ExportGap Cross(Window gap) {
    ExportGap crossed{gap.end, host_};
    crossed.before.set_heard_ms(gap.start);
    floor_ = gap.end;
    Count(gap.end);
    for (int i = 0; i < host_.series_size(); ++i) {
      ExportedSeries& before = *crossed.before.mutable_series(i);
      const ExportedSeries& after = host_.series(i);
      before.set_live(false);
      before.set_sent_ms(std::max(before.sent_ms(), gap.start + 1));
      if (after.counting() && after.counted_ms() > before.counted_ms()) {
        before.set_bridge_ms(after.counted_ms());
        before.set_bridge_total(after.total());
      }
    }
    return crossed;
  }

  absl::Status Step(UnixMs time, const WindowReading& reading) {
    step_ = time;
    reporting_ = false;
    if (reading.levels) {
      ASSIGN_OR_RETURN(reporting_, reading.levels(time, *this));
    }
    for (Line& line : lines_) {
      const bool counter = line.state().counted_ms() != 0;
      if (line.known_at != time || (counter && !reporting_)) line.End(time);
    }
    return absl::OkStatus();
  }

  void Add(const Metric& metric, const MetricLabels& labels,
           double value) override {
    if (!keys_.Wants(metric.name)) return;
    Line& line = LineOf(keys_.Key(metric.name, labels));
    line.known_at = step_;
    if (step_ % step_ms_ == 0) line.Send(step_, value);
  }

  const Window window_;
  const Leg leg_;
  const int64_t step_ms_;
  UnixMs floor_;
  KeyMaker& keys_;
  ExportedHost& host_;
  std::deque<Line> lines_;
  absl::flat_hash_map<absl::string_view, Line*> by_key_;
  // The last step, and whether the host was reporting then.
  UnixMs step_ = 0;
  bool reporting_ = false;
};

}  // namespace

absl::StatusOr<std::vector<ExportGap>> Follow(const WindowReading& reading,
                                              Window window, Leg leg,
                                              KeyMaker& keys,
                                              ExportedHost& host,
                                              const SeriesOutput& out) {
  Follower follower(window, leg, keys, host);
  ASSIGN_OR_RETURN(std::vector<ExportGap> gaps, follower.Run(reading));
  follower.Finish(out);
  return gaps;
}

}  // namespace rdmascope
