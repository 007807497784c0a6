#ifndef RDMASCOPE_AGGREGATOR_DIAGNOSIS_WATCH_PLACE_READER_H_
#define RDMASCOPE_AGGREGATOR_DIAGNOSIS_WATCH_PLACE_READER_H_

#include <memory>
#include <span>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/inlined_vector.h"
#include "aggregator/diagnosis/watch/detector.h"
#include "aggregator/query/arithmetic.h"
#include "aggregator/store/host_schema.h"

namespace rdmascope {

// What all hosts are read for and shown to.
struct Lookout {
  SignalTable signals;
  std::vector<std::unique_ptr<Detector>> detectors;
  // How long a host or device takes to come up.
  int64_t settle_ms = 0;
  // Those that tell who uses a device, and how much.
  Slot qp = signals.Signal(*FindSignal("qp"));
  Slot cq = signals.Signal(*FindSignal("cq"));
  Slot tx_bytes = signals.Signal(*FindSignal("tx_bytes"));
  Slot rx_bytes = signals.Signal(*FindSignal("rx_bytes"));
};

// What detectors read of each layout, shared by the hosts that have it.
class Bindings {
 public:
  struct Counter {
    int position;
    CounterInfo info;
    absl::InlinedVector<SignalTable::Use, 1> uses;
  };
  struct Binding {
    std::shared_ptr<const Meanings> meanings;
    std::vector<Counter> counters;
  };

  // `signals` must outlive this.
  explicit Bindings(const SignalTable& signals) : signals_(signals) {}

  std::shared_ptr<const Binding> Of(const Track& track);

  // Forgets those that no host has.
  void Sweep();

 private:
  const SignalTable& signals_;
  absl::flat_hash_map<const Meanings*, std::shared_ptr<const Binding>> known_;
};

// Turns one host's batches into rates and levels, with the arithmetic of
// queries, and shows them to the detectors.
class PlaceReader {
 public:
  // The arguments must outlive this.
  PlaceReader(const Lookout& lookout, Bindings& bindings, HostState& host);
  PlaceReader(const PlaceReader&) = delete;
  PlaceReader& operator=(const PlaceReader&) = delete;
  ~PlaceReader();

  // Batches come in order, each with its time by the HostClock. A `sparse` one
  // is one of a few that stand for a long time, so a gap is to be expected.
  void Read(const std::shared_ptr<const HostSchema>& schema,
            const v1::Batch& batch, UnixMs time, bool sparse);

 private:
  struct Site;
  struct Stream;

  void Adopt(const std::shared_ptr<const HostSchema>& schema, UnixMs time);
  Stream& StreamOf(const std::shared_ptr<const Track>& track);
  Site& SiteOf(const Track& track);
  void ReadSet(Stream& stream, const std::shared_ptr<const Track>& track,
               Sample sample, const uint64_t* values, bool sparse);
  void Begin(Site& site, const Track& track, const Sample& sample);
  void UpdateUses(UnixMs time);
  void Show(Site& site);
  void DropStaleSites(UnixMs time);

  const Lookout& lookout_;
  Bindings& bindings_;
  HostState& host_;
  std::shared_ptr<const HostSchema> schema_;
  // For each of the schema's sets. Null until it is first read.
  std::vector<Stream*> by_set_;
  // By all that tells sets apart but their layouts.
  absl::flat_hash_map<std::string, std::unique_ptr<Stream>> streams_;
  // One for each of the host's places, in their order.
  std::vector<std::unique_ptr<Site>> sites_;
  UnixMs next_sweep_ = 0;
  bool census_seen_ = false;
};

}  // namespace rdmascope

#endif  // RDMASCOPE_AGGREGATOR_DIAGNOSIS_WATCH_PLACE_READER_H_
