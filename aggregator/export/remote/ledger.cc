#include "aggregator/export/remote/ledger.h"

#include <snappy.h>

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "aggregator/store/coding.h"
#include "common/status_macros.h"
#include "common/text.h"

namespace rdmascope {
namespace {

using store::v1::ExportedHost;

constexpr char kCursor = 'C';
constexpr char kGaps = 'G';
constexpr char kHosts = 'H';
constexpr char kRequests = 'Q';

// What is needed without the series comes first, and is not compressed.
constexpr size_t kHeadBytes = 9;

std::string Encode(const ExportedHost& host) {
  const std::string plain = host.SerializeAsString();
  std::string packed;
  snappy::Compress(plain.data(), plain.size(), &packed);
  const bool live =
      std::ranges::any_of(host.series(), &store::v1::ExportedSeries::live);
  return absl::StrCat(BigEndian(host.heard_ms(), 8), BigEndian(live, 1),
                      packed);
}

UnixMs TimeAtStart(absl::string_view bytes) {
  return static_cast<UnixMs>(FromBigEndian(bytes.substr(0, 8)));
}

Ledger::Host HeadOf(absl::string_view value) {
  return {TimeAtStart(value), value[8] != 0};
}

absl::Status Damaged(absl::string_view key) {
  return absl::InternalError(
      absl::StrCat("the key ", Quoted(key),
                   " in the folder export is damaged; see --verify"));
}

}  // namespace

absl::StatusOr<std::unique_ptr<Ledger>> Ledger::Open(Database& database,
                                                     const std::string& name) {
  std::unique_ptr<Ledger> ledger(new Ledger(database, name));
  RETURN_IF_ERROR(ledger->Recover());
  return ledger;
}

std::string Ledger::Key(char table, absl::string_view rest) const {
  return absl::StrCat(absl::string_view(&table, 1), name_, rest);
}

std::string Ledger::GapKey(const GapId& id) const {
  return Key(kGaps, BigEndian(id.first, 8) + id.second);
}

std::string Ledger::RequestKey(Lane lane, uint64_t position) const {
  return Key(kRequests, BigEndian(lane, 1) + BigEndian(position, 8));
}

absl::Status Ledger::ForEach(
    char table,
    const std::function<bool(absl::string_view, absl::string_view)>& visit) {
  const std::string begin = Key(table);
  std::string end = begin;
  ++end.back();
  const auto each = [&](auto key, auto value) -> absl::StatusOr<bool> {
    if (!visit(key.substr(begin.size()), value)) return Damaged(key);
    return true;
  };
  return database_.ForRange(begin, end, each);
}

absl::Status Ledger::Recover() {
  RETURN_IF_ERROR(ForEach(kCursor, [&](auto, absl::string_view value) {
    return cursor_.emplace().ParseFromString(std::string(value));
  }));
  RETURN_IF_ERROR(ForEach(kHosts, [&](auto id, absl::string_view value) {
    if (value.size() < kHeadBytes) return false;
    hosts_[std::string(id)] = HeadOf(value);
    return true;
  }));
  RETURN_IF_ERROR(ForEach(kGaps, [&](auto id, absl::string_view value) {
    if (id.size() < 8 || value.size() < kHeadBytes) return false;
    gaps_[{TimeAtStart(id), std::string(id.substr(8))}] = {HeadOf(value).heard};
    return true;
  }));
  return ForEach(kRequests, [&](absl::string_view id, absl::string_view value) {
    if (id.size() != 9 || (id[0] & ~1) != 0 || value.size() < 4) return false;
    std::deque<Request>& queue = queues_[id[0] == 0 ? kOnTime : kLate];
    queue.push_back({FromBigEndian(id.substr(1)),
                     static_cast<uint32_t>(FromBigEndian(value.substr(0, 4))),
                     std::string(value.substr(4)),
                     /*in_doubt=*/queue.empty()});
    return true;
  });
}

void Ledger::SetCursor(const store::v1::ExportCursor& cursor) {
  cursor_ = cursor;
  changes_.Put(Key(kCursor), cursor.SerializeAsString());
}

absl::StatusOr<ExportedHost> Ledger::ReadSeries(const std::string& key) const {
  ASSIGN_OR_RETURN(const std::optional<std::string> value, database_.Get(key));
  ExportedHost host;
  std::string plain;
  if (value && value->size() >= kHeadBytes &&
      snappy::Uncompress(value->data() + kHeadBytes, value->size() - kHeadBytes,
                         &plain) &&
      host.ParseFromString(plain)) {
    return host;
  }
  return Damaged(key);
}

absl::StatusOr<ExportedHost> Ledger::ReadHost(const std::string& id) const {
  return ReadSeries(Key(kHosts, id));
}

void Ledger::PutHost(const std::string& id, const ExportedHost& host) {
  const std::string value = Encode(host);
  hosts_[id] = HeadOf(value);
  changes_.Put(Key(kHosts, id), value);
}

void Ledger::DropHost(const std::string& id) {
  changes_.Delete(Key(kHosts, id));
  hosts_.erase(id);
}

absl::StatusOr<ExportedHost> Ledger::ReadGap(const GapId& id) const {
  return ReadSeries(GapKey(id));
}

void Ledger::PutGap(const std::string& host_id, const ExportGap& gap) {
  const GapId id(gap.end, host_id);
  gaps_[id] = {gap.before.heard_ms()};
  changes_.Put(GapKey(id), Encode(gap.before));
}

void Ledger::DropGap(const GapId& id) {
  changes_.Delete(GapKey(id));
  gaps_.erase(id);
}

void Ledger::Enqueue(Lane lane, uint32_t samples, std::string body) {
  std::deque<Request>& queue = queues_[lane];
  const uint64_t position = queue.empty() ? 0 : queue.back().position + 1;
  changes_.Put(RequestKey(lane, position), BigEndian(samples, 4) + body);
  queue.push_back({position, samples, std::move(body)});
}

void Ledger::Dequeue(Lane lane) {
  changes_.Delete(RequestKey(lane, queues_[lane].front().position));
  queues_[lane].pop_front();
}

absl::Status Ledger::Commit() {
  return database_.Write(changes_, Database::Durability::kSynced);
}

}  // namespace rdmascope
