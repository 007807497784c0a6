#ifndef RDMASCOPE_AGENT_SIM_MODEL_TRACES_H_
#define RDMASCOPE_AGENT_SIM_MODEL_TRACES_H_

#include <cstdint>
#include <map>
#include <string>
#include <tuple>
#include <vector>

#include "agent/sim/model/moment.h"
#include "agent/sim/model/packer.h"
#include "agent/sim/model/plan.h"
#include "agent/sim/model/random.h"

namespace rdmascope::sim {

// The trace sets of one device. They come and go as an agent's do.
class Traces {
 public:
  struct Set {
    const Layout* layout;
    std::string tenant;
    std::string job;
    std::string instance;
    std::vector<double> counts;
    bool listed = false;
    int64_t start_us = 0;
    // kForever keeps it listed.
    Seconds last_event = 0;
  };

  Traces(const HostPlan& host, int device, uint64_t seed);
  Traces(const Traces&) = delete;
  Traces& operator=(const Traces&) = delete;

  // The result lasts as long as this does.
  Set& Find(const Layout& layout, const std::string& tenant,
            const std::string& job, const std::string& instance = "");
  void Count(const Moment& moment, Set& set, size_t counter, double amount);

  // Returns whether the list of sets has changed since the last call.
  bool Advance(const Moment& moment);
  // Forgets all counts, as a new agent has.
  void Restart();
  void Read(Packer& packer) const;

 private:
  struct Target {
    Set* set;
    size_t counter;
    double amount;
  };
  struct Feed {
    Period period;
    double per_second;
    std::vector<Target> targets;
  };

  void List(const Moment& moment, Set& set);

  Random random_;
  std::map<std::tuple<const Layout*, std::string, std::string, std::string>,
           Set>
      sets_;
  std::vector<Feed> all_feeds_;
  Timeline<Feed> feeds_;
  std::vector<Set*> listed_;
  bool started_ = false;
  bool changed_ = false;
};

}  // namespace rdmascope::sim

#endif  // RDMASCOPE_AGENT_SIM_MODEL_TRACES_H_
