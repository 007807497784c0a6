#include "tests/vm/support/shell.h"

#include <fstream>
#include <stdexcept>
#include <utility>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "tests/support/subprocess.h"

namespace rdmascope {

std::string Shell(const std::string& command) {
  Subprocess shell({"sh", "-ec", command});
  if (shell.Wait() != 0) {
    throw std::runtime_error(absl::StrCat(command, " failed: ", shell.err()));
  }
  return shell.out();
}

void WriteControl(const std::string& path, const std::string& text) {
  std::ofstream file(path);
  if (!(file << text << std::flush)) {
    throw std::runtime_error(absl::StrCat("cannot write ", text, " to ", path));
  }
}

Numbers ParseNumbers(const std::string& text) {
  Numbers numbers;
  for (const absl::string_view word :
       absl::StrSplit(text, absl::ByAnyChar(" \n"))) {
    const std::pair<std::string, std::string> parts = absl::StrSplit(word, '=');
    uint64_t value = 0;
    if (absl::SimpleAtoi(parts.second, &value)) numbers[parts.first] = value;
  }
  return numbers;
}

}  // namespace rdmascope
