#ifndef RDMASCOPE_AGGREGATOR_DIAGNOSIS_CORRELATION_CASE_H_
#define RDMASCOPE_AGGREGATOR_DIAGNOSIS_CORRELATION_CASE_H_

#include <functional>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "aggregator/diagnosis/watch/detector.h"
#include "aggregator/query/request.h"

namespace rdmascope {

// By name.
using Kinds = std::map<std::string, Kind>;

// Gives the history of a signal, or of "SCOPE/COUNTER". None if it is neither.
using Plotter = std::function<std::vector<v1::Point>(
    const std::string& name, const v1::Filter& filter, Window window)>;

// Equal for one finding at every evaluation, and across restarts.
std::string KeyOf(const Finding& finding);

// One open incident, and the findings that it is made of.
class Case {
 public:
  // Opens one that `lead` names. The caller then adds its findings.
  Case(const Finding& lead, std::string scope, UnixMs now);
  // Takes up one that an earlier run left open.
  Case(v1::Incident incident, const Kinds& kinds);

  const std::string& kind() const { return incident_.kind(); }
  const std::string& scope() const { return incident_.scope(); }
  UnixMs open_time() const { return open_time_; }
  // When a finding last joined it.
  UnixMs grown_time() const { return grown_time_; }
  std::vector<std::string> keys() const;

  // For each of its findings at each evaluation, whether new or known.
  void Add(const std::string& key, const Finding& finding, UnixMs now);

  // The detectors have started afresh: see Correlator::Restart().
  void Wait(UnixMs ready);

  // Ends an evaluation. Gives the incident if there is news of it.
  std::optional<v1::Incident> Conclude(UnixMs now, const Kinds& kinds,
                                       const Plotter& plot);

  // Drops the findings that it no longer needs, which once it has cleared is
  // all, and gives their keys.
  std::vector<std::string> Evict();

  bool cleared() const {
    return incident_.state() == v1::INCIDENT_STATE_CLEARED;
  }

 private:
  struct Member {
    v1::Finding finding;
    // Sorts the likeliest source first.
    std::tuple<bool, int, bool, double> rank;
    bool accessory = false;
    // Its readings were seen to return to normal.
    bool calm = false;
    UnixMs seen = 0;  // 0 if not since the detectors started.
    UnixMs last_sign = 0;
    // Picks its readings out of history. Unset for one of an earlier run.
    std::optional<v1::Filter> readings;
  };

  void AddHost(const Finding& finding);
  void EndMissing(UnixMs now, const Kinds& kinds);
  void Clear(UnixMs now);
  void Note(UnixMs now, std::string text);
  std::vector<Member*> Ranked();
  void Plot(Member& member, UnixMs now, const Plotter& plot) const;

  // All but its findings.
  v1::Incident incident_;
  std::map<std::string, Member> members_;
  std::set<std::string> hosts_;
  UnixMs open_time_ = 0;
  UnixMs onset_ = 0;
  UnixMs grown_time_ = 0;
  UnixMs ready_ = 0;
  size_t evicted_ = 0;
  // What has happened since it was last given out, and when that was.
  std::optional<UnixMs> told_time_;
  size_t joined_ = 0;
  size_t ended_ = 0;
};

}  // namespace rdmascope

#endif  // RDMASCOPE_AGGREGATOR_DIAGNOSIS_CORRELATION_CASE_H_
