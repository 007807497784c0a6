// Numbers, times and series as people read them.

#ifndef RDMASCOPE_AGGREGATOR_CLI_OUTPUT_UNITS_H_
#define RDMASCOPE_AGGREGATOR_CLI_OUTPUT_UNITS_H_

#include <optional>
#include <span>
#include <string>

#include "absl/strings/string_view.h"
#include "absl/time/time.h"

namespace rdmascope::cli {

// Three digits and an SI prefix: "12.5 GB/s", "201k/s", "1,204". `unit` is as
// the API names it, and is left out where it only says what is counted.
std::string FormatAmount(double value, absl::string_view unit);

// As links are sold: "400 Gb/s".
std::string FormatLinkRate(double bytes_per_second);

// Values of the signal port_state, and any of them as a word.
inline constexpr double kPortActive = 4;
std::string FormatPortState(double state);

// The two largest units: "45s", "12m", "2h05m", "3d4h".
std::string FormatLength(absl::Duration length);

// "12m ago" or "in 2h".
std::string FormatRelative(absl::Time time, absl::Time now);

// "2026-03-01T12:00:41Z", which --since and --until take.
std::string FormatUtc(absl::Time time);

// A bar for each value, from 0 to the highest. Only 0 has the lowest bar, and
// an unknown value is a dot.
std::string Sparkline(std::span<const std::optional<double>> values);

}  // namespace rdmascope::cli

#endif  // RDMASCOPE_AGGREGATOR_CLI_OUTPUT_UNITS_H_
