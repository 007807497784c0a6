#ifndef RDMASCOPE_COMMON_STATUS_MACROS_H_
#define RDMASCOPE_COMMON_STATUS_MACROS_H_

#include <utility>

#include "absl/status/status.h"

#define RETURN_IF_ERROR(expression) \
  RDMASCOPE_RETURN_IF_ERROR(RDMASCOPE_JOIN(status_, __COUNTER__), expression)

// ASSIGN_OR_RETURN(int port, ParsePort(text));
#define ASSIGN_OR_RETURN(target, expression)                               \
  RDMASCOPE_ASSIGN_OR_RETURN(RDMASCOPE_JOIN(result_, __COUNTER__), target, \
                             expression)

// NOLINTBEGIN(bugprone-macro-parentheses): these arguments are declarations.
#define RDMASCOPE_RETURN_IF_ERROR(name, expression)                \
  do {                                                             \
    if (absl::Status name = (expression); !name.ok()) return name; \
  } while (false)

#define RDMASCOPE_ASSIGN_OR_RETURN(result, target, expression) \
  auto result = (expression);                                  \
  if (!result.ok()) return result.status();                    \
  target = *std::move(result)
// NOLINTEND(bugprone-macro-parentheses)

#define RDMASCOPE_JOIN(a, b) RDMASCOPE_JOIN_EXPANDED(a, b)
#define RDMASCOPE_JOIN_EXPANDED(a, b) a##b

#endif  // RDMASCOPE_COMMON_STATUS_MACROS_H_
