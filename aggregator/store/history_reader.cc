// The store's way out.

#include "aggregator/store/history_reader.h"

#include <algorithm>
#include <deque>
#include <optional>
#include <utility>
#include <vector>

#include "aggregator/store/host_registry.h"
#include "aggregator/store/partition.h"
#include "aggregator/store/prefetch.h"
#include "aggregator/store/sealed_reader.h"
#include "aggregator/store/store.h"
#include "common/status_macros.h"

namespace rdmascope {
namespace {

// Every question looks at these.
void PrefetchNames(const std::vector<HostLife>& lives) {
  for (const HostLife& life : lives) {
    Prefetch(life.host());
    for (const auto& source : life.whole.inventory->sources) Prefetch(source);
  }
  for (const HostLife& life : lives) {
    Prefetch(life.host().id());
    Prefetch(life.host().interval());
  }
}

}  // namespace

struct HistoryReader::Partitions {
  SealedReader::Shared shared;
  std::deque<std::pair<TimeRange, SealedReader>> sealed;
  std::vector<std::pair<TimeRange, std::shared_ptr<const OpenPartition>>> open;
  UnixMs kept_from = 0;
  uint64_t opened = 0;
};

HistoryReader::HistoryReader(const Store& store, const Selection& selection)
    : store_(store) {
  // The snapshot must be of the partitions that are listed.
  const std::lock_guard lock(store.state_mutex_);
  partitions_.reset(new Partitions{{*store.database_, *store.interner_,
                                    *store.manifests_, Selector(selection)}});
  partitions_->opened = store.partitions_opened_;
  partitions_->kept_from = std::max(store.age_cut_, store.size_cut_);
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

bool HistoryReader::MissesAPartition() const {
  const std::lock_guard lock(store_.state_mutex_);
  return partitions_->opened != store_.partitions_opened_;
}

absl::Status HistoryReader::Complete(HostHistory& history) {
  history.presence.clear();
  history.chunks.clear();
  history.processes.clear();
  history.buffers.clear();
  const HostLife& life = history.life;
  const TimeRange alive = life.whole.time;
  const Selection& selection = partitions_->shared.selector.selection();
  history.passed_over =
      selection.unless_calm != nullptr &&
      selection.time.first >= partitions_->kept_from &&
      (life.calm.*selection.unless_calm).Contains(selection.time);
  if (history.passed_over) {
    history.presence.push_back(
        {life.whole.inventory, {selection.time.first, alive.last}});
    return absl::OkStatus();
  }

  const std::string& id = life.host().id();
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
  HostSpan only = HostSpan::Only(host_id);
  std::vector<HostLife> lives;
  RETURN_IF_ERROR(
      store_.hosts_
          ->TakeLives(partitions_->shared.selector.selection().wants_host, only,
                      lives)
          .status());
  if (lives.empty()) return false;
  history.life = std::move(lives.front());
  RETURN_IF_ERROR(Complete(history));
  return true;
}

absl::Status Store::Scan(
    const Selection& selection,
    const std::function<absl::Status(const HostHistory&)>& visit) const {
  std::optional<HistoryReader> reader;
  HostSpan rest = selection.hosts;
  std::vector<HostLife> lives;
  HostHistory history;
  for (bool more = true; more;) {
    ASSIGN_OR_RETURN(more,
                     hosts_->TakeLives(selection.wants_host, rest, lives));
    // A life must not tell of batches that the reader cannot find.
    if (!reader || reader->MissesAPartition()) {
      history = {};
      reader.emplace(*this, selection);
    }
    PrefetchNames(lives);
    for (HostLife& life : lives) {
      history.life = std::move(life);
      RETURN_IF_ERROR(reader->Complete(history));
      RETURN_IF_ERROR(visit(history));
    }
  }
  return absl::OkStatus();
}

std::vector<HostSpan> Store::Divide(size_t most) const {
  return hosts_->Divide(most);
}

}  // namespace rdmascope
