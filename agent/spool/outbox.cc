#include "agent/spool/outbox.h"

#include <algorithm>
#include <utility>

#include "common/text.h"
#include "spdlog/spdlog.h"

namespace rdmascope {
namespace {

// Of batches that could leave memory without loss.
constexpr size_t kCacheBytes = size_t{1} << 20;
constexpr size_t kMaxLossesInLoad = 64;

// Fills a load with batches of one schema.
class Loader {
 public:
  explicit Loader(size_t max_bytes) : max_bytes_(max_bytes) {}

  // False if it does not fit. The first always does.
  bool Add(const std::shared_ptr<const Parcel>& parcel, size_t bytes) {
    bytes_ += bytes;
    if (!load_.empty() &&
        (bytes_ > max_bytes_ || parcel->schema != load_.parcels[0]->schema)) {
      return false;
    }
    load_.parcels.push_back(parcel);
    return true;
  }

  Load Finish() { return std::move(load_); }

 private:
  const size_t max_bytes_;
  size_t bytes_ = 0;
  Load load_;
};

BatchSpan SpanOf(const v1::Refusal& refusal, const Load& load) {
  for (const auto& parcel : load.parcels) {
    if (parcel->batch.sequence() == refusal.sequence() &&
        parcel->schema->run_id() == refusal.run_id()) {
      return BatchSpan::Of(*parcel);
    }
  }
  return {refusal.run_id(), refusal.sequence(), refusal.sequence()};
}

}  // namespace

Outbox::Outbox(const std::vector<std::string>& addresses, size_t max_bytes,
               bool spooled)
    : max_bytes_(max_bytes), spooled_(spooled) {
  for (const std::string& address : addresses) recipients_.push_back({address});
}

void Outbox::Add(Parcel parcel) {
  Held held = {std::make_shared<const Parcel>(std::move(parcel))};
  held.bytes = held.parcel->batch.SpaceUsedLong();
  const std::lock_guard lock(mutex_);
  if (held.parcel->schema != newest_schema_) {
    newest_schema_ = held.parcel->schema;
    held.schema_bytes = newest_schema_->SpaceUsedLong();
  }
  memory_bytes_ += held.bytes + held.schema_bytes;
  memory_.push_back(std::move(held));
  TrimMemory();
  WakeAll();
}

bool Outbox::WaitForRoom(Clock::time_point deadline) {
  std::unique_lock lock(mutex_);
  return changed_.wait_until(lock, deadline,
                             [&] { return memory_bytes_ <= max_bytes_ / 2; });
}

bool Outbox::WaitUntilDelivered(Clock::time_point deadline) {
  std::unique_lock lock(mutex_);
  return changed_.wait_until(lock, deadline, [&] {
    return std::ranges::all_of(recipients_, [&](const Recipient& recipient) {
      return recipient.account.losses().empty() && CountOwed(recipient) == 0;
    });
  });
}

uint64_t Outbox::CountOwed(size_t aggregator) const {
  const std::lock_guard lock(mutex_);
  return CountOwed(recipients_[aggregator]);
}

bool Outbox::HasUntoldLosses(size_t aggregator) const {
  const std::lock_guard lock(mutex_);
  return !recipients_[aggregator].account.losses().empty();
}

uint64_t Outbox::lost_batches() const {
  const std::lock_guard lock(mutex_);
  return lost_batches_;
}

std::shared_ptr<const v1::Schema> Outbox::newest_schema() const {
  const std::lock_guard lock(mutex_);
  return newest_schema_;
}

void Outbox::Greet(size_t aggregator, const v1::ReportResponse& greeting,
                   bool after_outage) {
  const std::lock_guard lock(mutex_);
  Recipient& recipient = recipients_[aggregator];
  if (after_outage && !memory_.empty())
    recipient.live_from = end_position() - 1;
  recipient.greeting = greeting;
  Restate(recipient);
  TrimMemory();
  WakeAll();
}

Load Outbox::Next(size_t aggregator, size_t max_bytes, bool with_backlog) {
  const std::lock_guard lock(mutex_);
  Recipient& recipient = recipients_[aggregator];
  const Account& account = recipient.account;
  Load load =
      FromMemory(account, recipient.live_from, end_position(), max_bytes);
  if (!load.empty()) return load;

  load.losses = account.losses();
  load.losses.resize(std::min(load.losses.size(), kMaxLossesInLoad));
  if (!load.empty() || !with_backlog) return load;

  load = FromMemory(account, recipient.backlog_from, recipient.backlog_end,
                    max_bytes);
  if (load.empty()) load = FromDisk(aggregator, max_bytes);
  load.backlog = true;
  return load;
}

void Outbox::Settle(size_t aggregator, const v1::ReportResponse& response,
                    const Load& load) {
  const std::lock_guard lock(mutex_);
  Recipient& recipient = recipients_[aggregator];
  recipient.account.Settle(response);
  for (const v1::Refusal& refusal : response.refused()) {
    Lose(recipient, v1::Loss::CAUSE_REFUSED, SpanOf(refusal, load),
         "refused: " + CleanName(refusal.reason()));
  }
  TrimMemory();
  changed_.notify_all();
}

bool Outbox::Conclude(size_t aggregator, const Load& load) {
  const std::lock_guard lock(mutex_);
  Account& account = recipients_[aggregator].account;
  for (const auto& parcel : load.parcels) {
    if (account.Owes(*parcel)) return false;
  }
  if (load.losses.empty()) return true;
  for (const v1::Loss& loss : load.losses) account.Acknowledge(loss);
  has_news_ = true;
  WakeAll();
  return true;
}

void Outbox::GiveUp(size_t aggregator, const Load& load,
                    absl::string_view why) {
  const std::lock_guard lock(mutex_);
  Recipient& recipient = recipients_[aggregator];
  for (const auto& parcel : load.parcels)
    Lose(recipient, v1::Loss::CAUSE_REFUSED, BatchSpan::Of(*parcel), why);
  for (const v1::Loss& loss : load.losses) recipient.account.Acknowledge(loss);
  TrimMemory();
  WakeAll();
}

void Outbox::Demote(size_t aggregator, const Load& load) {
  const std::lock_guard lock(mutex_);
  Recipient& recipient = recipients_[aggregator];
  const auto last =
      std::ranges::find(memory_, load.parcels.back(), &Held::parcel);
  if (last == memory_.end()) return;
  recipient.backlog_end = recipient.live_from =
      first_position_ + (last - memory_.begin()) + 1;
}

void Outbox::Postpone(size_t aggregator) {
  const std::lock_guard lock(mutex_);
  Recipient& recipient = recipients_[aggregator];
  recipient.page.clear();
  ++recipient.segment_from;
}

void Outbox::Wait(size_t aggregator, Clock::time_point deadline) {
  std::unique_lock lock(mutex_);
  changed_.wait_until(lock, deadline, [&] {
    return std::exchange(recipients_[aggregator].woken, false);
  });
}

void Outbox::Wake(size_t aggregator) {
  const std::lock_guard lock(mutex_);
  recipients_[aggregator].woken = true;
  changed_.notify_all();
}

void Outbox::Adopt(const Recovered& recovered) {
  const std::lock_guard lock(mutex_);
  segments_.assign(recovered.segments.begin(), recovered.segments.end());
  for (Recipient& recipient : recipients_) {
    for (const spool::v1::Account& saved : recovered.accounts) {
      if (saved.address() == recipient.address) recipient.account.Load(saved);
    }
    if (recipient.greeting) Restate(recipient);

    // These may well be stored: a greeting then withdraws the loss.
    Account& account = recipient.account;
    for (const BatchSpan& span : recovered.set_aside)
      account.Lose(v1::Loss::CAUSE_SPOOL_SET_ASIDE, span);
    if (recovered.set_aside_time) account.AddLoss(*recovered.set_aside_time);
    BatchSpan before;
    for (const SegmentInfo& segment : segments_) {
      const BatchSpan& after = segment.batches;
      if (after.empty()) continue;
      if (before.run_id == after.run_id && before.last < after.first) {
        const auto [first_ms, last_ms] =
            std::minmax(before.last_unix_ms, after.first_unix_ms);
        account.Lose(v1::Loss::CAUSE_SPOOL_DAMAGED,
                     {after.run_id, before.last + 1, after.first - 1, first_ms,
                      last_ms});
      }
      before = after;
    }
  }
  WakeAll();
}

std::shared_ptr<const Parcel> Outbox::NextToWrite() const {
  const std::lock_guard lock(mutex_);
  if (write_position_ == end_position()) return nullptr;
  return memory_[write_position_ - first_position_].parcel;
}

void Outbox::Written(const Parcel& parcel, const SegmentInfo& segment) {
  const std::lock_guard lock(mutex_);
  if (segments_.empty() || segments_.back().number != segment.number)
    segments_.emplace_back();
  segments_.back() = segment;
  // A slow disk may have been overtaken.
  if (write_position_ == end_position()) return;
  Held& held = memory_[write_position_ - first_position_];
  if (held.parcel.get() != &parcel) return;
  held.on_disk = true;
  ++write_position_;
  TrimMemory();
  changed_.notify_all();
}

std::vector<SegmentInfo> Outbox::segments() const {
  const std::lock_guard lock(mutex_);
  return {segments_.begin(), segments_.end()};
}

void Outbox::DropSegment() {
  const std::lock_guard lock(mutex_);
  const uint64_t number = segments_.front().number;
  const BatchSpan dropped = segments_.front().batches;
  segments_.pop_front();
  // Also those that are still in memory, or a kill would lose them uncounted.
  for (Recipient& recipient : recipients_) {
    Lose(recipient, v1::Loss::CAUSE_SPOOL_FULL, dropped,
         "the spool is full, so the oldest are dropped");
    if (recipient.want && recipient.want->segment.number == number)
      recipient.want.reset();
  }
  WakeAll();
}

bool Outbox::Delivered(const BatchSpan& batches) const {
  const std::lock_guard lock(mutex_);
  return IsDelivered(batches);
}

std::vector<Outbox::Want> Outbox::Wants() const {
  const std::lock_guard lock(mutex_);
  std::vector<Want> wants;
  for (const Recipient& recipient : recipients_) {
    if (recipient.want) wants.push_back(*recipient.want);
  }
  return wants;
}

void Outbox::Supply(const Want& want, std::optional<Page> page) {
  const std::lock_guard lock(mutex_);
  Recipient& recipient = recipients_[want.aggregator];
  recipient.want.reset();
  if (page) {
    recipient.page.assign(page->parcels.begin(), page->parcels.end());
    for (const BatchSpan& span : page->damaged)
      Lose(recipient, v1::Loss::CAUSE_SPOOL_DAMAGED, span,
           "the spool is damaged");
  } else {
    recipient.segment_from = want.segment.number + 1;
  }
  WakeAll();
}

bool Outbox::HasNews() const {
  const std::lock_guard lock(mutex_);
  return has_news_;
}

void Outbox::Save(spool::v1::Index& index) {
  const std::lock_guard lock(mutex_);
  has_news_ = false;
  for (const SegmentInfo& segment : segments_) {
    if (!segment.batches.empty()) SaveSegment(segment, *index.add_segments());
  }
  const std::vector<uint64_t> runs = Runs();
  for (Recipient& recipient : recipients_) {
    spool::v1::Account& saved = *index.add_accounts();
    saved.set_address(recipient.address);
    recipient.account.KeepOnly(runs);
    recipient.account.Save(saved);
  }
}

void Outbox::WaitForDiskWork(Clock::time_point deadline) {
  std::unique_lock lock(mutex_);
  changed_.wait_until(lock, deadline,
                      [&] { return std::exchange(spool_woken_, false); });
}

void Outbox::WakeSpool() {
  const std::lock_guard lock(mutex_);
  spool_woken_ = true;
  changed_.notify_all();
}

std::vector<uint64_t> Outbox::Runs() const {
  std::vector<uint64_t> runs;
  const auto add = [&](uint64_t run) {
    if (runs.empty() || runs.back() != run) runs.push_back(run);
  };
  for (const SegmentInfo& segment : segments_) add(segment.batches.run_id);
  for (const Held& held : memory_) add(held.parcel->schema->run_id());
  if (newest_schema_ != nullptr) add(newest_schema_->run_id());
  return runs;
}

uint64_t Outbox::CountOwed(const Recipient& recipient) const {
  uint64_t owed = 0;
  for (const SegmentInfo& segment : segments_)
    owed += recipient.account.CountOwed(segment.batches);
  for (const Held& held : memory_)
    owed += !held.on_disk && recipient.account.Owes(*held.parcel);
  return owed;
}

bool Outbox::IsDelivered(const BatchSpan& batches) const {
  return std::ranges::all_of(recipients_, [&](const Recipient& recipient) {
    return recipient.account.Owed(batches).empty();
  });
}

void Outbox::Restate(Recipient& recipient) {
  has_news_ |= recipient.account.Restate(*recipient.greeting, Runs());
  recipient.backlog_from = 0;
  recipient.backlog_end = recipient.live_from;
}

Load Outbox::FromMemory(const Account& account, uint64_t& from, uint64_t end,
                        size_t max_bytes) const {
  from = std::max(from, first_position_);
  Loader loader(max_bytes);
  for (uint64_t position = from; position < end; ++position) {
    const Held& held = memory_[position - first_position_];
    if (account.Owes(*held.parcel)) {
      if (!loader.Add(held.parcel, held.bytes)) break;
    } else if (position == from) {
      ++from;
    }
  }
  return loader.Finish();
}

Load Outbox::FromDisk(size_t aggregator, size_t max_bytes) {
  Recipient& recipient = recipients_[aggregator];
  std::erase_if(recipient.page, [&](const auto& parcel) {
    return !recipient.account.Owes(*parcel);
  });
  Loader loader(max_bytes);
  for (const auto& parcel : recipient.page) {
    if (!loader.Add(parcel, parcel->batch.SpaceUsedLong())) break;
  }
  if (!recipient.page.empty() || recipient.want) return loader.Finish();

  const size_t start =
      std::ranges::lower_bound(segments_, recipient.segment_from, {},
                               &SegmentInfo::number) -
      segments_.begin();
  for (size_t i = 0; i < segments_.size(); ++i) {
    const SegmentInfo& segment = segments_[(start + i) % segments_.size()];
    auto owed = recipient.account.Owed(segment.batches);
    if (owed.empty()) continue;
    recipient.want = {aggregator, segment, std::move(owed)};
    recipient.segment_from = segment.number;
    spool_woken_ = true;
    changed_.notify_all();
    return {};
  }
  recipient.segment_from = 0;
  return {};
}

void Outbox::TrimMemory() {
  while (!memory_.empty()) {
    Held& oldest = memory_.front();
    const BatchSpan span = BatchSpan::Of(*oldest.parcel);
    const bool delivered = IsDelivered(span);
    const bool done =
        delivered && (!spooled_ || write_position_ > first_position_);
    const size_t limit = delivered || oldest.on_disk
                             ? std::min(kCacheBytes, max_bytes_)
                             : max_bytes_;
    if (!done && (memory_.size() == 1 || memory_bytes_ <= limit)) return;

    for (Recipient& recipient : recipients_) {
      if (oldest.on_disk) break;
      Lose(recipient, v1::Loss::CAUSE_SPOOL_FULL, span,
           "the queue is full, so the oldest are dropped");
    }
    if (memory_.size() > 1 &&
        memory_[1].parcel->schema == oldest.parcel->schema) {
      memory_[1].schema_bytes += std::exchange(oldest.schema_bytes, 0);
    }
    memory_bytes_ -= oldest.bytes + oldest.schema_bytes;
    memory_.pop_front();
    write_position_ = std::max(write_position_, ++first_position_);
  }
}

void Outbox::Lose(Recipient& recipient, v1::Loss::Cause cause,
                  const BatchSpan& span, absl::string_view why) {
  const uint64_t lost = recipient.account.Lose(cause, span);
  if (lost == 0) return;
  has_news_ = true;
  lost_batches_ += lost;
  if (!recipient.repeats.IsNews(std::string(why), Clock::now())) return;
  spdlog::error("aggregator {}: losing batches ({} so far): {}",
                recipient.address, lost_batches_, std::string(why));
}

void Outbox::WakeAll() {
  for (Recipient& recipient : recipients_) recipient.woken = true;
  spool_woken_ = true;
  changed_.notify_all();
}

}  // namespace rdmascope
