// Reading and parsing the one-line files of sysfs.

#ifndef RDMASCOPE_AGENT_SOURCES_SYSFS_ATTRIBUTE_H_
#define RDMASCOPE_AGENT_SOURCES_SYSFS_ATTRIBUTE_H_

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <utility>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "absl/time/time.h"
#include "agent/sources/backoff.h"
#include "common/unique_fd.h"

namespace rdmascope {

// A file that is read at every tick, with one system call: it is held open
// while descriptors are plentiful. A file that fails is read less and less.
class Attribute {
 public:
  using Buffer = std::array<char, 64>;

  explicit Attribute(std::string path) : path_(std::move(path)) {}

  // The trimmed text, in `buffer`. An error does not repeat the path.
  absl::StatusOr<absl::string_view> Read(absl::Duration now, Buffer& buffer);

 private:
  absl::Status ReadNow(Buffer& buffer, absl::string_view& text);

  std::string path_;
  UniqueFd fd_;
  Backoff backoff_;
};

// Each gives nothing for text that is not of its form.
std::optional<uint64_t> ParseCounter(absl::string_view text);
// "4: ACTIVE", or a bare "ACTIVE", to the kernel's number.
std::optional<uint64_t> ParsePortState(absl::string_view text);
// "5: LinkUp", or a bare "LinkUp", to the kernel's number.
std::optional<uint64_t> ParsePhysicalState(absl::string_view text);
// "2.5 Gb/sec (1X SDR)" to bytes a second.
std::optional<uint64_t> ParseRate(absl::string_view text);

}  // namespace rdmascope

#endif  // RDMASCOPE_AGENT_SOURCES_SYSFS_ATTRIBUTE_H_
