// A manifest stores the tracks and inventories that one host had in one
// partition, with each description that they share written once.

#ifndef RDMASCOPE_AGGREGATOR_STORE_MANIFEST_H_
#define RDMASCOPE_AGGREGATOR_STORE_MANIFEST_H_

#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/status/statusor.h"
#include "aggregator/store/history.h"

namespace rdmascope {

class Interner;

struct Manifest {
  static absl::StatusOr<Manifest> Parse(absl::string_view bytes,
                                        Interner& interner);

  std::vector<std::shared_ptr<const Track>> tracks;
  std::vector<std::shared_ptr<const Inventory>> inventories;
};

// That of a manifest's bytes.
uint64_t FingerprintOf(absl::string_view bytes);

// All arguments must be interned.
class ManifestWriter {
 public:
  // Both return the index in the manifest.
  uint32_t Add(const std::shared_ptr<const Track>& track);
  uint32_t Add(const std::shared_ptr<const Inventory>& inventory);

  std::string bytes() const { return stored_.SerializeAsString(); }
  const Manifest& manifest() const { return manifest_; }

 private:
  uint32_t AddPart(const google::protobuf::Message& part,
                   google::protobuf::RepeatedPtrField<std::string>& list);

  Manifest manifest_;
  store::v1::Manifest stored_;
  std::map<const void*, uint32_t> indexes_;
};

// Parsing a host's manifest costs far more than the rest of reading it, and a
// steady host's is the same from block to block. Thread-safe.
class ManifestCache {
 public:
  // Null if it is not there.
  std::shared_ptr<const Manifest> Find(const std::string& host_id,
                                       uint64_t fingerprint);

  // Keeps it if there is room.
  std::shared_ptr<const Manifest> Add(const std::string& host_id,
                                      uint64_t fingerprint, Manifest manifest);

  // Forgets those that have not been used for an hour or two. Call it often.
  void Sweep(UnixMs now);

 private:
  struct Entry {
    // Or one host could pass its manifest off as another's.
    std::string host_id;
    std::shared_ptr<const Manifest> manifest;
    size_t weight;
    bool used = true;
  };

  std::mutex mutex_;
  absl::flat_hash_map<uint64_t, Entry> entries_;
  size_t weight_ = 0;
  UnixMs last_sweep_ = 0;
};

}  // namespace rdmascope

#endif  // RDMASCOPE_AGGREGATOR_STORE_MANIFEST_H_
