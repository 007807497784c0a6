#ifndef RDMASCOPE_AGGREGATOR_STORE_HOST_REGISTRY_H_
#define RDMASCOPE_AGGREGATOR_STORE_HOST_REGISTRY_H_

#include <cstdint>
#include <functional>
#include <map>
#include <mutex>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "aggregator/store/history.h"
#include "aggregator/store/host_schema.h"
#include "common/sequence_set.h"

namespace rdmascope {

// Every host that has history, and which of its batches are stored.
// Thread-safe.
class HostRegistry {
 public:
  // Call once the batch is durable. Noting it twice changes nothing.
  void Note(const HostSchema& schema, const v1::Batch& batch);

  bool Has(const HostSchema& schema, uint64_t sequence) const;
  std::vector<v1::SequenceRange> Stored(const std::string& host_id) const;

  // By id. If `wanted` is unset, all.
  std::vector<HostLife> Lives(
      const std::function<bool(const HostLife&)>& wanted) const;

  // Forgets the hosts last heard before `time`, and returns their ids.
  std::vector<std::string> ForgetBefore(UnixMs time);

  // A host's HostRecord. The host must be known.
  std::string Save(const std::string& host_id) const;
  absl::Status Load(absl::string_view bytes, Interner& interner);

 private:
  struct Run {
    uint64_t id;
    SequenceSet stored;
  };
  struct Entry {
    HostLife life;
    std::vector<Run> runs;  // Least recently heard first.

    SequenceSet& Touch(uint64_t run_id);
    std::vector<v1::SequenceRange> Ranges() const;
  };

  mutable std::mutex mutex_;
  std::map<std::string, Entry> hosts_;
};

}  // namespace rdmascope

#endif  // RDMASCOPE_AGGREGATOR_STORE_HOST_REGISTRY_H_
