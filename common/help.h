#ifndef RDMASCOPE_COMMON_HELP_H_
#define RDMASCOPE_COMMON_HELP_H_

#include <string>

#include "absl/strings/string_view.h"

namespace rdmascope {

// What --help prints: `usage`, then every flag that is defined in a file whose
// name ends in "main.cc" or "flags.cc", with its default.
std::string HelpText(absl::string_view usage);

}  // namespace rdmascope

#endif  // RDMASCOPE_COMMON_HELP_H_
