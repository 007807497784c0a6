// Text for people, and text from untrusted places.

#ifndef RDMASCOPE_COMMON_TEXT_H_
#define RDMASCOPE_COMMON_TEXT_H_

#include <span>
#include <string>

#include "absl/strings/string_view.h"

namespace rdmascope {

// `raw` as a name that is safe in a protobuf string and on a terminal: control
// characters and bytes that are not UTF-8 become "\xNN", and the result is cut
// to kMaxNameBytes.
std::string CleanName(absl::string_view raw);

// `text`, cleaned and in double quotes, for a message.
std::string Quoted(absl::string_view text);

// Such as: unknown signal "tx_byte" (did you mean "tx_bytes"?); valid: a, b
std::string UnknownChoice(absl::string_view what, absl::string_view given,
                          std::span<const absl::string_view> valid);

}  // namespace rdmascope

#endif  // RDMASCOPE_COMMON_TEXT_H_
