// Numbers and times in the sentences of answers.

#ifndef RDMASCOPE_AGGREGATOR_QUERY_WORDING_H_
#define RDMASCOPE_AGGREGATOR_QUERY_WORDING_H_

#include <cmath>
#include <cstdint>
#include <string>

#include "absl/strings/str_cat.h"
#include "absl/time/time.h"

namespace rdmascope {

// "1,234".
inline std::string Grouped(uint64_t number) {
  std::string digits = absl::StrCat(number);
  for (size_t i = digits.size(); i > 3; i -= 3) digits.insert(i - 3, 1, ',');
  return digits;
}

// A rate, to the nearest whole number unless it is small.
inline std::string Rounded(double number) {
  return number < 10 ? absl::StrCat(std::round(number * 100) / 100)
                     : Grouped(std::llround(number));
}

// "1 host", "2 hosts".
inline std::string Count(uint64_t number, absl::string_view noun) {
  return absl::StrCat(Grouped(number), " ", noun, number == 1 ? "" : "s");
}

// "40 seconds", "12 minutes", "5 hours", "3 days".
inline std::string FormatRoughly(absl::Duration duration) {
  if (duration < absl::Minutes(2)) {
    return Count(absl::ToInt64Seconds(duration), "second");
  }
  if (duration < absl::Hours(3)) {
    return Count(absl::ToInt64Minutes(duration), "minute");
  }
  const int64_t hours = absl::ToInt64Hours(duration);
  return hours < 72 ? Count(hours, "hour") : Count(hours / 24, "day");
}

}  // namespace rdmascope

#endif  // RDMASCOPE_AGGREGATOR_QUERY_WORDING_H_
