#ifndef RDMASCOPE_COMMON_SMALL_FILE_H_
#define RDMASCOPE_COMMON_SMALL_FILE_H_

#include <string>

#include "absl/status/statusor.h"

namespace rdmascope {

// The whole of a file of up to 4 MiB. The error names the path and the cause.
absl::StatusOr<std::string> ReadSmallFile(const std::string& path);

// The same without the white space around it, and empty on any error.
std::string ReadTrimmedOrEmpty(const std::string& path);

}  // namespace rdmascope

#endif  // RDMASCOPE_COMMON_SMALL_FILE_H_
