#include "aggregator/ingest/roster.h"

#include <algorithm>
#include <limits>

#include "absl/strings/str_cat.h"
#include "common/status_macros.h"
#include "common/text.h"

namespace rdmascope {
namespace {

// A batch read this long after another stream began is not a last one that was
// still on its way.
constexpr int64_t kOverlapMs = 2'000;

}  // namespace

absl::StatusOr<std::unique_ptr<Roster::Seat>> Roster::Join(
    const std::string& host_id) {
  const std::lock_guard lock(mutex_);
  const auto host = hosts_.try_emplace(host_id).first;
  std::list<Stream>& streams = host->second.streams;
  if (streams.size() == kMaxStreams) {
    return absl::UnavailableError(absl::StrCat("host ", Quoted(host_id),
                                               " is at the limit of ",
                                               kMaxStreams, " streams"));
  }
  return std::unique_ptr<Seat>(
      new Seat(*this, host, streams.emplace(streams.end())));
}

Roster::Seat::~Seat() {
  const std::lock_guard lock(roster_.mutex_);
  host_->second.streams.erase(stream_);
  if (host_->second.streams.empty()) roster_.hosts_.erase(host_);
}

absl::Status Roster::Seat::BeginRun(const Delivery& delivery) {
  auto& [streams, contenders] = host_->second;
  const uint64_t run_id = delivery.schema->run_id;
  const std::string& boot_id = delivery.schema->inventory->host->boot_id();
  const UnixMs now = delivery.arrival_ms;
  const auto known = std::ranges::find(contenders, run_id, &Contender::run_id);
  if (std::ranges::any_of(streams, [&](const Stream& other) {
        return &other != &*stream_ && other.run_id != run_id &&
               other.boot_id == boot_id && now <= other.live_until;
      })) {
    if (known == contenders.end()) {
      if (contenders.size() == kMaxStreams)
        contenders.erase(contenders.begin());
      contenders.push_back({run_id, boot_id, now});
    }
    return absl::UnavailableError(absl::StrCat(
        "another agent has just reported as host ", Quoted(host_->first),
        " from the same boot; this one is let in once that proves to be gone, "
        "or a clone"));
  }
  if (known != contenders.end()) contenders.erase(known);
  *stream_ = {run_id, boot_id, now, now, std::numeric_limits<int64_t>::max()};
  return absl::OkStatus();
}

absl::Status Roster::Seat::Observe(Delivery& delivery) {
  const v1::Batch* fresh = delivery.Fresh();
  if (fresh == nullptr) return absl::OkStatus();
  const std::lock_guard lock(roster_.mutex_);
  Stream& own = *stream_;
  if (own.run_id != delivery.schema->run_id) {
    RETURN_IF_ERROR(BeginRun(delivery));
  }
  const UnixMs now = delivery.arrival_ms;
  const int64_t monotonic_ms = fresh->monotonic_us() / 1000;
  own.lag_ms = std::min(own.lag_ms, now - monotonic_ms);
  own.live_until = now + delivery.schema->inventory->max_gap_ms();

  const auto outlived = [&](UnixMs since) {
    return own.since <= since && monotonic_ms + own.lag_ms > since + kOverlapMs;
  };
  for (const Stream& other : host_->second.streams) {
    if (&other != &own && now <= other.live_until && outlived(other.since)) {
      delivery.twins.push_back({other.run_id});
    }
  }
  std::erase_if(host_->second.contenders, [&](const Contender& other) {
    if (other.boot_id != own.boot_id || !outlived(other.since)) return false;
    delivery.twins.push_back({other.run_id, /*same_boot=*/true});
    return true;
  });
  return absl::OkStatus();
}

}  // namespace rdmascope
