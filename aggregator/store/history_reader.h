#ifndef RDMASCOPE_AGGREGATOR_STORE_HISTORY_READER_H_
#define RDMASCOPE_AGGREGATOR_STORE_HISTORY_READER_H_

#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "aggregator/store/selection.h"

namespace rdmascope {

class Store;

// Reads a selection of single hosts, cheaply if their ids ascend. It sees all
// that was committed before it was made.
class HistoryReader {
 public:
  // The arguments must outlive this.
  HistoryReader(const Store& store, const Selection& selection);
  ~HistoryReader();

  // Whether one has been opened since this was made.
  bool MissesAPartition() const;

  // Fills in all else of a history that has its `life`.
  absl::Status Complete(HostHistory& history);

  // False if the store has no such host, or the selection does not want it.
  absl::StatusOr<bool> Read(const std::string& host_id, HostHistory& history);

 private:
  struct Partitions;

  const Store& store_;
  std::unique_ptr<Partitions> partitions_;
};

}  // namespace rdmascope

#endif  // RDMASCOPE_AGGREGATOR_STORE_HISTORY_READER_H_
