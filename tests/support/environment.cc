#include "tests/support/environment.h"

#include <unistd.h>

#include <cstdlib>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "absl/time/clock.h"

namespace rdmascope {
namespace {

std::string Variable(const char* name, const std::string& otherwise = "") {
  const char* value = std::getenv(name);
  return value != nullptr ? value : otherwise;
}

}  // namespace

std::string ProgramPath(const std::string& name) { return BIN_DIR "/" + name; }

std::string SourcePath(const std::string& relative) {
  return SOURCE_DIR "/" + relative;
}

std::string SharedPath(const std::string& relative) {
  const std::string path = absl::StrCat(
      Variable("RDMASCOPE_SHARED", SourcePath("../shared")), "/", relative);
  return access(path.c_str(), R_OK) == 0 ? path : "";
}

bool IsOnPath(const std::string& tool) {
  const std::string path = Variable("PATH");
  for (const absl::string_view dir : absl::StrSplit(path, ':')) {
    if (access(absl::StrCat(dir, "/", tool).c_str(), X_OK) == 0) return true;
  }
  return false;
}

bool InCi() { return Variable("CI") == "true"; }

bool Eventually(const std::function<bool()>& condition,
                absl::Duration timeout) {
  const absl::Time deadline = absl::Now() + timeout;
  while (!condition()) {
    if (absl::Now() > deadline) return false;
    absl::SleepFor(absl::Milliseconds(50));
  }
  return true;
}

}  // namespace rdmascope
