#include "aggregator/store/host_registry.h"

#include <algorithm>

#include "aggregator/store/interner.h"

namespace rdmascope {
namespace {

// A batch of a forgotten run would be stored again, but not counted again:
// queries skip a reading whose monotonic time they have passed.
constexpr size_t kMaxRuns = 64;

constexpr size_t kMaxFormerNames = 16;

constexpr size_t kMaxAbsences = 64;

// Call before `life` takes in the batch at `time`.
void NoteReturn(UnixMs time, HostLife& life) {
  const Presence& whole = life.whole;
  if (whole.farewell == v1::FAREWELL_HOST_DEPARTING && time > whole.time.last) {
    if (life.absences.size() == kMaxAbsences)
      life.absences.erase(life.absences.begin());
    life.absences.push_back({whole.time.last, time});
  }
  // A backlog may show that it was back sooner.
  for (TimeRange& absence : life.absences) {
    if (time > absence.first) absence.last = std::min(absence.last, time);
  }
}

void NoteFormerName(const std::string& name, HostLife& life) {
  std::vector<std::string>& names = life.former_names;
  if (name == life.host().name() || std::ranges::count(names, name) > 0) return;
  if (names.size() == kMaxFormerNames) names.erase(names.begin());
  names.push_back(name);
}

}  // namespace

SequenceSet& HostRegistry::Entry::Touch(uint64_t run_id) {
  const auto run = std::ranges::find(runs, run_id, &Run::id);
  if (run != runs.end()) {
    std::rotate(run, run + 1, runs.end());
  } else {
    if (runs.size() == kMaxRuns) runs.erase(runs.begin());
    runs.push_back({run_id});
  }
  return runs.back().stored;
}

std::vector<v1::SequenceRange> HostRegistry::Entry::Ranges() const {
  std::vector<v1::SequenceRange> ranges;
  for (const Run& run : runs) {
    for (const SequenceSet::Range& stored : run.stored.ranges()) {
      v1::SequenceRange& range = ranges.emplace_back();
      range.set_run_id(run.id);
      range.set_first(stored.first);
      range.set_last(stored.last);
    }
  }
  return ranges;
}

void HostRegistry::Note(const HostSchema& schema, const v1::Batch& batch) {
  const std::lock_guard lock(mutex_);
  Entry& entry = hosts_[schema.host_id()];
  entry.Touch(schema.run_id).Add(batch.sequence());

  const UnixMs time = batch.unix_ms();
  Presence& whole = entry.life.whole;
  if (whole.inventory == nullptr) whole = {schema.inventory, {time, time}};
  NoteReturn(time, entry.life);
  whole.time.first = std::min(whole.time.first, time);
  std::shared_ptr<const Inventory> older = schema.inventory;
  if (time >= whole.time.last) {
    whole.time.last = time;
    whole.farewell = batch.farewell();
    whole.inventory.swap(older);
  }
  NoteFormerName(older->host->name(), entry.life);
}

bool HostRegistry::Has(const HostSchema& schema, uint64_t sequence) const {
  const std::lock_guard lock(mutex_);
  const auto host = hosts_.find(schema.host_id());
  return host != hosts_.end() &&
         std::ranges::any_of(host->second.runs, [&](const Run& run) {
           return run.id == schema.run_id && run.stored.Contains(sequence);
         });
}

std::vector<v1::SequenceRange> HostRegistry::Stored(
    const std::string& host_id) const {
  const std::lock_guard lock(mutex_);
  const auto host = hosts_.find(host_id);
  if (host == hosts_.end()) return {};
  return host->second.Ranges();
}

std::vector<HostLife> HostRegistry::Lives(
    const std::function<bool(const HostLife&)>& wanted) const {
  const std::lock_guard lock(mutex_);
  std::vector<HostLife> lives;
  for (const auto& [id, entry] : hosts_) {
    if (!wanted || wanted(entry.life)) lives.push_back(entry.life);
  }
  return lives;
}

std::vector<std::string> HostRegistry::ForgetBefore(UnixMs time) {
  const std::lock_guard lock(mutex_);
  std::vector<std::string> ids;
  for (const auto& [id, entry] : hosts_) {
    if (entry.life.whole.time.last < time) ids.push_back(id);
  }
  for (const std::string& id : ids) hosts_.erase(id);
  return ids;
}

std::string HostRegistry::Save(const std::string& host_id) const {
  const std::lock_guard lock(mutex_);
  const Entry& entry = hosts_.at(host_id);
  const Presence& whole = entry.life.whole;
  store::v1::HostRecord record;
  v1::Schema& latest = *record.mutable_latest();
  *latest.mutable_host() = *whole.inventory->host;
  for (const auto& device : whole.inventory->devices) {
    *latest.add_devices() = *device;
  }
  for (const auto& source : whole.inventory->sources) {
    *latest.add_sources() = source;
  }
  for (const auto& name : entry.life.former_names) {
    record.add_former_names(name);
  }
  for (const TimeRange& absence : entry.life.absences) {
    store::v1::Absence& stored = *record.add_absences();
    stored.set_left_unix_ms(absence.first);
    stored.set_back_unix_ms(absence.last);
  }
  record.set_first_unix_ms(whole.time.first);
  record.set_last_unix_ms(whole.time.last);
  record.set_farewell(whole.farewell);
  for (const auto& range : entry.Ranges()) *record.add_stored() = range;
  return record.SerializeAsString();
}

absl::Status HostRegistry::Load(absl::string_view bytes, Interner& interner) {
  store::v1::HostRecord record;
  if (!record.ParseFromString(std::string(bytes))) {
    return absl::DataLossError("a host's record is damaged");
  }
  const std::lock_guard lock(mutex_);
  Entry& entry = hosts_[record.latest().host().id()];
  entry.life = {{interner.InventoryOf(record.latest()),
                 {record.first_unix_ms(), record.last_unix_ms()},
                 record.farewell()},
                {record.former_names().begin(), record.former_names().end()}};
  for (const store::v1::Absence& absence : record.absences()) {
    entry.life.absences.push_back(
        {absence.left_unix_ms(), absence.back_unix_ms()});
  }
  for (const v1::SequenceRange& range : record.stored()) {
    entry.Touch(range.run_id()).Add(range.first(), range.last());
  }
  return absl::OkStatus();
}

}  // namespace rdmascope
