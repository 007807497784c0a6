// What comparable ports and hosts show.

#ifndef RDMASCOPE_AGGREGATOR_DIAGNOSIS_PEERS_H_
#define RDMASCOPE_AGGREGATOR_DIAGNOSIS_PEERS_H_

#include <memory>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "aggregator/diagnosis/baseline.h"

namespace rdmascope {

// One figure over one group, as of the last survey.
struct Spread {
  // `values` are all known. They are reordered.
  static Spread Of(std::vector<double>& values);

  // The level that is usual among ports, if there are enough to tell. It is the
  // upper quartile, as many of a fleet's ports may be idle.
  double usual() const { return count >= 8 ? upper_quartile : kNoValue; }

  size_t count = 0;
  double lower_quartile = kNoValue;
  double median = kNoValue;
  double upper_quartile = kNoValue;
};

// Gathers figures into named groups, a survey at a time.
class Peers {
 public:
  // Counts `value`, if it is known. What the result points to is brought up to
  // date at the survey's end.
  std::shared_ptr<const Spread> Add(const std::string& group, double value);

  void FinishSurvey();

  // How many figures the group got in the last survey.
  size_t Count(const std::string& group) const;

 private:
  struct Group {
    std::shared_ptr<Spread> spread = std::make_shared<Spread>();
    std::vector<double> values;
  };

  absl::flat_hash_map<std::string, Group> groups_;
};

}  // namespace rdmascope

#endif  // RDMASCOPE_AGGREGATOR_DIAGNOSIS_PEERS_H_
