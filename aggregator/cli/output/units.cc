#include "aggregator/cli/output/units.h"

#include <algorithm>
#include <cmath>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/strip.h"
#include "aggregator/query/wording.h"

namespace rdmascope::cli {
namespace {

// `gap` goes between the digits and the prefix.
std::string Scaled(double value, absl::string_view gap) {
  constexpr const char* kPrefixes[] = {"", "k", "M", "G", "T", "P", "E"};
  size_t power = 0;
  for (; std::abs(value) >= 999.5 && power + 1 < std::size(kPrefixes);
       ++power) {
    value /= 1000;
  }
  return absl::StrFormat("%.3g%s%s", value, gap, kPrefixes[power]);
}

}  // namespace

std::string FormatAmount(double value, absl::string_view unit) {
  const char* per = absl::ConsumeSuffix(&unit, "/s") ? "/s" : "";
  if (unit == "bytes") return absl::StrCat(Scaled(value, " "), "B", per);
  if (unit == "seconds") return absl::StrFormat("%.3g s%s", value, per);
  if (*per == '\0' && value >= 0 && value < 1e6 && value == std::floor(value)) {
    return Grouped(static_cast<uint64_t>(value));
  }
  return absl::StrCat(Scaled(value, ""), per);
}

std::string FormatLinkRate(double bytes_per_second) {
  return Scaled(bytes_per_second * 8, " ") + "b/s";
}

std::string FormatPortState(double state) {
  constexpr const char* kStates[] = {"down", "initializing", "armed", "active",
                                     "deferring"};
  return state >= 1 && state <= std::size(kStates)
             ? kStates[static_cast<size_t>(state) - 1]
             : absl::StrCat("state ", state);
}

std::string FormatLength(absl::Duration length) {
  const int64_t seconds = absl::ToInt64Seconds(length + absl::Seconds(0.5));
  if (seconds < 120) return absl::StrCat(seconds, "s");
  const int64_t minutes = (seconds + 30) / 60;
  if (minutes < 60) return absl::StrCat(minutes, "m");
  const int64_t hours = minutes / 60;
  if (hours < 48) {
    return minutes % 60 == 0 ? absl::StrCat(hours, "h")
                             : absl::StrFormat("%dh%02dm", hours, minutes % 60);
  }
  return hours % 24 == 0 ? absl::StrCat(hours / 24, "d")
                         : absl::StrCat(hours / 24, "d", hours % 24, "h");
}

std::string FormatRelative(absl::Time time, absl::Time now) {
  return time > now + absl::Seconds(1)
             ? "in " + FormatLength(time - now)
             : FormatLength(std::max(now, time) - time) + " ago";
}

std::string FormatUtc(absl::Time time) {
  return absl::FormatTime("%Y-%m-%dT%H:%M:%SZ", time, absl::UTCTimeZone());
}

std::string Sparkline(std::span<const std::optional<double>> values) {
  constexpr const char* kBars[] = {"▁", "▂", "▃", "▄", "▅", "▆", "▇", "█"};
  const auto known = [](const std::optional<double>& value) {
    return value && std::isfinite(*value);
  };
  double highest = 0;
  for (const auto& value : values) {
    if (known(value)) highest = std::max(highest, *value);
  }
  std::string line;
  for (const auto& value : values) {
    line += !known(value) ? "·"
            : *value <= 0 ? kBars[0]
                          : kBars[1 + std::lround(*value / highest * 6)];
  }
  return line;
}

}  // namespace rdmascope::cli
