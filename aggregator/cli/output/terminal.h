// Text as a UTF-8 terminal shows it.

#ifndef RDMASCOPE_AGGREGATOR_CLI_OUTPUT_TERMINAL_H_
#define RDMASCOPE_AGGREGATOR_CLI_OUTPUT_TERMINAL_H_

#include <string>
#include <vector>

#include "absl/strings/string_view.h"

namespace rdmascope::cli {

// `raw` with an escape in place of all that could steer a terminal, or hide or
// reorder text: "\x1b" for a byte, and JSON's "\u202e" for a wider character.
// Unlike CleanName(), it cuts nothing.
std::string Printable(absl::string_view raw);

// The columns that printable text takes.
size_t Width(absl::string_view text);

// Breaks at spaces only, so a long word overruns. A width of 0 is no limit.
std::vector<std::string> Wrap(absl::string_view text, size_t width);

}  // namespace rdmascope::cli

#endif  // RDMASCOPE_AGGREGATOR_CLI_OUTPUT_TERMINAL_H_
