#include "aggregator/store/keys.h"

#include "absl/strings/str_cat.h"
#include "aggregator/store/coding.h"

namespace rdmascope::keys {

std::string Host(absl::string_view host_id) {
  return absl::StrCat(std::string(1, kHosts), host_id);
}

std::string Notes(absl::string_view host_id) {
  return absl::StrCat(std::string(1, kNotes), host_id);
}

std::string Partition(Table table, PartitionId partition) {
  return absl::StrCat(std::string(1, table), BigEndian(partition.block, 8),
                      BigEndian(partition.generation, 4));
}

std::optional<PartitionId> PartitionOf(absl::string_view key) {
  if (key.size() < 13) return std::nullopt;
  return PartitionId{static_cast<UnixMs>(FromBigEndian(key.substr(1, 8))),
                     static_cast<uint32_t>(FromBigEndian(key.substr(9, 4)))};
}

std::string Journal(PartitionId partition, uint64_t entry) {
  return absl::StrCat(Partition(kJournal, partition), BigEndian(entry, 8));
}

std::string Indexes(PartitionId partition) {
  return Partition(kData, partition) + 'i';
}

std::string Manifests(PartitionId partition) {
  return Partition(kData, partition) + 'm';
}

std::string Processes(PartitionId partition) {
  return Partition(kData, partition) + 'p';
}

std::string Chunks(PartitionId partition, absl::string_view counter) {
  std::string key = Partition(kData, partition) + 'c';
  PutVarint(counter.size(), key);
  absl::StrAppend(&key, counter);
  return key;
}

std::string Ordinal(uint32_t ordinal) { return BigEndian(ordinal, 4); }

}  // namespace rdmascope::keys
