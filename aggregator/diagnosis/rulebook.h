// What is inside Rules, for the code that runs them.

#ifndef RDMASCOPE_AGGREGATOR_DIAGNOSIS_RULEBOOK_H_
#define RDMASCOPE_AGGREGATOR_DIAGNOSIS_RULEBOOK_H_

#include <set>
#include <string>
#include <vector>

#include "aggregator/diagnosis/correlation/case.h"
#include "aggregator/diagnosis/rules.h"
#include "aggregator/diagnosis/watch/engine.h"

namespace rdmascope {

struct Rules::Book {
  Cadence cadence;
  // These two have only what is switched on.
  Lookout lookout;
  Kinds kinds;

  std::vector<std::string> all_kinds;
  std::set<std::string> network_faults;
  std::vector<std::string> unwatched_network_faults;
  std::vector<std::string> settings;
  std::string text;
};

}  // namespace rdmascope

#endif  // RDMASCOPE_AGGREGATOR_DIAGNOSIS_RULEBOOK_H_
