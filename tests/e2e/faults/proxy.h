#ifndef RDMASCOPE_TESTS_E2E_FAULTS_PROXY_H_
#define RDMASCOPE_TESTS_E2E_FAULTS_PROXY_H_

#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "common/sequence_set.h"

namespace rdmascope {

// What an aggregator has acknowledged of one host, by run id.
struct Acknowledged {
  std::map<uint64_t, SequenceSet> stored;
  std::map<uint64_t, SequenceSet> lost;
  // GeneratedTick::run.
  std::map<uint64_t, uint64_t> run_numbers;
};

// Stands on loopback between agents and one aggregator. It breaks their streams
// on request, and notes what passes. Thread-safe.
class Proxy {
 public:
  // What becomes of the next request that has batches.
  enum class Mishap { kNone, kCutBefore, kCutAfter, kSentTwice };

  static std::unique_ptr<Proxy> Start(const std::string& aggregator);
  virtual ~Proxy() = default;

  virtual std::string address() const = 0;
  virtual void Plan(Mishap mishap) = 0;
  // While it is down, every stream is cut.
  virtual void SetDown(bool down) = 0;

  virtual uint64_t acknowledgements() const = 0;
  virtual Acknowledged Of(const std::string& host) const = 0;
  // Refusals, and acknowledged batches that a later greeting left out. The
  // final comparison could miss those, as agents send them again.
  virtual std::vector<std::string> violations() const = 0;
};

}  // namespace rdmascope

#endif  // RDMASCOPE_TESTS_E2E_FAULTS_PROXY_H_
