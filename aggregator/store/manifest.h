// A manifest stores the tracks and inventories that one host had in one
// partition, with each description that they share written once.

#ifndef RDMASCOPE_AGGREGATOR_STORE_MANIFEST_H_
#define RDMASCOPE_AGGREGATOR_STORE_MANIFEST_H_

#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "aggregator/store/history.h"

namespace rdmascope {

class Interner;

// All arguments must be interned, and outlive the writer.
class ManifestWriter {
 public:
  // Both return the index in the manifest.
  uint32_t Add(const Track& track);
  uint32_t Add(const Inventory& inventory);

  std::string bytes() const { return manifest_.SerializeAsString(); }

 private:
  uint32_t AddPart(const google::protobuf::Message& part,
                   google::protobuf::RepeatedPtrField<std::string>& list);

  store::v1::Manifest manifest_;
  std::map<const void*, uint32_t> indexes_;
};

struct Manifest {
  std::vector<std::shared_ptr<const Track>> tracks;
  std::vector<std::shared_ptr<const Inventory>> inventories;
};

class ManifestReader {
 public:
  explicit ManifestReader(Interner& interner) : interner_(interner) {}

  // Valid until the next call. Reading the same bytes again costs nothing.
  absl::StatusOr<const Manifest*> Read(const std::string& bytes);

 private:
  Interner& interner_;
  std::string bytes_;
  Manifest manifest_;
};

}  // namespace rdmascope

#endif  // RDMASCOPE_AGGREGATOR_STORE_MANIFEST_H_
