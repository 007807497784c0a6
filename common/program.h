// What the main() of every rdmascope program shares.

#ifndef RDMASCOPE_COMMON_PROGRAM_H_
#define RDMASCOPE_COMMON_PROGRAM_H_

#include <optional>

#include "absl/status/status.h"
#include "absl/strings/string_view.h"
#include "absl/time/time.h"

namespace rdmascope {

absl::string_view Version();

// Parses flags, sends the log to standard error and runs `run`. Returns the
// exit code: 0, 2 for a mistake in usage (InvalidArgument), else 1. --help
// lists the flags defined in files whose names end in "main.cc" or "flags.cc".
int RunProgram(int argc, char** argv, absl::string_view usage,
               absl::Status (*run)());

// Holds SIGINT and SIGTERM back for WaitForStopSignal(). Call it before any
// thread starts, as threads inherit the mask.
void BlockStopSignals();

// Returns the signal, or nothing once `timeout` has passed.
std::optional<int> WaitForStopSignal(absl::Duration timeout);

// The same for SIGHUP, which then no longer ends the program.
void BlockReloadSignal();

// Whether one has come since the last call.
bool TakeReloadSignal();

}  // namespace rdmascope

#endif  // RDMASCOPE_COMMON_PROGRAM_H_
