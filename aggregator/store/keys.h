// The keys in RocksDB. Numbers are big-endian, so keys sort by them.

#ifndef RDMASCOPE_AGGREGATOR_STORE_KEYS_H_
#define RDMASCOPE_AGGREGATOR_STORE_KEYS_H_

#include <compare>
#include <cstdint>
#include <optional>
#include <string>

#include "absl/strings/string_view.h"
#include "aggregator/store/history.h"

namespace rdmascope {

// Long enough that a chunk's key and summary are a small part of it; short
// enough that the open block fits in memory.
inline constexpr int64_t kBlockMs = 3'600'000;

constexpr UnixMs BlockStart(UnixMs time) { return time - time % kBlockMs; }

// A self-contained share of one block of time. A block has one partition for
// what came on time, and one more each time late data reopens it, until they
// are merged.
struct PartitionId {
  UnixMs block = 0;
  uint32_t generation = 0;

  // The end of this partition's range of keys.
  PartitionId next() const { return {block, generation + 1}; }
  TimeRange time() const { return {block, block + kBlockMs - 1}; }
  auto operator<=>(const PartitionId&) const = default;
};

namespace keys {

// The first byte of a key.
enum Table : char {
  kData = 'D',
  kHosts = 'H',
  kJournal = 'J',  // In a column family of its own.
  kNotes = 'N',
  kSealed = 'S',
};

inline constexpr char kFormatVersion[] = "version";
inline constexpr char kAgeCut[] = "age_cut";
inline constexpr char kSizeCut[] = "size_cut";

std::string Host(absl::string_view host_id);
std::string Notes(absl::string_view host_id);

// The start of a partition's keys in kData, kJournal or kSealed.
std::string Partition(Table table, PartitionId partition);

// Nothing if the key is too short.
std::optional<PartitionId> PartitionOf(absl::string_view key);

std::string Journal(PartitionId partition, uint64_t entry);

// What the keys of a sealed partition's tables start with. An index's ends with
// the host's id, and the others with Ordinal().
std::string Indexes(PartitionId partition);
std::string Manifests(PartitionId partition);
std::string Processes(PartitionId partition);
// `counter` is "scope/name".
std::string Chunks(PartitionId partition, absl::string_view counter);
std::string Ordinal(uint32_t ordinal);

}  // namespace keys
}  // namespace rdmascope

#endif  // RDMASCOPE_AGGREGATOR_STORE_KEYS_H_
