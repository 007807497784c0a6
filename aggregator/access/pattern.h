#ifndef RDMASCOPE_AGGREGATOR_ACCESS_PATTERN_H_
#define RDMASCOPE_AGGREGATOR_ACCESS_PATTERN_H_

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "common/config/setting.h"

namespace re2 {
class RE2;
}

namespace rdmascope {

// An RE2 expression from the config, which must match the whole of a name.
// Cheap to copy.
class NamePattern {
 public:
  static absl::StatusOr<NamePattern> Parse(const Setting& setting);

  int groups() const;

  // The name, then each group. Nothing if it does not match.
  std::optional<std::vector<std::string>> Match(const std::string& name) const;

 private:
  NamePattern() = default;

  std::shared_ptr<const re2::RE2> expression_;
};

}  // namespace rdmascope

#endif  // RDMASCOPE_AGGREGATOR_ACCESS_PATTERN_H_
