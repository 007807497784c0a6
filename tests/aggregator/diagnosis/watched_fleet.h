// Made-up hosts, the real detectors, and the incidents that they give.

#ifndef RDMASCOPE_TESTS_AGGREGATOR_DIAGNOSIS_WATCHED_FLEET_H_
#define RDMASCOPE_TESTS_AGGREGATOR_DIAGNOSIS_WATCHED_FLEET_H_

#include <functional>
#include <list>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "aggregator/diagnosis/rules.h"
#include "rdmascope/v1/incident.pb.h"
#include "tests/aggregator/test_fleet.h"

namespace rdmascope {

inline constexpr double kGigabit = 125e6;

// A busy, healthy host with one port. Tests change its members between runs.
struct Node {
  Node(const std::string& name, const std::string& driver,
       const std::string& job);

  // Scales its traffic, 1 being 100 Gb/s each way.
  void Load(double share);
  void Label(const std::string& name, const std::string& value);
  Counters& objects() { return owners.front().counters; }

  TestTick Tick(double seconds);

  TestHost host;
  // By "scope/name". With "@instance" after it, the set is the first owner's.
  std::map<std::string, double> rates;
  std::map<std::string, double> values;
  std::vector<TestOwner> owners;
  std::vector<TestSet> more_sets;
  bool silent = false;
  // Sent with the next batch, after which it is silent.
  v1::Farewell farewell = v1::FAREWELL_UNSPECIFIED;
};

Rules MustParse(const std::string& config);

class WatchedFleet {
 public:
  // With `stored`, batches also go to a real store.
  explicit WatchedFleet(const std::string& config = "", bool stored = false);
  ~WatchedFleet();

  // Its tenant is the job's name with "-team" after it.
  Node& Add(const std::string& name, const std::string& job = "train",
            const std::string& driver = "mlx5");
  // Named for the job: "train0" and so on.
  std::vector<Node*> AddJob(const std::string& job, int hosts,
                            const std::string& driver = "mlx5");

  // Every host ticks each 10 seconds. `each` is called before that, with the
  // time since this call.
  void Run(double seconds, const std::function<void(double)>& each = nullptr);
  void Deliver(const TestTick& tick);

  // As an aggregator does that was down for so long: it has only its store and
  // its open incidents.
  void Restart(double down_seconds);

  double now() const { return now_; }
  TestFleet& store() { return *store_; }
  const Rules& rules() const { return rules_; }

  // The latest version of each, in the order that they opened.
  const std::vector<v1::Incident>& incidents() const { return incidents_; }
  // "cnp_storm open critical", for each.
  std::vector<std::string> Seen() const;
  // Throws unless there is exactly one.
  const v1::Incident& Only() const;

 private:
  struct Running;

  Rules rules_;
  std::unique_ptr<TestFleet> store_;
  std::unique_ptr<Running> running_;
  std::list<Node> nodes_;
  double now_ = 0;
  std::vector<v1::Incident> incidents_;
};

}  // namespace rdmascope

#endif  // RDMASCOPE_TESTS_AGGREGATOR_DIAGNOSIS_WATCHED_FLEET_H_
