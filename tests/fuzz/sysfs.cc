// The input is the text of a sysfs file, which may also be a name.

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "agent/sources/sysfs/attribute.h"
#include "common/protocol.h"
#include "common/text.h"
#include "google/protobuf/stubs/common.h"
#include "tests/fuzz/target.h"

namespace rdmascope::fuzz {

std::vector<std::string> Seeds() {
  return {"0",
          "18446744073709551615",
          "4: ACTIVE",
          "ACTIVE_DEFER",
          "5: LinkUp",
          "Phy Test",
          "2.5 Gb/sec (1X SDR)",
          "400 Gb/sec (4X NDR)"};
}

bool Try(absl::string_view input) {
  const std::string name = CleanName(input);
  Require(name.size() <= kMaxNameBytes &&
              std::ranges::none_of(name, absl::ascii_iscntrl) &&
              google::protobuf::internal::IsStructurallyValidUTF8(name),
          "a clean name is short, printable UTF-8");

  const auto counter = ParseCounter(input);
  Require(!counter || (absl::EndsWith(input, std::to_string(*counter)) &&
                       std::ranges::all_of(input, absl::ascii_isdigit)),
          "a counter is its digits, and never a part of them");
  const auto rate = ParseRate(input);
  Require(!rate || *rate < uint64_t{1} << 60, "a rate does not wrap");
  const auto state = ParsePortState(input);
  const auto physical_state = ParsePhysicalState(input);
  return counter || rate || state || physical_state;
}

}  // namespace rdmascope::fuzz
