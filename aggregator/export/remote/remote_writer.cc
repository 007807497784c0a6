#include "aggregator/export/remote/remote_writer.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"
#include "aggregator/export/remote/packer.h"
#include "aggregator/store/store.h"
#include "common/status_macros.h"
#include "spdlog/spdlog.h"

namespace rdmascope {
namespace {

using store::v1::ExportCursor;

constexpr absl::Duration kIdleRest = absl::Milliseconds(500);
constexpr absl::Duration kLeastBackoff = absl::Milliseconds(250);
constexpr absl::Duration kMostBackoff = absl::Seconds(30);
constexpr absl::Duration kMostRetryAfter = absl::Minutes(10);
constexpr absl::Duration kLogEvery = absl::Minutes(1);

// After a start: for agents to connect or bring more, and in all.
constexpr absl::Duration kPatience = absl::Minutes(2);
constexpr absl::Duration kMostPatience = absl::Minutes(15);

// How long after its host came back a gap may be filled.
constexpr int64_t kGapLifeMs = 24 * 3'600'000;
constexpr size_t kMaxGaps = 100'000;
// A gap is sent once its backlog has paused for a step, or after this many.
constexpr int kMaxPolls = 10;

UnixMs StepAt(UnixMs time, const RemoteTarget& target) {
  return time - time % absl::ToInt64Milliseconds(target.step);
}

}  // namespace

absl::Duration RemoteWriter::Backoff::Next(absl::Duration asked) {
  wait = std::clamp(2 * wait, kLeastBackoff, kMostBackoff);
  return std::max(wait, std::min(asked, kMostRetryAfter));
}

RemoteWriter::RemoteWriter(Sources sources, RemoteTarget target)
    : sources_(std::move(sources)) {
  Reconfigure(std::move(target));
}

void RemoteWriter::Reconfigure(RemoteTarget target) {
  target_ = std::move(target);
  sender_ = {};
  Note([&](RemoteTally& tally) {
    tally.name = target_.name;
    tally.url = target_.ShownUrl();
  });
}

RemoteTally RemoteWriter::tally() const {
  const std::lock_guard lock(mutex_);
  return tally_;
}

void RemoteWriter::Note(const std::function<void(RemoteTally&)>& change) {
  const std::lock_guard lock(mutex_);
  change(tally_);
}

void RemoteWriter::NoteAttempt(const absl::Status& status,
                               std::string RemoteTally::* error) {
  const std::lock_guard lock(mutex_);
  if (status.ok() != (tally_.*error).empty()) {
    spdlog::log(status.ok() ? spdlog::level::info : spdlog::level::warn,
                "remote write {}: {}", target_.name,
                status.ok() ? "working again" : std::string(status.message()));
  }
  tally_.*error = std::string(status.message());
  tally_.failures += status.ok() ? 0 : 1;
}

absl::Duration RemoteWriter::Work(absl::Time now,
                                  const std::function<bool()>& cancelled) {
  const QueryContext context{sources_.store, now, cancelled};
  retry_after_ = absl::ZeroDuration();
  const absl::StatusOr<bool> on_time = WorkOnTime(context);
  if (cancelled()) return absl::ZeroDuration();
  if (!on_time.ok()) {
    NoteAttempt(on_time.status(), &RemoteTally::error);
    return backoff_.Next(retry_after_);
  }
  if (*on_time) return absl::ZeroDuration();

  const absl::StatusOr<bool> late = WorkLate(context);
  if (cancelled()) return absl::ZeroDuration();
  if (!late.ok()) {
    NoteAttempt(late.status(), &RemoteTally::late_error);
    late_retry_ = now + late_backoff_.Next(retry_after_);
  }
  if (late.value_or(false)) {
    late_backoff_ = {};
    NoteAttempt(absl::OkStatus(), &RemoteTally::late_error);
    return absl::ZeroDuration();
  }
  sender_.HangUp();
  return kIdleRest;
}

absl::StatusOr<bool> RemoteWriter::WorkOnTime(const QueryContext& context) {
  if (ledger_ == nullptr) {
    ASSIGN_OR_RETURN(ledger_, Ledger::Open(sources_.database, target_.name));
  }
  if (!ledger_->queue(Ledger::kOnTime).empty()) {
    RETURN_IF_ERROR(Deliver(Ledger::kOnTime, context));
    return true;
  }
  if (!ledger_->cursor() ||
      ledger_->cursor()->until_ms() <= ledger_->cursor()->done_ms()) {
    return BeginPass(context);
  }
  const UnixMs until = ledger_->cursor()->until_ms();
  absl::Status packed =
      Packer(context, sources_.incidents, target_, *ledger_).PackOnTime();
  if (packed.ok()) {
    // Where the filters leave nothing to send, no answer will end an error.
    NoteAttempt(absl::OkStatus(), &RemoteTally::error);
    return true;
  }
  ledger_.reset();
  if (!absl::IsDataLoss(packed)) return packed;
  ASSIGN_OR_RETURN(ledger_, Ledger::Open(sources_.database, target_.name));
  RETURN_IF_ERROR(Skip(until,
                       absl::StrCat("it is damaged (", packed.message(), ")"),
                       context.now));
  return true;
}

absl::Status RemoteWriter::Commit() {
  absl::Status written = ledger_->Commit();
  if (!written.ok()) ledger_.reset();
  return written;
}

absl::Status RemoteWriter::Skip(UnixMs until, absl::string_view why,
                                absl::Time now) {
  ExportCursor cursor = *ledger_->cursor();
  const absl::Duration length = absl::Milliseconds(until - cursor.done_ms());
  cursor.set_skipped(absl::StrCat("history from ",
                                  FormatUnixMs(cursor.done_ms()), " to ",
                                  FormatUnixMs(until), " was not sent: ", why));
  cursor.set_skipped_at_ms(absl::ToUnixMillis(now));
  cursor.set_done_ms(until);
  cursor.clear_last_host();
  ledger_->SetCursor(cursor);
  RETURN_IF_ERROR(Commit());
  spdlog::warn("remote write {}: {}", target_.name, cursor.skipped());
  Note([&](RemoteTally& tally) { tally.skipped += length; });
  return absl::OkStatus();
}

absl::StatusOr<bool> RemoteWriter::BeginPass(const QueryContext& context) {
  const UnixMs now = absl::ToUnixMillis(context.now);
  const UnixMs due =
      StepAt(absl::ToUnixMillis(context.now - target_.delay), target_);
  const UnixMs horizon =
      StepAt(sources_.store.Status(context.now).horizon, target_);
  ExportCursor cursor = ledger_->cursor().value_or(ExportCursor());
  if (!ledger_->cursor()) {
    const UnixMs past = due - absl::ToInt64Milliseconds(target_.backfill);
    cursor.set_origin_ms(std::max(StepAt(past, target_), horizon));
    cursor.set_done_ms(cursor.origin_ms());
    ledger_->SetCursor(cursor);
    RETURN_IF_ERROR(Commit());
  }
  Note([&](RemoteTally& tally) {
    if (cursor.done_ms() > cursor.origin_ms()) {
      tally.sent_time = absl::FromUnixMillis(cursor.done_ms());
    }
    if (cursor.skipped_at_ms() > absl::ToUnixMillis(tally.last_skip.time)) {
      tally.last_skip = {cursor.skipped(),
                         absl::FromUnixMillis(cursor.skipped_at_ms())};
    }
  });
  if (cursor.done_ms() > now) {
    return absl::FailedPreconditionError(absl::StrCat(
        "the clock has gone back: nothing is sent until ",
        FormatUnixMs(cursor.done_ms()), ", up to which all has been"));
  }
  if (cursor.done_ms() >= due) return false;

  const Window window{
      cursor.done_ms(),
      std::min(due, StepAt(cursor.done_ms() + PassLengthMs(target_), target_))};
  // By `due`, or a clock that leaps ahead would take the cursor with it.
  RETURN_IF_ERROR(sender_.CheckClock(target_, absl::FromUnixMillis(due),
                                     context.cancelled));
  if (window.start < horizon) {
    RETURN_IF_ERROR(Skip(horizon, "retention dropped it first", context.now));
    return true;
  }
  ASSIGN_OR_RETURN(const bool awaits, AwaitsAgents(context, window));
  if (awaits) return false;
  cursor.set_until_ms(window.end);
  ledger_->SetCursor(cursor);  // Committed with the first load.
  return true;
}

absl::StatusOr<bool> RemoteWriter::AwaitsAgents(const QueryContext& context,
                                                Window window) {
  if (!start_) start_ = last_progress_ = context.now;
  settled_ |= absl::FromUnixMillis(window.start) > *start_ + kPatience;
  if (settled_) return false;
  // History that cannot be read is for the pass to deal with.
  const std::optional<uint64_t> awaited =
      Packer(context, sources_.incidents, target_, *ledger_)
          .Awaited(window)
          .value_or(std::nullopt);
  if (!awaited && sources_.judging()) return false;
  if (awaited.value_or(0) != progress_) {
    progress_ = awaited.value_or(0);
    last_progress_ = context.now;
  }
  settled_ = context.now > last_progress_ + kPatience ||
             context.now > *start_ + kMostPatience;
  return !settled_;
}

absl::Status RemoteWriter::PollGaps(absl::Time now) {
  last_poll_ = now;
  std::map<Ledger::GapId, Ledger::Gap>& gaps = ledger_->gaps();
  const size_t before = gaps.size();
  const UnixMs too_old = absl::ToUnixMillis(now) - kGapLifeMs;
  for (auto at = gaps.begin(); at != gaps.end() && at->first.first < too_old;) {
    const auto [id, gap] = *at++;
    // Else a backlog may have come while the receiver was down.
    if (gap.examined == sources_.store.meters().LateMark(id.second)) {
      ledger_->DropGap(id);
    }
  }
  while (gaps.size() > kMaxGaps) {
    const Ledger::GapId oldest = gaps.begin()->first;
    ledger_->DropGap(oldest);
    Note([&](RemoteTally& tally) {
      tally.last_skip = {
          absl::StrCat("hosts have over ", kMaxGaps,
                       " gaps, so no backlog is sent for the oldest"),
          now};
    });
  }
  for (auto& [id, gap] : gaps) {
    const uint32_t mark = sources_.store.meters().LateMark(id.second);
    const bool paused = std::exchange(gap.polled, mark) == mark;
    if (gap.examined != mark && (paused || ++gap.polls >= kMaxPolls)) {
      due_gaps_.push_back(id);
    }
  }
  // The oldest are taken first, from the back.
  std::ranges::reverse(due_gaps_);
  Note([&](RemoteTally& tally) { tally.gaps = gaps.size(); });
  return gaps.size() == before ? absl::OkStatus() : Commit();
}

absl::StatusOr<bool> RemoteWriter::WorkLate(const QueryContext& context) {
  // The second part is for a clock that has gone back.
  if (context.now < late_retry_ &&
      late_retry_ <= context.now + kMostRetryAfter) {
    return false;
  }
  if (!ledger_->queue(Ledger::kLate).empty()) {
    RETURN_IF_ERROR(Deliver(Ledger::kLate, context));
    return true;
  }
  if (due_gaps_.empty() &&
      absl::AbsDuration(context.now - last_poll_) >= target_.step) {
    RETURN_IF_ERROR(PollGaps(context.now));
  }
  if (due_gaps_.empty()) return false;

  const Ledger::GapId id = due_gaps_.back();
  const uint32_t mark = sources_.store.meters().LateMark(id.second);
  absl::StatusOr<bool> packed = false;
  if (ledger_->gaps().contains(id)) {
    packed = Packer(context, sources_.incidents, target_, *ledger_).PackGap(id);
  }
  if (packed.value_or(false)) return true;  // There may be more.
  due_gaps_.pop_back();
  if (!packed.ok()) {
    ledger_.reset();
    if (!absl::IsDataLoss(packed.status())) return packed;
    ASSIGN_OR_RETURN(ledger_, Ledger::Open(sources_.database, target_.name));
    ledger_->DropGap(id);
    Note([&](RemoteTally& tally) {
      tally.last_skip = {absl::StrCat("a backlog was not sent: it is damaged (",
                                      packed.status().message(), ")"),
                         context.now};
    });
    RETURN_IF_ERROR(Commit());
  }
  if (const auto gap = ledger_->gaps().find(id); gap != ledger_->gaps().end()) {
    gap->second.examined = mark;
    gap->second.polls = 0;
  }
  return true;
}

absl::Status RemoteWriter::Deliver(Ledger::Lane lane,
                                   const QueryContext& context) {
  const bool late = lane == Ledger::kLate;
  Ledger::Request& request = ledger_->queue(lane).front();
  // A 4xx may not be retried, but a wrong token or path should lose nothing. So
  // the request waits until an empty one gets in, and then has one more try.
  if (request.shut_out) {
    RETURN_IF_ERROR(sender_.Probe(target_, context.cancelled));
  }
  const Sender::Answer answer =
      sender_.Send(target_, request.body, context.cancelled);
  const std::string& error = answer.outcome.error;
  const bool accepted = answer.outcome.result == Outcome::kAccepted;
  const bool refused = answer.outcome.result == Outcome::kRefused ||
                       (answer.shut_out && request.shut_out);
  if (!accepted && !refused) {
    request.shut_out |= answer.shut_out;
    request.in_doubt |= answer.in_doubt;
    retry_after_ = answer.retry_after;
    return absl::UnavailableError(error);
  }
  if (!late) {
    backoff_ = {};
    NoteAttempt(absl::OkStatus(), &RemoteTally::error);
  }
  Note([&](RemoteTally& tally) {
    RemoteTally::Samples& samples = late ? tally.late : tally.on_time;
    if (accepted) tally.last_success = context.now;
    (accepted           ? samples.accepted
     : request.in_doubt ? samples.in_doubt
                        : samples.refused) += request.samples;
    // Prometheus refuses late samples by default, so the warning would stay.
    if (accepted || late || request.in_doubt) return;
    tally.last_refusal = {"samples were refused for good, with " + error,
                          context.now};
  });
  if (!accepted && absl::AbsDuration(context.now - last_logged_) >= kLogEvery) {
    last_logged_ = context.now;
    spdlog::warn("remote write {}: {} {}samples were refused{}: {}",
                 target_.name, request.samples, late ? "late " : "",
                 request.in_doubt ? " when sent again" : "", error);
  }
  ledger_->Dequeue(lane);
  return Commit();
}

}  // namespace rdmascope
