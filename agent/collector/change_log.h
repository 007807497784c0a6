#ifndef RDMASCOPE_AGENT_COLLECTOR_CHANGE_LOG_H_
#define RDMASCOPE_AGENT_COLLECTOR_CHANGE_LOG_H_

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "absl/time/time.h"
#include "agent/snapshot.h"

namespace rdmascope {

// Says what is new in each snapshot, so that a lasting failure is logged once.
class ChangeLog {
 public:
  struct Line {
    bool warning = false;
    std::string text;
  };

  // A problem is over once it has been absent for this long, so that one that
  // comes and goes is not logged each time.
  static constexpr absl::Duration kQuietPeriod = absl::Minutes(5);

  std::vector<Line> Update(const Snapshot& snapshot);

 private:
  struct KnownDevice {
    std::string name;
    uint64_t incarnation = 0;
    bool assigned = false;
  };

  void UpdateDevices(const Snapshot& snapshot, std::vector<Line>& lines);
  void UpdateProblems(const Snapshot& snapshot, std::vector<Line>& lines);

  // By id.
  std::map<std::string, KnownDevice> devices_;
  // When each was last seen, by its text.
  std::map<std::string, absl::Duration> problems_;
};

}  // namespace rdmascope

#endif  // RDMASCOPE_AGENT_COLLECTOR_CHANGE_LOG_H_
