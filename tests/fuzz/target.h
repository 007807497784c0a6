// What each fuzz target defines. libFuzzer drives it through entry.cc, and an
// ordinary build through smoke_test.cc.

#ifndef RDMASCOPE_TESTS_FUZZ_TARGET_H_
#define RDMASCOPE_TESTS_FUZZ_TARGET_H_

#include <stdexcept>
#include <string>
#include <vector>

#include "absl/strings/string_view.h"

namespace rdmascope::fuzz {

// Valid inputs, for mutation to start from.
std::vector<std::string> Seeds();

// Returns whether the parser made sense of the input. Throws if it broke a
// promise.
bool Try(absl::string_view input);

inline void Require(bool holds, const char* promise) {
  if (!holds) throw std::logic_error(promise);
}

}  // namespace rdmascope::fuzz

#endif  // RDMASCOPE_TESTS_FUZZ_TARGET_H_
