// The kernel's per-QP counters come and go with their QPs. This adds up what
// they gain, by owner, into series that start at zero and never fall.

#ifndef RDMASCOPE_AGENT_SOURCES_SETS_QP_TALLY_H_
#define RDMASCOPE_AGENT_SOURCES_SETS_QP_TALLY_H_

#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/time/time.h"
#include "agent/snapshot.h"
#include "agent/sources/netlink/nldev.h"

namespace rdmascope {

// Where it cannot tell what a counter gained, it takes the least that it can
// have. Not thread-safe.
class QpTally {
 public:
  // Once this many have counters, further owners share kOverflowTenant.
  static constexpr size_t kMaxSeries = 128;
  static constexpr char kOverflowTenant[] = "(other)";
  // How long a series outlives its last counter.
  static constexpr absl::Duration kLinger = absl::Minutes(5);

  struct Label {
    std::string tenant;
    std::string job;
    std::string instance;

    auto operator<=>(const Label&) const = default;
  };

  // What is asked once about each counter, when it is first seen.
  struct Origin {
    Label label;
    // It was made after `since`. If not, only what it gains from now on counts.
    bool is_new = false;
  };

  struct Column {
    std::string name;
    bool wraps_at_32_bits = false;
  };

  explicit QpTally(std::vector<Column> columns);

  // `counters` are all that exist at `now`. `since` is when the last call's
  // were read or, failing that, any moment before these were.
  void Update(std::span<const QpCounter> counters, absl::Duration since,
              absl::Duration now,
              absl::FunctionRef<Origin(const QpCounter&)> origin_of);

  // They lack their port and scope.
  std::vector<Reading> Readings() const;

  // Whether some counter goes to kOverflowTenant.
  bool overflows() const;

 private:
  // A counter as it was last seen.
  struct Tracked {
    QpCounter counter;
    std::vector<uint64_t> values;
    Label label;
    absl::Duration seen;
  };

  struct Series {
    std::vector<uint64_t> totals;
    absl::Duration start;
    // When it last had a counter.
    absl::Duration seen;
  };

  std::vector<uint64_t> ValuesOf(const QpCounter& counter) const;
  bool Continues(const Tracked& tracked, const QpCounter& counter) const;
  void Advance(Tracked& tracked, const QpCounter& counter, absl::Duration since,
               absl::Duration now);
  // The label itself, if there is or can be made room for its series.
  Label Admit(const Label& label);

  const std::vector<Column> columns_;
  std::shared_ptr<const std::vector<std::string>> names_;
  std::map<uint32_t, Tracked> tracked_;  // By id.
  std::map<Label, Series> series_;
  absl::Duration updated_;
};

}  // namespace rdmascope

#endif  // RDMASCOPE_AGENT_SOURCES_SETS_QP_TALLY_H_
