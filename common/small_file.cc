#include "common/small_file.h"

#include <cerrno>
#include <cstdio>
#include <memory>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"

namespace rdmascope {
namespace {

constexpr size_t kMaxBytes = size_t{4} << 20;

struct CloseFile {
  void operator()(FILE* file) const { std::fclose(file); }
};

}  // namespace

absl::StatusOr<std::string> ReadSmallFile(const std::string& path) {
  const std::unique_ptr<FILE, CloseFile> file(std::fopen(path.c_str(), "re"));
  if (file == nullptr) return absl::ErrnoToStatus(errno, path);
  std::string content;
  char buffer[4096];
  while (const size_t got = std::fread(buffer, 1, sizeof buffer, file.get())) {
    content.append(buffer, got);
    if (content.size() > kMaxBytes) {
      return absl::OutOfRangeError(absl::StrCat(path, ": larger than 4 MiB"));
    }
  }
  if (std::ferror(file.get()) != 0) return absl::ErrnoToStatus(errno, path);
  return content;
}

std::string ReadTrimmedOrEmpty(const std::string& path) {
  return std::string(
      absl::StripAsciiWhitespace(ReadSmallFile(path).value_or("")));
}

}  // namespace rdmascope
