// Where tests find programs and files, and how they wait.

#ifndef RDMASCOPE_TESTS_SUPPORT_ENVIRONMENT_H_
#define RDMASCOPE_TESTS_SUPPORT_ENVIRONMENT_H_

#include <functional>
#include <string>

#include "absl/time/time.h"
#include "gtest/gtest.h"

namespace rdmascope {

// One of our programs, such as "rdmascope-agent".
std::string ProgramPath(const std::string& name);

// A file of this checkout.
std::string SourcePath(const std::string& relative);

// A file among other projects' test data, which $RDMASCOPE_SHARED points to.
// Empty if it is not there.
std::string SharedPath(const std::string& relative);

bool IsOnPath(const std::string& tool);

bool InCi();

// Polls until `condition` holds. The timeout only bounds a failure.
bool Eventually(const std::function<bool()>& condition,
                absl::Duration timeout = absl::Minutes(2));

}  // namespace rdmascope

// Skips the test if something that it needs is missing. In CI, fails it.
#define REQUIRE_OR_SKIP(present, what)                        \
  if (!(present)) {                                           \
    if (::rdmascope::InCi()) FAIL() << "CI needs " << (what); \
    GTEST_SKIP() << "needs " << (what);                       \
  }

#endif  // RDMASCOPE_TESTS_SUPPORT_ENVIRONMENT_H_
