#ifndef RDMASCOPE_AGGREGATOR_DIAGNOSIS_CORRELATION_CORRELATOR_H_
#define RDMASCOPE_AGGREGATOR_DIAGNOSIS_CORRELATION_CORRELATOR_H_

#include <list>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "aggregator/diagnosis/correlation/case.h"

namespace rdmascope {

// Makes one incident of findings that have one cause. docs/detectors.md has the
// rules. It reads no clock, and is not thread-safe.
class Correlator {
 public:
  // `open` are the incidents that an earlier run left open. `plot` may be
  // unset.
  Correlator(Kinds kinds, std::vector<v1::Incident> open, Plotter plot);
  ~Correlator();

  // For when the detectors have started afresh, and have all that they need
  // from `ready` on. Each then has its own patience to find again what it had
  // found.
  void Restart(Kinds kinds, UnixMs ready);

  // Takes one evaluation's findings, and adds the incidents that have opened,
  // changed or cleared to `news`.
  void Update(UnixMs now, const std::vector<Finding>& findings,
              std::vector<v1::Incident>& news);

 private:
  struct Group;
  struct Loose {
    std::string key;
    const Finding* finding;
  };

  void Sort(UnixMs now, std::vector<Loose>& loose);
  Group* FindGroup(const Finding& finding, std::list<Group>& drafts);
  const Finding* LeadIfReady(
      const Group& draft, UnixMs now,
      absl::flat_hash_map<std::string, UnixMs>& waiting) const;
  Group& Open(const Finding& lead, UnixMs now);
  void Join(Group& group, const Loose& loose, UnixMs now);

  Kinds kinds_;
  const Plotter plot_;
  UnixMs last_update_ = 0;
  std::list<Group> open_;
  // By the key of each finding that they have had.
  absl::flat_hash_map<std::string, Group*> by_key_;
  // Since when each finding has waited for a likelier source to become firm.
  absl::flat_hash_map<std::string, UnixMs> waiting_;
};

}  // namespace rdmascope

#endif  // RDMASCOPE_AGGREGATOR_DIAGNOSIS_CORRELATION_CORRELATOR_H_
