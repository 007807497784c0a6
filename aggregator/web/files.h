// The dashboard, which is built into the program.

#ifndef RDMASCOPE_AGGREGATOR_WEB_FILES_H_
#define RDMASCOPE_AGGREGATOR_WEB_FILES_H_

#include <vector>

#include "absl/strings/string_view.h"

namespace rdmascope {

// None holds any data of the fleet. The views last for ever.
struct WebFile {
  absl::string_view path;
  absl::string_view content_type;
  absl::string_view bytes;
};

std::vector<WebFile> WebFiles();

// Its Content-Security-Policy: nothing inline, nothing from elsewhere, and no
// text can become markup.
inline constexpr char kWebPolicy[] =
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
    "connect-src 'self'; base-uri 'none'; form-action 'none'; "
    "require-trusted-types-for 'script'; trusted-types 'none'";

}  // namespace rdmascope

#endif  // RDMASCOPE_AGGREGATOR_WEB_FILES_H_
