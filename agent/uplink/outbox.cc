#include "agent/uplink/outbox.h"

#include <algorithm>
#include <iterator>
#include <utility>

namespace rdmascope {
namespace {

// Well under the 4 MiB that gRPC receives.
constexpr size_t kRequestBytes = size_t{256} << 10;
// The most backlog that a live batch can find ahead of it.
constexpr size_t kWindowBytes = size_t{1} << 20;

}  // namespace

Outbox::Queue::Iterator Outbox::Queue::Erase(Iterator batch) {
  bytes -= batch->second.bytes;
  return batches.erase(batch);
}

void Outbox::Queue::MoveTo(Queue& other, Iterator batch) {
  bytes -= batch->second.bytes;
  other.bytes += batch->second.bytes;
  other.batches.insert(batches.extract(batch));
}

size_t Outbox::Push(std::shared_ptr<const Parcel> parcel) {
  size_t cost = parcel->batch.SpaceUsedLong();
  // The first batch of a schema pays for it.
  if (parcel->schema != last_pushed_schema_) {
    last_pushed_schema_ = parcel->schema;
    cost += parcel->schema->SpaceUsedLong();
  }
  const Key key = {RunIndex(parcel->schema->run_id()),
                   parcel->batch.sequence()};
  if (key.run == run_ids_.size()) run_ids_.push_back(parcel->schema->run_id());
  Forget(run_ids_[key.run], key.sequence, key.sequence);

  size_t dropped = 0;
  for (; size() > 0 && bytes() + cost > max_bytes_; ++dropped) DropOldest();
  live_.batches[key] = {std::move(parcel), cost};
  live_.bytes += cost;
  return dropped;
}

v1::ReportRequest Outbox::StartStream() {
  for (Queue* queue : {&in_flight_, &live_}) {
    while (!queue->batches.empty())
      queue->MoveTo(backlog_, queue->batches.begin());
  }
  const auto newest = std::prev(backlog_.batches.end());
  last_sent_schema_ = newest->second.parcel->schema;
  backlog_.MoveTo(live_, newest);
  answered_ = false;

  v1::ReportRequest request;
  *request.mutable_schema() = *last_sent_schema_;
  return request;
}

std::optional<v1::ReportRequest> Outbox::NextRequest() {
  const bool is_live = !live_.batches.empty();
  Queue& queue = is_live ? live_ : backlog_;
  // The backlog leaves half of the window to live batches.
  const size_t window = is_live ? 2 * kWindowBytes : kWindowBytes;
  if (!answered_ || queue.batches.empty() || in_flight_.bytes >= window)
    return std::nullopt;

  v1::ReportRequest request;
  const auto& schema = queue.batches.begin()->second.parcel->schema;
  if (schema != last_sent_schema_) {
    if (!in_flight_.batches.empty()) return std::nullopt;
    last_sent_schema_ = schema;
    *request.mutable_schema() = *schema;
  }
  for (size_t taken = 0; taken < kRequestBytes && !queue.batches.empty();) {
    const auto& [parcel, cost] = queue.batches.begin()->second;
    if (parcel->schema != last_sent_schema_) break;
    *request.add_batches() = parcel->batch;
    taken += cost;
    queue.MoveTo(in_flight_, queue.batches.begin());
  }
  return request;
}

void Outbox::Settle(const v1::ReportResponse& response) {
  answered_ = true;
  for (const v1::SequenceRange& range : response.stored()) {
    Forget(range.run_id(), range.first(), range.last());
  }
  for (const v1::Refusal& refusal : response.refused()) {
    Forget(refusal.run_id(), refusal.sequence(), refusal.sequence());
  }
}

size_t Outbox::DropLastSchema() {
  const size_t before = size();
  for (Queue* queue : {&live_, &backlog_, &in_flight_}) {
    for (auto batch = queue->batches.begin(); batch != queue->batches.end();) {
      batch = batch->second.parcel->schema == last_sent_schema_
                  ? queue->Erase(batch)
                  : std::next(batch);
    }
  }
  return before - size();
}

size_t Outbox::RunIndex(uint64_t run_id) const {
  return std::ranges::find(run_ids_, run_id) - run_ids_.begin();
}

void Outbox::Forget(uint64_t run_id, uint64_t first, uint64_t last) {
  const size_t run = RunIndex(run_id);
  for (Queue* queue : {&live_, &backlog_, &in_flight_}) {
    auto batch = queue->batches.lower_bound({run, first});
    while (batch != queue->batches.end() && batch->first <= Key{run, last}) {
      batch = queue->Erase(batch);
    }
  }
}

void Outbox::DropOldest() {
  Queue* oldest = nullptr;
  for (Queue* queue : {&live_, &backlog_, &in_flight_}) {
    if (queue->batches.empty()) continue;
    if (oldest == nullptr ||
        queue->batches.begin()->first < oldest->batches.begin()->first) {
      oldest = queue;
    }
  }
  oldest->Erase(oldest->batches.begin());
}

}  // namespace rdmascope
