#ifndef RDMASCOPE_AGGREGATOR_STORE_PROCESS_LOG_H_
#define RDMASCOPE_AGGREGATOR_STORE_PROCESS_LOG_H_

#include <string>

#include "absl/container/flat_hash_map.h"
#include "aggregator/store/history.h"

namespace rdmascope {

bool SameCounts(const store::v1::Observation& a,
                const store::v1::Observation& b);

// Equal for the rows of one process on one device.
std::string ProcessKey(const v1::Process& process,
                       const std::string& device_id);

// One host's processes in one partition, in bounded space: kMaxProcessRows
// rows of kMaxObservations each. Whatever is kept is a true reading.
class ProcessLog {
 public:
  static constexpr int kMaxObservations = 16;

  void Add(const Inventory& inventory, const v1::Batch& batch);

  // Adds another log's rows, each of which has an observation.
  void Absorb(const store::v1::ProcessTable& table);

  const store::v1::ProcessTable& table() const { return table_; }

 private:
  // An empty row under `key`, or null if all hold processes seen since `now`.
  store::v1::ProcessRow* NewRow(const std::string& key, UnixMs now);

  store::v1::ProcessTable table_;
  absl::flat_hash_map<std::string, int> row_by_key_;
};

}  // namespace rdmascope

#endif  // RDMASCOPE_AGGREGATOR_STORE_PROCESS_LOG_H_
