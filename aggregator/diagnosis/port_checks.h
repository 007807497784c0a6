#ifndef RDMASCOPE_AGGREGATOR_DIAGNOSIS_PORT_CHECKS_H_
#define RDMASCOPE_AGGREGATOR_DIAGNOSIS_PORT_CHECKS_H_

#include <cstdint>
#include <map>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "aggregator/diagnosis/footprint.h"
#include "aggregator/query/measure.h"
#include "rdmascope/v1/incident.pb.h"

namespace rdmascope {

// The signs of a network's trouble on the ports that were used, and the signs
// that could not be seen there.
class PortChecks {
 public:
  PortChecks();

  // What the scan must have read.
  const Needs& Required() const { return needs_; }

  // `view` is the scan's. Adds the host to `coverage`, for as long as it was
  // used.
  absl::Status Add(const HostView& view, const Footprint& footprint,
                   CoverageBuilder& coverage);

  uint64_t ports() const { return ports_; }

  // Adds the checks, and a blind spot for each sign that some ports lack.
  void Finish(v1::DiagnoseResponse& response) const;

 private:
  struct Sign {
    Measure measure;
    v1::Check check;
  };
  struct Lack {
    uint64_t ports = 0;
    std::string example;
  };
  // The signals that each port has, by device id and port.
  using Seen =
      std::map<std::pair<std::string, uint32_t>, std::set<absl::string_view>>;

  static absl::Status Check(const HostView& view, const Footprint& footprint,
                            Sign& sign, CoverageBuilder& coverage, Seen& seen);
  void NoteLacks(const HostView& view, const v1::Device& device, Seen& seen);

  std::vector<Sign> signs_;
  Needs needs_;
  std::map<absl::string_view, Lack> lacks_;
  uint64_t ports_ = 0;
};

}  // namespace rdmascope

#endif  // RDMASCOPE_AGGREGATOR_DIAGNOSIS_PORT_CHECKS_H_
