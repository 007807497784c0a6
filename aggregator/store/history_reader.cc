// The store's way out.

#include "aggregator/store/history_reader.h"

#include <deque>
#include <utility>
#include <vector>

#include "aggregator/store/host_registry.h"
#include "aggregator/store/partition.h"
#include "aggregator/store/sealed_reader.h"
#include "aggregator/store/store.h"
#include "common/status_macros.h"

namespace rdmascope {

struct HistoryReader::Partitions {
  SealedReader::Shared shared;
  std::deque<std::pair<TimeRange, SealedReader>> sealed;
  std::vector<std::pair<TimeRange, std::shared_ptr<const OpenPartition>>> open;
};

HistoryReader::HistoryReader(const Store& store, const Selection& selection)
    : store_(store) {
  // The snapshot must be of the partitions that are listed.
  const std::lock_guard lock(store.state_mutex_);
  partitions_.reset(new Partitions{{*store.database_, *store.interner_,
                                    *store.manifests_, Selector(selection)}});
  for (const auto& [id, partition] : store.partitions_) {
    if (!id.time().Overlaps(selection.time)) continue;
    if (partition.memory != nullptr) {
      partitions_->open.emplace_back(id.time(), partition.memory);
    } else if (partition.sealed) {
      partitions_->sealed.emplace_back(id.time(),
                                       SealedReader(partitions_->shared, id));
    }
  }
}

HistoryReader::~HistoryReader() = default;

absl::Status HistoryReader::Complete(HostHistory& history) {
  history.presence.clear();
  history.chunks.clear();
  history.processes.clear();
  history.buffers.clear();
  const std::string& id = history.life.host().id();
  const TimeRange alive = history.life.whole.time;
  for (auto& [time, reader] : partitions_->sealed) {
    if (time.Overlaps(alive)) RETURN_IF_ERROR(reader.Read(id, history));
  }
  for (const auto& [time, partition] : partitions_->open) {
    if (!time.Overlaps(alive)) continue;
    partition->Read(id, partitions_->shared.selector, history);
    history.buffers.push_back(partition);
  }
  return absl::OkStatus();
}

absl::StatusOr<bool> HistoryReader::Read(const std::string& host_id,
                                         HostHistory& history) {
  ASSIGN_OR_RETURN(
      std::vector<HostLife> lives,
      store_.hosts_->Lives(partitions_->shared.selector.selection().wants_host,
                           &host_id));
  if (lives.empty()) return false;
  history.life = std::move(lives.front());
  RETURN_IF_ERROR(Complete(history));
  return true;
}

absl::Status Store::Scan(
    const Selection& selection,
    const std::function<absl::Status(const HostHistory&)>& visit) const {
  ASSIGN_OR_RETURN(std::vector<HostLife> lives,
                   hosts_->Lives(selection.wants_host));
  HistoryReader reader(*this, selection);
  HostHistory history;
  for (HostLife& life : lives) {
    history.life = std::move(life);
    RETURN_IF_ERROR(reader.Complete(history));
    RETURN_IF_ERROR(visit(history));
  }
  return absl::OkStatus();
}

}  // namespace rdmascope
