#include "aggregator/store/process_log.h"

#include <algorithm>
#include <limits>
#include <vector>

#include "absl/strings/str_cat.h"
#include "common/protocol.h"
#include "common/resource_types.h"

namespace rdmascope {
namespace {

using store::v1::Observation;
using store::v1::ProcessRow;

const Observation& Latest(const ProcessRow& row) {
  return *row.observations().rbegin();
}

uint64_t Objects(const v1::ResourceCounts& counts) {
  return counts.ah() + counts.qp() + counts.cq() + counts.mr() + counts.pd();
}

bool SameCounts(const v1::ResourceCounts& a, const v1::ResourceCounts& b) {
  return a.ah_method() == b.ah_method() &&
         std::ranges::all_of(ResourceTypes(), [&](const ResourceType& type) {
           return type.In(a) == type.In(b);
         });
}

// Drops an inner observation that says nothing new, or else, if there are too
// many, the one whose neighbours are closest together.
void Thin(ProcessRow& row) {
  auto& seen = *row.mutable_observations();
  int victim = 0;
  int64_t least_loss = std::numeric_limits<int64_t>::max();
  for (int i = 1; i + 1 < seen.size(); ++i) {
    const bool redundant = SameCounts(seen[i - 1].counts(), seen[i].counts()) &&
                           SameCounts(seen[i].counts(), seen[i + 1].counts());
    const int64_t loss =
        redundant ? 0 : seen[i + 1].unix_ms() - seen[i - 1].unix_ms();
    if (loss < least_loss) {
      least_loss = loss;
      victim = i;
    }
  }
  if (least_loss == 0 || seen.size() > ProcessLog::kMaxObservations) {
    seen.DeleteSubrange(victim, 1);
  }
}

void Observe(const v1::ProcessUsage& usage, UnixMs time, ProcessRow& row) {
  auto& seen = *row.mutable_observations();
  if (seen.empty() || time > Latest(row).unix_ms()) {
    *row.mutable_process() = usage.process();
    row.clear_ah_detail();
    if (usage.has_ah_detail()) *row.mutable_ah_detail() = usage.ah_detail();
    // The usual case, in which Thin() would drop the latest.
    if (seen.size() > 1 && SameCounts(Latest(row).counts(), usage.counts()) &&
        SameCounts(seen[seen.size() - 2].counts(), usage.counts())) {
      return seen.rbegin()->set_unix_ms(time);
    }
  }
  Observation& added = *seen.Add();
  added.set_unix_ms(time);
  *added.mutable_counts() = usage.counts();
  for (int i = seen.size() - 1; i > 0 && seen[i - 1].unix_ms() > time; --i) {
    seen.SwapElements(i - 1, i);
  }
  Thin(row);
}

}  // namespace

bool SameCounts(const Observation& a, const Observation& b) {
  return SameCounts(a.counts(), b.counts());
}

std::string ProcessKey(const v1::Process& process,
                       const std::string& device_id) {
  // A process may rename itself, but a module has only its name.
  return absl::StrCat(process.pid(), "\n", process.start_time().seconds(), "\n",
                      process.start_time().nanos(), "\n",
                      process.pid() == 0 ? process.command() : "", "\n",
                      process.tenant(), "\n", process.job(), "\n", device_id);
}

void ProcessLog::Add(const Inventory& inventory, const v1::Batch& batch) {
  if (static_cast<size_t>(batch.processes_size()) == kMaxProcessRows) {
    table_.set_truncated(true);  // The agent has kept to the same cap.
  }
  // Known processes go first, so that none is taken for dead and evicted.
  std::vector<const v1::ProcessUsage*> unknown;
  for (const v1::ProcessUsage& usage : batch.processes()) {
    const auto found = row_by_key_.find(
        ProcessKey(usage.process(), inventory.devices[usage.device()]->id()));
    if (found == row_by_key_.end()) {
      unknown.push_back(&usage);
    } else {
      Observe(usage, batch.unix_ms(), *table_.mutable_rows(found->second));
    }
  }
  for (const v1::ProcessUsage* usage : unknown) {
    const std::string& device_id = inventory.devices[usage->device()]->id();
    const std::string key = ProcessKey(usage->process(), device_id);
    ProcessRow* row =
        row_by_key_.contains(key) ? nullptr : NewRow(key, batch.unix_ms());
    if (row == nullptr) continue;
    row->set_device_id(device_id);
    Observe(*usage, batch.unix_ms(), *row);
  }
}

void ProcessLog::Absorb(const store::v1::ProcessTable& table) {
  if (table.truncated()) table_.set_truncated(true);
  for (const ProcessRow& other : table.rows()) {
    const std::string key = ProcessKey(other.process(), other.device_id());
    const auto found = row_by_key_.find(key);
    if (found == row_by_key_.end()) {
      if (ProcessRow* row = NewRow(key, Latest(other).unix_ms())) *row = other;
      continue;
    }
    v1::ProcessUsage usage;
    *usage.mutable_process() = other.process();
    if (other.has_ah_detail()) *usage.mutable_ah_detail() = other.ah_detail();
    for (const Observation& seen : other.observations()) {
      *usage.mutable_counts() = seen.counts();
      Observe(usage, seen.unix_ms(), *table_.mutable_rows(found->second));
    }
  }
}

ProcessRow* ProcessLog::NewRow(const std::string& key, UnixMs now) {
  if (static_cast<size_t>(table_.rows_size()) < kMaxProcessRows) {
    row_by_key_[key] = table_.rows_size();
    return table_.add_rows();
  }
  table_.set_truncated(true);
  int victim = -1;
  uint64_t fewest = std::numeric_limits<uint64_t>::max();
  for (int i = 0; i < table_.rows_size(); ++i) {
    const Observation& latest = Latest(table_.rows(i));
    if (latest.unix_ms() < now && Objects(latest.counts()) < fewest) {
      fewest = Objects(latest.counts());
      victim = i;
    }
  }
  if (victim < 0) return nullptr;
  ProcessRow* row = table_.mutable_rows(victim);
  row_by_key_.erase(ProcessKey(row->process(), row->device_id()));
  row_by_key_[key] = victim;
  row->Clear();
  return row;
}

}  // namespace rdmascope
