#include "aggregator/export/remote/packer.h"

#include <algorithm>
#include <utility>

#include "aggregator/export/remote/findings.h"
#include "aggregator/export/remote/host_reading.h"
#include "aggregator/query/history_scan.h"
#include "aggregator/query/host_view.h"
#include "aggregator/store/store.h"
#include "common/status_macros.h"

namespace rdmascope {
namespace {

using store::v1::ExportedHost;
using store::v1::ExportedSeries;

// A load ends with the host that takes it past either.
constexpr size_t kLoadSamples = 200'000;
constexpr size_t kLoadBytes = size_t{8} << 20;

constexpr char kCell[] = "";

// What to read of a gap whose first batch is at `first`.
Window NextOfGap(Window gap, UnixMs first, const ExportedHost& before,
                 const RemoteTarget& target) {
  // Its samples must add up from one end to the other. Some reading has seen
  // both, so it is short.
  if (std::ranges::any_of(before.series(), &ExportedSeries::bridge_ms)) {
    return gap;
  }
  Window window{first - 1, first - 1 + PassLengthMs(target)};
  // An end with no batch in it would never be sent, yet something may be known
  // of it.
  if (window.start - gap.start <= kLookbackMs) window.start = gap.start;
  if (gap.end - window.end <= kLookbackMs) window.end = gap.end;
  return window;
}

}  // namespace

int64_t PassLengthMs(const RemoteTarget& target) {
  constexpr int64_t kMaxPassMs = 10 * 60'000;
  constexpr int64_t kMaxSteps = 60;
  const int64_t step_ms = absl::ToInt64Milliseconds(target.step);
  return std::min(kMaxPassMs / step_ms, kMaxSteps) * step_ms;
}

void Packer::FinishRequest(Ledger::Lane lane) {
  if (const size_t samples = builder_.samples(); samples > 0) {
    ledger_.Enqueue(lane, samples, builder_.Finish());
  }
}

absl::Status Packer::FollowHost(const std::string& id,
                                const WindowReading& reading, Window window,
                                Leg leg, ExportedHost& host) {
  const Ledger::Lane lane =
      leg == Leg::kOnTime ? Ledger::kOnTime : Ledger::kLate;
  std::vector<WriteRequestBuilder::Label> labels;
  const auto add = [&](const std::string& key,
                       std::span<const TimedValue> samples) {
    if (builder_.samples() + samples.size() >
        keys_.target().samples_per_request) {
      FinishRequest(lane);
    }
    const absl::string_view metric = SplitKey(key, labels);
    builder_.StartSeries(metric, labels);
    for (const auto& [time, value] : samples) builder_.AddSample(time, value);
    samples_ += samples.size();
  };
  ASSIGN_OR_RETURN(const std::vector<ExportGap> gaps,
                   Follow(reading, window, leg, keys_, host, add));
  for (const ExportGap& gap : gaps) ledger_.PutGap(id, gap);
  return absl::OkStatus();
}

absl::Status Packer::PackHost(const HostHistory& history, Window window,
                              UnixMs origin) {
  const std::string& id = history.life.host().id();
  ExportedHost host;
  host.set_heard_ms(origin);
  if (ledger_.hosts().contains(id)) {
    ASSIGN_OR_RETURN(host, ledger_.ReadHost(id));
  }
  ASSIGN_OR_RETURN(const WindowReading reading,
                   ReadHost(history, window, host.heard_ms(),
                            /*with_state=*/true, keys_));
  RETURN_IF_ERROR(FollowHost(id, reading, window, Leg::kOnTime, host));
  ledger_.PutHost(id, host);
  return absl::OkStatus();
}

absl::Status Packer::PackWithoutHistory(const std::string& id,
                                        const WindowReading& reading,
                                        Window window) {
  ExportedHost host;
  if (ledger_.hosts().contains(id)) {
    ASSIGN_OR_RETURN(host, ledger_.ReadHost(id));
  }
  keys_.SetShared({});
  RETURN_IF_ERROR(FollowHost(id, reading, window, Leg::kOnTime, host));
  ledger_.PutHost(id, host);
  return absl::OkStatus();
}

absl::Status Packer::EndDroppedHosts(Window window, UnixMs horizon) {
  std::vector<std::string> dropped;
  for (const auto& [id, host] : ledger_.hosts()) {
    if (host.heard < horizon && id != kCell) dropped.push_back(id);
  }
  for (const std::string& id : dropped) {
    RETURN_IF_ERROR(PackWithoutHistory(id, {}, window));
    ledger_.DropHost(id);
  }
  return absl::OkStatus();
}

absl::Status Packer::PackOnTime() {
  store::v1::ExportCursor cursor = *ledger_.cursor();
  const Window window{cursor.done_ms(), cursor.until_ms()};
  const UnixMs horizon = std::min(StatusOf(context_).horizon, window.start);
  const UnixMs origin = std::max(cursor.origin_ms(), horizon);
  if (!cursor.has_last_host()) {
    RETURN_IF_ERROR(EndDroppedHosts(window, horizon));
    ASSIGN_OR_RETURN(const WindowReading cell,
                     ReadFindings(incidents_, window));
    RETURN_IF_ERROR(PackWithoutHistory(kCell, cell, window));
    cursor.set_last_host(kCell);
  }

  Selection selection = SelectionFor(window, keys_);
  const v1::Filter all;
  selection.wants_host = [&, after = cursor.last_host()](const HostLife& life) {
    if (life.host().id() <= after) return false;
    const auto known = ledger_.hosts().find(life.host().id());
    if (known != ledger_.hosts().end()) {
      return known->second.has_live_series ||
             life.whole.time.last > known->second.heard;
    }
    return HostView::MayBeAsked(life, {origin, window.end}, all);
  };
  bool full = false;
  const absl::Status scanned =
      ScanHistory(context_, selection, [&](const HostHistory& host) {
        RETURN_IF_ERROR(PackHost(host, window, origin));
        cursor.set_last_host(host.life.host().id());
        full = samples_ >= kLoadSamples ||
               ledger_.uncommitted_bytes() >= kLoadBytes;
        return full ? absl::AbortedError("the load is full") : absl::OkStatus();
      });
  if (!full) {
    RETURN_IF_ERROR(scanned);
    cursor.set_done_ms(window.end);
    cursor.clear_last_host();
  }
  FinishRequest(Ledger::kOnTime);
  ledger_.SetCursor(cursor);
  return ledger_.Commit();
}

absl::StatusOr<bool> Packer::PackGap(const Ledger::GapId& id) {
  const Window gap{ledger_.gaps().at(id).start, id.first};
  std::optional<UnixMs> first;
  RETURN_IF_ERROR(HostLookup(context_, {.time = {gap.start, gap.end}})
                      .Visit(id.second, [&](const HostHistory& history) {
                        first = FirstBatchIn(history, gap);
                        return absl::OkStatus();
                      }));
  if (!first) return false;

  ASSIGN_OR_RETURN(ExportedHost host, ledger_.ReadGap(id));
  const Window window = NextOfGap(gap, *first, host, keys_.target());
  const Leg leg = window.end == gap.end ? Leg::kEndOfGap : Leg::kInGap;
  ledger_.DropGap(id);
  HostLookup lookup(context_, SelectionFor(window, keys_));
  RETURN_IF_ERROR(lookup.Visit(id.second, [&](const HostHistory& history) {
    ASSIGN_OR_RETURN(
        const WindowReading reading,
        ReadHost(history, window, gap.start, host.unheard_of(), keys_));
    return FollowHost(id.second, reading, window, leg, host);
  }));
  if (leg == Leg::kInGap) ledger_.PutGap(id.second, {gap.end, std::move(host)});
  FinishRequest(Ledger::kLate);
  RETURN_IF_ERROR(ledger_.Commit());
  return true;
}

absl::StatusOr<std::optional<uint64_t>> Packer::Awaited(Window window) const {
  const auto was_reporting = [&](const HostLife& life) {
    const auto known = ledger_.hosts().find(life.host().id());
    return known != ledger_.hosts().end() &&
           window.start - known->second.heard <=
               life.whole.inventory->max_gap_ms();
  };
  std::optional<uint64_t> marks;
  RETURN_IF_ERROR(ScanHistory(
      context_,
      {.time = {window.start, window.end}, .wants_host = was_reporting},
      [&](const HostHistory& host) {
        const Presence& whole = host.life.whole;
        const std::string& id = host.life.host().id();
        const Attendance attendance = AttendanceOf(host, window, window.start);
        const bool passed =
            whole.farewell != v1::FAREWELL_UNSPECIFIED ||
            window.end - attendance.heard <= whole.inventory->max_gap_ms();
        if (!attendance.gaps.empty() || !passed) {
          marks = marks.value_or(0) + context_.store.meters().LateMark(id);
        }
        return absl::OkStatus();
      }));
  return marks;
}

}  // namespace rdmascope
