#include "aggregator/cli/usage/addresses.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "aggregator/cli/usage/arguments.h"
#include "common/text.h"

namespace rdmascope::cli {

absl::StatusOr<std::vector<std::string>> ParseAddresses(
    const std::optional<std::string>& list) {
  constexpr char kUsualAggregator[] = "127.0.0.1:7410";
  if (!list) return std::vector<std::string>{kUsualAggregator};
  std::vector<std::string> addresses;
  for (absl::string_view given :
       absl::StrSplit(*list, ',', absl::SkipWhitespace())) {
    const std::string address(absl::StripAsciiWhitespace(given));
    const size_t colon = address.rfind(':');
    int port = 0;
    if (colon == std::string::npos || colon == 0 ||
        absl::StrContains(address, '/') ||
        !absl::SimpleAtoi(address.substr(colon + 1), &port) || port < 1 ||
        port > 65535) {
      return BadFlag("aggregator", absl::StrCat(Quoted(address),
                                                " is not HOST:PORT, such as ",
                                                kUsualAggregator));
    }
    if (std::ranges::count(addresses, address) == 0)
      addresses.push_back(address);
  }
  if (addresses.empty()) {
    return BadFlag("aggregator",
                   "it or RDMASCOPE_AGGREGATOR is blank: give HOST:PORT");
  }
  return addresses;
}

}  // namespace rdmascope::cli
