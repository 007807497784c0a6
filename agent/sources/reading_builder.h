#ifndef RDMASCOPE_AGENT_SOURCES_READING_BUILDER_H_
#define RDMASCOPE_AGENT_SOURCES_READING_BUILDER_H_

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "absl/strings/string_view.h"
#include "absl/time/time.h"
#include "agent/sources/source.h"

namespace rdmascope {

// Builds one counter set's reading, tick after tick. For as long as the same
// names come in the same order, they are compared but not copied.
class ReadingBuilder {
 public:
  ReadingBuilder(uint32_t port, absl::string_view scope)
      : port_(port), scope_(scope) {}

  uint32_t port() const { return port_; }
  const std::string& scope() const { return scope_; }

  // `name` is as the system gave it. Of two alike, the first counts.
  void Add(absl::string_view name, uint64_t value);

  // Reports what was added since the last call, if anything was.
  void Finish(absl::Duration monotonic_time, DeviceReport& report);

  void Discard() { values_.clear(); }

 private:
  void CleanNames();

  uint32_t port_;
  std::string scope_;
  std::vector<std::string> raw_names_;
  std::vector<uint64_t> values_;
  // Null when `raw_names_` has changed.
  std::shared_ptr<const std::vector<std::string>> names_;
  // For each of `names_`, its index in `raw_names_`.
  std::vector<size_t> kept_;
};

}  // namespace rdmascope

#endif  // RDMASCOPE_AGENT_SOURCES_READING_BUILDER_H_
