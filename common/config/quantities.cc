#include "common/config/quantities.h"

#include <cmath>
#include <string>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "common/text.h"

namespace rdmascope {

absl::StatusOr<absl::Duration> ParseLength(absl::string_view text) {
  absl::Duration duration;
  absl::string_view number = text;
  double days = 0;
  if (absl::ConsumeSuffix(&number, "d") && absl::SimpleAtod(number, &days)) {
    duration = days * absl::Hours(24);
  } else {
    absl::ParseDuration(text, &duration);
  }
  if (duration > absl::ZeroDuration() && duration < absl::InfiniteDuration()) {
    return duration;
  }
  return absl::InvalidArgumentError(absl::StrCat(
      Quoted(text), " is not a length of time above 0, such as 30d or 12h"));
}

absl::StatusOr<uint64_t> ParseBytes(absl::string_view text) {
  const std::string lower = absl::AsciiStrToLower(text);
  absl::string_view number = lower;
  absl::ConsumeSuffix(&number, "b");
  const bool binary = absl::ConsumeSuffix(&number, "i");
  // npos + 1 is 0.
  const size_t power =
      number.empty() ? 0 : absl::string_view("kmgt").find(number.back()) + 1;
  if (power > 0) number.remove_suffix(1);
  double bytes = 0;
  if (absl::SimpleAtod(number, &bytes) && (power > 0 || !binary)) {
    bytes *= std::pow(binary ? 1024 : 1000, power);
    if (bytes == 0 || (bytes >= 1 && bytes < 1e18)) {
      return static_cast<uint64_t>(bytes);
    }
  }
  return absl::InvalidArgumentError(absl::StrCat(
      Quoted(text),
      " is not a size, such as 50GB or 512MiB, or 0 for no limit"));
}

}  // namespace rdmascope
