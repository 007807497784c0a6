#include "aggregator/store/host_notes.h"

#include <algorithm>
#include <cstdlib>

#include "absl/strings/str_cat.h"
#include "aggregator/store/losses.h"
#include "rdmascope/v1/query.pb.h"

namespace rdmascope {
namespace {

using Kind = v1::HostFlag;

constexpr int kMaxFlagsOfAKind = 8;
constexpr int kMaxStateIds = 16;
constexpr int kMaxRunsApart = 64;

// A flag that is raised again within this time has lasted.
constexpr int64_t kFlagLastsMs = MaxGapMs(5 * 60'000);
// How much of a lasting flag's end a crash may lose.
constexpr int64_t kFlagSavedEveryMs = 60'000;

std::string Length(int64_t ms) {
  return absl::FormatDuration(absl::Seconds((std::abs(ms) + 500) / 1000));
}

// False if it was there.
bool Remember(uint64_t id, int limit,
              google::protobuf::RepeatedField<uint64_t>& ids) {
  if (std::ranges::count(ids, id) > 0) return false;
  if (ids.size() == limit) ids.erase(ids.begin());
  ids.Add(id);
  return true;
}

template <typename List, typename Condition>
bool EraseIf(List& list, const Condition& condition) {
  const auto end = std::remove_if(list.begin(), list.end(), condition);
  const bool any = end != list.end();
  list.erase(end, list.end());
  return any;
}

const std::string& BootOf(const Delivery& delivery) {
  return delivery.schema->inventory->host->boot_id();
}

// How far the host's clock is behind, if it is known to be far out.
int64_t LagOf(const Delivery& delivery) {
  const int64_t lag_ms = delivery.arrival_ms - delivery.sent_ms;
  return delivery.sent_ms != 0 && std::abs(lag_ms) > WallClock::kToleranceMs
             ? lag_ms
             : 0;
}

}  // namespace

void HostNotes::Study(const Delivery& delivery, UnixMs now) {
  if (!delivery.backlog && !delivery.batches.empty()) {
    StudyClock(delivery, now);
    StudyState(delivery, now);
  }
  for (const Twin& twin : delivery.twins) NoteTwin(twin, now);
}

void HostNotes::StudyClock(const Delivery& delivery, UnixMs now) {
  const v1::Batch& batch = *delivery.batches.rbegin();
  const uint64_t run_id = delivery.schema->run_id;
  if (batch.monotonic_us() == 0 ||
      (run_id == run_id_ && batch.sequence() <= sequence_)) {
    return;
  }
  const int64_t step_ms = BootTimeOf(batch) - boot_time_;
  if (run_id == run_id_ && std::abs(step_ms) > kClockStepMs) {
    Flag(Kind::KIND_CLOCK_STEPPED,
         absl::StrCat("its clock stepped ", step_ms > 0 ? "forward " : "back ",
                      Length(step_ms)),
         now);
  }
  run_id_ = run_id;
  sequence_ = batch.sequence();
  boot_time_ = BootTimeOf(batch);

  if (delivery.sent_ms == 0 || delivery.Fresh() == nullptr) return;
  changed_ |= clock_.Learn(BootOf(delivery), batch,
                           delivery.arrival_ms - delivery.sent_ms,
                           delivery.arrival_ms, *stored_.mutable_eras());
  if (const int64_t lag_ms = stored_.eras().rbegin()->correction_ms()) {
    Flag(Kind::KIND_CLOCK_WRONG,
         absl::StrCat("its clock is ", Length(lag_ms),
                      lag_ms < 0 ? " ahead of" : " behind",
                      " the aggregator's, at whose time its readings are kept"),
         now);
  }
}

void HostNotes::StudyState(const Delivery& delivery, UnixMs now) {
  const HostSchema& schema = *delivery.schema;
  if (schema.state_id == 0 || IsApart(schema.run_id) ||
      !Remember(schema.state_id, kMaxStateIds, *stored_.mutable_state_ids())) {
    return;
  }
  changed_ = true;
  if (stored_.state_ids_size() > 1) {
    Flag(Kind::KIND_STATE_WIPED,
         "its agent's state folder was replaced, with any batches that waited "
         "in it",
         now);
  }
}

void HostNotes::NoteTwin(const Twin& twin, UnixMs now) {
  if (twin.same_boot) {
    changed_ |=
        Remember(twin.run_id, kMaxRunsApart, *stored_.mutable_runs_apart());
  }
  // The new state folder was the other machine's.
  changed_ |= EraseIf(*stored_.mutable_flags(), [&](const auto& flag) {
    return flag.kind() == Kind::KIND_STATE_WIPED &&
           now - flag.first_unix_ms() < kFlagLastsMs;
  });
  Flag(Kind::KIND_ID_SHARED,
       "several machines report with its id; give each its own machine id or "
       "--host",
       now);
}

UnixMs HostNotes::Place(const Delivery& delivery, const v1::Batch& batch,
                        TimeRange kept) const {
  const UnixMs time = batch.unix_ms();
  if (batch.monotonic_us() != 0) {
    if (const auto correction =
            WallClock::Correction(BootOf(delivery), batch, stored_.eras())) {
      return time + *correction;
    }
  }
  // Of an earlier boot, whose clock was presumably as wrong as it is now if its
  // time cannot be right. Under a clock that is ahead only the later batches
  // would show that, and the rest must move with them.
  const UnixMs moved = time + LagOf(delivery);
  if (moved < time && kept.Overlaps({moved, moved})) return moved;
  return kept.Overlaps({time, time}) ? time : moved;
}

void HostNotes::AddLoss(const Delivery& delivery, const v1::Loss& loss,
                        const SequenceSet& stored, UnixMs now) {
  const int64_t correction =
      stored_.eras().empty() ? 0 : stored_.eras().rbegin()->correction_ms();
  const auto place = [&](UnixMs time, UnixMs unknown) {
    if (time <= 0 || time > kMaxUnixMs) return unknown;
    return std::clamp<UnixMs>(
        time + (stored_.eras().empty() ? LagOf(delivery) : correction), 0, now);
  };
  store::v1::Loss placed;
  placed.set_cause(loss.cause());
  placed.set_last_unix_ms(place(loss.last_unix_ms(), now));
  placed.set_first_unix_ms(
      std::min(place(loss.first_unix_ms(), 0), placed.last_unix_ms()));
  if (const v1::SequenceRange& lost = loss.batches();
      lost.run_id() != 0 && lost.first() != 0 && lost.first() <= lost.last()) {
    v1::SequenceRange& numbers = *placed.mutable_batches();
    numbers.set_run_id(lost.run_id());
    numbers.set_first(lost.first());
    numbers.set_last(lost.last());
  }
  changed_ |= rdmascope::AddLoss(placed, stored, *stored_.mutable_losses());
}

void HostNotes::NoteStored(uint64_t run_id, SequenceSet::Range stored) {
  if (stored_.losses().empty()) return;
  RemoveFromLosses(run_id, stored, *stored_.mutable_losses());
}

void HostNotes::FlagSharedName(UnixMs now) {
  Flag(Kind::KIND_NAME_SHARED,
       "another host reports under its name; ask for it by its id", now);
}

void HostNotes::FlagExcess(const std::string& detail, UnixMs time, UnixMs now) {
  store::v1::Flag& flag = Flag(Kind::KIND_OVER_LIMIT, detail, now);
  if (time >= flag.first_unix_ms()) return;
  flag.set_first_unix_ms(time);
  changed_ = true;
}

store::v1::Flag& HostNotes::Flag(int kind, const std::string& detail,
                                 UnixMs now) {
  auto& flags = *stored_.mutable_flags();
  const auto is_alike = [&](const auto& flag) { return flag.kind() == kind; };
  const auto last = std::find_if(flags.rbegin(), flags.rend(), is_alike);
  if (last != flags.rend() && now - last->last_unix_ms() <= kFlagLastsMs) {
    changed_ |=
        now / kFlagSavedEveryMs > last->last_unix_ms() / kFlagSavedEveryMs;
    last->set_detail(detail);
    last->set_last_unix_ms(std::max(now, last->last_unix_ms()));
    return *last;
  }
  if (std::ranges::count_if(flags, is_alike) == kMaxFlagsOfAKind) {
    flags.erase(std::find_if(flags.begin(), flags.end(), is_alike));
  }
  store::v1::Flag& flag = *flags.Add();
  flag.set_kind(kind);
  flag.set_detail(detail);
  flag.set_first_unix_ms(now);
  flag.set_last_unix_ms(now);
  changed_ = true;
  return flag;
}

bool HostNotes::IsApart(uint64_t run_id) const {
  return std::ranges::count(stored_.runs_apart(), run_id) > 0;
}

std::vector<std::string> HostNotes::Warnings(UnixMs time) const {
  std::vector<std::string> warnings;
  for (const store::v1::Flag& flag : stored_.flags()) {
    if (flag.last_unix_ms() >= time) warnings.push_back(flag.detail());
  }
  return warnings;
}

void HostNotes::ForgetBefore(UnixMs time) {
  const auto is_old = [&](const auto& it) { return it.last_unix_ms() < time; };
  changed_ |= EraseIf(*stored_.mutable_flags(), is_old);
  changed_ |= EraseIf(*stored_.mutable_losses(), is_old);
}

bool HostNotes::Load(absl::string_view bytes) {
  return stored_.ParseFromArray(bytes.data(), static_cast<int>(bytes.size()));
}

}  // namespace rdmascope
