// What a detector is. To add one, write a file in detectors/ and list it in
// detectors/registry.h.

#ifndef RDMASCOPE_AGGREGATOR_DIAGNOSIS_WATCH_DETECTOR_H_
#define RDMASCOPE_AGGREGATOR_DIAGNOSIS_WATCH_DETECTOR_H_

#include <cstdint>
#include <limits>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "aggregator/diagnosis/episode.h"
#include "aggregator/diagnosis/peers.h"
#include "aggregator/diagnosis/watch/host_state.h"
#include "rdmascope/v1/incident.pb.h"

namespace rdmascope {

// A kind of fault.
struct Kind {
  std::string name;
  // Starts a sentence: "CNP storm".
  std::string title;
  std::string advice;
  // Whether it makes the answer to "was it the network?" yes.
  bool network = false;
  // Of findings with one cause, the one nearest to it names the incident.
  enum Depth { kOutcome, kTransport, kCongestion, kCause } depth = kCause;
  // The kinds that this one can be a symptom of.
  std::vector<std::string> causes;
  // With findings on this many hosts, an incident is critical. 0 for never.
  size_t critical_hosts = 0;
  // What its sources and victims are called.
  std::string source_noun = "port";
  std::string victim_noun = "port";
  // The longest of its hold and clear times.
  int64_t patience_ms = 0;
  // The operator's choice, which overrides the detector's.
  std::optional<v1::Severity> severity;
};

// Findings that share a tie have one cause, if their kinds allow it.
struct Tie {
  std::string name;
  // How far apart their onsets may be.
  int64_t within_ms = std::numeric_limits<int64_t>::max();
  // It is there for symptoms to hold on to: two such ties do not match.
  bool offered = false;
};

// As v1::Evidence.
struct Figure {
  absl::string_view name;  // Must outlive the detector's findings.
  absl::string_view unit;
  double value = kNoValue;
  double threshold = kNoValue;
  double usual = kNoValue;
  double peers = kNoValue;
};

// What a detector sees at one place, at one evaluation.
struct Finding {
  // The engine fills in these two for a watcher's findings.
  const Kind* kind = nullptr;
  const Place* place = nullptr;
  Episode episode;
  v1::FindingRole role = v1::FINDING_ROLE_SOURCE;
  v1::Severity severity = v1::SEVERITY_WARNING;
  // With the kind, role, host, device and port, this is its identity.
  std::string subject;
  // Follows the place's name to make a sentence: "is down".
  std::string predicate;
  std::vector<Figure> evidence;
  // The surest first.
  std::vector<Tie> ties;
  // The scope of an incident that it opens. By default, its host.
  std::string scope;
  // Among sources of one depth, the heaviest is the likeliest.
  double weight = 1;
  // Overrides the kind's, where this finding shows more or less than most.
  std::optional<Kind::Depth> depth;
  // The tenant that causes it, if one does.
  std::string culprit;
  // It may join an incident, but neither opens one nor keeps one open.
  bool accessory = false;
  // It opens an incident only with findings on this many hosts.
  size_t quorum = 1;
  // Those that it hurts, if not the place's owner or users.
  std::optional<std::vector<User>> users;
};

// One detector's memory of one place.
class Watcher {
 public:
  virtual ~Watcher() = default;

  // Takes the place's next reading, in constant time. Returns whether there is
  // something to report.
  virtual bool Observe(const Place& place) = 0;

  // About once a minute, while the host reports.
  virtual void Survey(const Place& /*place*/, Peers& /*peers*/) {}

  virtual void Report(const Place& place,
                      std::vector<Finding>& findings) const = 0;
};

struct Fleet {
  // The sample time up to which batches have been observed.
  UnixMs now = 0;
  // Silence before this says nothing of a host, as nobody was listening.
  UnixMs listening_since = 0;
  // By id.
  std::map<std::string, HostState> hosts;
  Peers peers;
};

// Immutable, and reads no clock.
class Detector {
 public:
  virtual ~Detector() = default;

  // Null if the place is of no interest. It is not yet read, and it outlives
  // the result.
  virtual std::unique_ptr<Watcher> Watch(const Place& place) const = 0;

  // For what no single place shows. Runs at each evaluation, on the findings of
  // all detectors.
  virtual void Review(const Fleet& /*fleet*/,
                      std::vector<Finding>& /*findings*/) const {}

  Kind kind;
};

}  // namespace rdmascope

#endif  // RDMASCOPE_AGGREGATOR_DIAGNOSIS_WATCH_DETECTOR_H_
