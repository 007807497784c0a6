#ifndef RDMASCOPE_AGENT_SIM_SCORING_BASELINE_H_
#define RDMASCOPE_AGENT_SIM_SCORING_BASELINE_H_

#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "agent/parcel.h"
#include "agent/sim/model/plan.h"
#include "agent/sim/scoring/alert.h"

namespace rdmascope::sim {

struct ThresholdRule;

// Plain fixed thresholds on each port of one host, like those that other RDMA
// monitors ship. It sees live batches only, as a scraper would.
// docs/simulator.md lists the rules.
class Baseline {
 public:
  // Adds to `alerts`. Times count from `start`.
  Baseline(absl::Time start, std::vector<Alert>& alerts)
      : start_(start), alerts_(alerts) {}

  // Call one of these at each tick.
  void See(const Parcel& parcel, Seconds now);
  void SeeNothing(Seconds now);

 private:
  // One rule on one counter.
  struct Watch {
    const ThresholdRule* rule;
    std::string device;
    int index;  // In its set.
    double scale;
    uint64_t last = 0;
    Seconds last_time = -kForever;
    Seconds since = kForever;  // When the condition began to hold.
    double highest = 0;
    std::vector<Seconds> events;
  };
  struct SetWatches {
    int width;
    std::vector<Watch*> watches;
  };

  void Bind(const v1::Schema& schema, Seconds now);
  static bool Holds(Watch& watch, uint64_t value, Seconds now);
  void Fire(const char* kind, bool pages, const std::string& device,
            Seconds now);

  const absl::Time start_;
  std::vector<Alert>& alerts_;
  std::shared_ptr<const v1::Schema> schema_;
  std::map<std::pair<const ThresholdRule*, std::string>, Watch> watches_;
  std::vector<SetWatches> sets_;
  std::map<std::string, Seconds> missing_since_;  // By device.
  Seconds blind_since_ = kForever;
  Seconds silent_since_ = kForever;
  std::map<std::pair<std::string, std::string>, Seconds> last_fired_;
};

}  // namespace rdmascope::sim

#endif  // RDMASCOPE_AGENT_SIM_SCORING_BASELINE_H_
