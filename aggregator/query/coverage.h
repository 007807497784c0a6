#ifndef RDMASCOPE_AGGREGATOR_QUERY_COVERAGE_H_
#define RDMASCOPE_AGGREGATOR_QUERY_COVERAGE_H_

#include <functional>
#include <span>
#include <string>
#include <vector>

#include "aggregator/query/arithmetic.h"
#include "aggregator/query/host_view.h"
#include "rdmascope/v1/query.pb.h"

namespace rdmascope {

struct StoreStatus;

// The readings that a question rests on. Unset functions want nothing.
struct Needs {
  std::function<bool(absl::string_view driver, absl::string_view scope,
                     absl::string_view name)>
      counter;
  // Whether `counter` may hold for some name in this scope.
  std::function<bool(absl::string_view scope)> scope;
  bool processes = false;
  // If set, a scan reads only these, and leaves the rest to a CloserLook.
  decltype(counter) first_look;
  // As in Selection.
  TimeRange Calm::* unless_calm = nullptr;

  // Also wants what `other` does.
  void Include(const Needs& other);
};

// Gathers what an answer could not see.
class CoverageBuilder {
 public:
  CoverageBuilder(Window window, const v1::Filter& filter,
                  const StoreStatus& store);

  // For each host that is asked.
  void AddHost(const HostView& view, const Needs& needs);
  // For a host that has none of the counters that the question is about.
  void AddHostWithoutSignal(const HostView& view);
  // For a host that reported, but not all that it had. Only its first counts.
  void AddGap(const HostView& view, absl::string_view what);
  // For each counter whose increase was taken.
  void AddIntervals(std::span<const Interval> intervals);

  // Adds a gap if a counter's intervals show one in the window.
  void AddMissingReadings(const HostView& view, const Series& series,
                          std::span<const Interval> intervals);
  // Adds one in any case.
  void AddMissingReadings(const HostView& view, const Series& series);

  // Goes in the summary, and leaves the answer complete.
  void Remark(std::string remark);
  // A warning also makes the answer incomplete.
  void Warn(std::string warning);

  // One for other hosts of the same question, with nothing in it.
  CoverageBuilder Blank() const;
  // Adds the hosts that such a one has got, as if they came after this one's.
  void Join(const CoverageBuilder& later);

  v1::Coverage Finish() const;

 private:
  void AddBlindSpots(const HostView& view, const Needs& needs);

  Window window_;
  UnixMs horizon_;
  std::string last_host_with_gap_;
  std::string clone_warning_;
  std::vector<std::string> remarks_;
  v1::Coverage coverage_;
};

}  // namespace rdmascope

#endif  // RDMASCOPE_AGGREGATOR_QUERY_COVERAGE_H_
