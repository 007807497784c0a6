#ifndef RDMASCOPE_AGENT_SIM_SCORING_SCORECARD_H_
#define RDMASCOPE_AGENT_SIM_SCORING_SCORECARD_H_

#include <map>
#include <string>
#include <vector>

#include "agent/sim/model/plan.h"
#include "agent/sim/scoring/alert.h"

namespace rdmascope::sim {

// How many of some things passed a test.
struct Tally {
  int passed = 0;
  int all = 0;

  void Count(bool passes) {
    passed += passes;
    ++all;
  }
  bool operator==(const Tally&) const = default;
};

// Alerts held against the ground truth. docs/simulator.md has the rules.
struct Scorecard {
  struct Kind {
    Tally found;
    // Alerts of this kind for a fault that had one, and those for no fault.
    int repeats = 0;
    int wrong = 0;
  };

  std::map<std::string, Kind> kinds;
  Tally storms_sourced_at_once;
  Tally storms_sourced_in_the_end;
  Tally storms_prompt;
  Tally leaks_early;
  Tally late_faults_unpaged;
  // Of plans with no fault.
  double healthy_host_days = 0;
  int false_pages = 0;
  int false_warnings = 0;

  // Scores one plan. Returns a line for each mistake.
  std::vector<std::string> Add(const Plan& plan, std::vector<Alert> alerts);
};

// The mean that a Poisson count of `events` leaves 95% sure not to be exceeded.
double UpperBound95(int events);

// Both scorecards side by side, as Markdown tables.
std::string RenderScores(const Scorecard& detectors, const Scorecard& baseline);

}  // namespace rdmascope::sim

#endif  // RDMASCOPE_AGENT_SIM_SCORING_SCORECARD_H_
