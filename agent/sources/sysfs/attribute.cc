#include "agent/sources/sysfs/attribute.h"

#include <sys/resource.h>

#include <cerrno>
#include <charconv>
#include <cmath>
#include <span>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "agent/sources/os/files.h"
#include "common/status_macros.h"

namespace rdmascope {
namespace {

// Descriptors are numbered from the lowest free, so a high one shows that they
// are running out. The upper half is left to sockets and passing uses.
bool MayHold(int fd) {
  rlimit limit;
  return getrlimit(RLIMIT_NOFILE, &limit) == 0 &&
         static_cast<rlim_t>(fd) < limit.rlim_cur / 2;
}

// `names` are those of the values from 1 up.
std::optional<uint64_t> ParseEnum(absl::string_view text,
                                  std::span<const absl::string_view> names) {
  if (const auto number = ParseCounter(text.substr(0, text.find(':')))) {
    return number;
  }
  for (size_t i = 0; i < names.size(); ++i) {
    if (absl::EqualsIgnoreCase(text, names[i])) return i + 1;
  }
  return std::nullopt;
}

}  // namespace

absl::StatusOr<absl::string_view> Attribute::Read(absl::Duration now,
                                                  Buffer& buffer) {
  absl::string_view text;
  RETURN_IF_ERROR(backoff_.Try(now, [&] { return ReadNow(buffer, text); }));
  return text;
}

absl::Status Attribute::ReadNow(Buffer& buffer, absl::string_view& text) {
  const bool held = fd_.valid();
  UniqueFd fd = held ? std::move(fd_) : OpenForReading(path_);
  if (!fd.valid()) return absl::ErrnoToStatus(errno, "cannot open");
  // Reading from offset 0 makes sysfs produce the value afresh.
  const ssize_t size = pread(fd.get(), buffer.data(), buffer.size(), 0);
  if (size < 0) return absl::ErrnoToStatus(errno, "cannot read");
  text = absl::StripAsciiWhitespace(absl::string_view(buffer.data(), size));
  if (held || MayHold(fd.get())) fd_ = std::move(fd);
  return absl::OkStatus();
}

std::optional<uint64_t> ParseCounter(absl::string_view text) {
  uint64_t value = 0;
  const char* const end = text.data() + text.size();
  const auto [rest, error] = std::from_chars(text.data(), end, value);
  if (error != std::errc() || rest != end) return std::nullopt;
  return value;
}

std::optional<uint64_t> ParsePortState(absl::string_view text) {
  static constexpr absl::string_view kNames[] = {"DOWN", "INIT", "ARMED",
                                                 "ACTIVE", "ACTIVE_DEFER"};
  return ParseEnum(text, kNames);
}

std::optional<uint64_t> ParsePhysicalState(absl::string_view text) {
  static constexpr absl::string_view kNames[] = {
      "Sleep",  "Polling",           "Disabled", "PortConfigurationTraining",
      "LinkUp", "LinkErrorRecovery", "Phy Test"};
  return ParseEnum(text, kNames);
}

std::optional<uint64_t> ParseRate(absl::string_view text) {
  constexpr double kBytesPerGigabit = 1e9 / 8;
  constexpr double kMaxGigabits = 1e9;
  const size_t unit = text.find(" Gb/sec");
  double gigabits = 0;
  if (unit == absl::string_view::npos ||
      !absl::SimpleAtod(text.substr(0, unit), &gigabits) ||
      !(gigabits >= 0 && gigabits <= kMaxGigabits)) {
    return std::nullopt;
  }
  return std::llround(gigabits * kBytesPerGigabit);
}

}  // namespace rdmascope
