#ifndef RDMASCOPE_AGGREGATOR_STORE_HOST_NOTES_H_
#define RDMASCOPE_AGGREGATOR_STORE_HOST_NOTES_H_

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "aggregator/store/history.h"
#include "aggregator/store/store.h"
#include "aggregator/store/wall_clock.h"
#include "common/sequence_set.h"

namespace rdmascope {

// What is wrong with one host, and what it lost, in bounded space. `now` is the
// aggregator's clock. Not thread-safe.
class HostNotes {
 public:
  // Learns from a delivery about the host's clock, state folder and clones.
  void Study(const Delivery& delivery, UnixMs now);

  // The time at which to store a batch of `delivery`, given that only times in
  // `kept` can be.
  UnixMs Place(const Delivery& delivery, const v1::Batch& batch,
               TimeRange kept) const;

  // `stored` are the batches of its run.
  void AddLoss(const Delivery& delivery, const v1::Loss& loss,
               const SequenceSet& stored, UnixMs now);
  void NoteStored(uint64_t run_id, SequenceSet::Range stored);

  void FlagSharedName(UnixMs now);
  // The flag reaches back to `time`, that of the batch.
  void FlagExcess(const std::string& detail, UnixMs time, UnixMs now);

  bool IsApart(uint64_t run_id) const;

  // The details of the flags that were seen at or after `time`.
  std::vector<std::string> Warnings(UnixMs time) const;

  // Drops the flags and losses that ended before `time`.
  void ForgetBefore(UnixMs time);

  const store::v1::HostNotes& stored() const { return stored_; }
  [[nodiscard]] bool Load(absl::string_view bytes);
  // Whether stored() should be written again. It is then taken to be.
  bool TakeChange() { return std::exchange(changed_, false); }

 private:
  // `kind` is a HostFlag::Kind.
  store::v1::Flag& Flag(int kind, const std::string& detail, UnixMs now);
  void StudyClock(const Delivery& delivery, UnixMs now);
  void StudyState(const Delivery& delivery, UnixMs now);
  void NoteTwin(const Twin& twin, UnixMs now);

  store::v1::HostNotes stored_;
  bool changed_ = false;
  WallClock clock_;

  // Of the newest batch that was not of a backlog.
  uint64_t run_id_ = 0;
  uint64_t sequence_ = 0;
  UnixMs boot_time_ = 0;
};

}  // namespace rdmascope

#endif  // RDMASCOPE_AGGREGATOR_STORE_HOST_NOTES_H_
