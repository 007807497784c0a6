#ifndef RDMASCOPE_AGGREGATOR_DIAGNOSIS_WATCH_ENGINE_H_
#define RDMASCOPE_AGGREGATOR_DIAGNOSIS_WATCH_ENGINE_H_

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/functional/function_ref.h"
#include "aggregator/diagnosis/watch/detector.h"
#include "aggregator/diagnosis/watch/place_reader.h"

namespace rdmascope {

// A batch, with what it takes to read it.
struct HostBatch {
  std::shared_ptr<const HostSchema> schema;
  v1::Batch batch;
};

struct Cadence {
  // Evaluations are at the multiples of this, in sample time.
  int64_t interval_ms = 10'000;
  // Each waits this long for the batches up to its time.
  int64_t delay_ms = 5'000;

  // How often peers are surveyed.
  int64_t survey_ms() const { return 6 * interval_ms; }
};

// Runs the detectors over a fleet. An evaluation sees exactly the batches up to
// its time, if they came within the delay, so the same batches give the same
// findings. It reads no clock, and is not thread-safe.
class Engine {
 public:
  // A host that has been silent for this long is forgotten.
  static constexpr int64_t kHostMemoryMs = 24 * 3'600'000;

  // The findings point into the engine, and are valid during the call.
  using Sink =
      absl::FunctionRef<void(UnixMs time, const std::vector<Finding>&)>;

  // `lookout` must outlive this. The first evaluation is after `start`.
  Engine(const Lookout& lookout, Cadence cadence, UnixMs start);
  ~Engine();

  // Takes a batch that has passed its schema's check. One that is not its
  // host's newest is ignored. `batch` may be moved from. `sparse` is as in
  // PlaceReader::Read().
  void Add(const std::shared_ptr<const HostSchema>& schema, v1::Batch& batch,
           UnixMs arrival, bool sparse = false);

  // Puts the first evaluation off until after `start`, as reading history took
  // that long.
  void StartAt(UnixMs start);

  // Makes the evaluations that are due by the aggregator's clock.
  void AdvanceTo(UnixMs now, Sink sink);

  // When the next one is.
  UnixMs next_due() const { return next_ + cadence_.delay_ms; }

 private:
  struct Member;
  struct Waiting {
    Member* member;
    HostBatch tick;
    UnixMs time;
    UnixMs arrival;
  };

  void Evaluate(Sink sink);
  void Survey();

  const Lookout& lookout_;
  const Cadence cadence_;
  Bindings bindings_;
  UnixMs next_ = 0;
  UnixMs next_survey_ = 0;
  Fleet fleet_;
  // By host id.
  absl::flat_hash_map<std::string, std::unique_ptr<Member>> members_;
  // Batches from after the next evaluation, in the order that they came.
  std::vector<Waiting> waiting_;
  std::vector<Finding> findings_;
};

}  // namespace rdmascope

#endif  // RDMASCOPE_AGGREGATOR_DIAGNOSIS_WATCH_ENGINE_H_
