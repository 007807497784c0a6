#include "common/program.h"

#include <sys/resource.h>

#include <algorithm>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <string>
#include <vector>

#include "absl/flags/parse.h"
#include "absl/flags/usage.h"
#include "absl/flags/usage_config.h"
#include "absl/strings/str_cat.h"
#include "absl/synchronization/mutex.h"
#include "common/help.h"
#include "spdlog/sinks/stdout_sinks.h"
#include "spdlog/spdlog.h"

namespace rdmascope {
namespace {

sigset_t SetOf(std::initializer_list<int> numbers) {
  sigset_t signals;
  sigemptyset(&signals);
  for (const int number : numbers) sigaddset(&signals, number);
  return signals;
}

sigset_t StopSignals() { return SetOf({SIGINT, SIGTERM}); }

void Block(const sigset_t& signals) {
  pthread_sigmask(SIG_BLOCK, &signals, nullptr);
}

std::optional<int> WaitFor(const sigset_t& signals, absl::Duration timeout) {
  const timespec limit =
      absl::ToTimespec(std::max(timeout, absl::ZeroDuration()));
  int signal = 0;
  do {
    signal = sigtimedwait(&signals, nullptr, &limit);
  } while (signal < 0 && errno == EINTR);
  if (signal < 0) return std::nullopt;
  return signal;
}

// Connections and counter files take a descriptor each, and the usual soft
// limit is 1024.
void RaiseOpenFileLimit() {
  rlimit limit{};
  if (getrlimit(RLIMIT_NOFILE, &limit) != 0) return;
  limit.rlim_cur = limit.rlim_max;
  setrlimit(RLIMIT_NOFILE, &limit);
}

void ConfigureHelp(absl::string_view usage) {
  absl::FlagsUsageConfig config;
  config.version_string = [] {
    return absl::StrCat(program_invocation_short_name, " ", RDMASCOPE_VERSION,
                        "\n");
  };
  absl::SetFlagsUsageConfig(config);
  absl::SetProgramUsageMessage(usage);
}

// All of a URL but its scheme may be a secret.
std::string UpToUrlBody(absl::string_view text) {
  const size_t body = text.find("://");
  return body == text.npos ? std::string(text)
                           : absl::StrCat(text.substr(0, body), "://...");
}

}  // namespace

absl::string_view Version() { return RDMASCOPE_VERSION; }

int RunProgram(int argc, char** argv, absl::string_view usage,
               absl::Status (*run)()) {
  // Debian builds Abseil with this on, and gRPC pays for it at every lock.
  absl::SetMutexDeadlockDetectionMode(absl::OnDeadlockCycle::kIgnore);
  // These then come as errors of the write that caused them.
  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGXFSZ, SIG_IGN);
  RaiseOpenFileLimit();
  spdlog::set_default_logger(spdlog::stderr_logger_mt("rdmascope"));
  spdlog::set_pattern("%Y-%m-%dT%H:%M:%S.%eZ %l: %v",
                      spdlog::pattern_time_type::utc);
  ConfigureHelp(usage);
  // Abseil's own help is by source file, and exits with 1.
  if (std::any_of(argv + 1, argv + argc, [](absl::string_view argument) {
        return argument == "--help" || argument == "-h";
      })) {
    std::fputs(HelpText(usage).c_str(), stdout);
    return std::fflush(stdout) == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
  }

  const std::vector<char*> arguments = absl::ParseCommandLine(argc, argv);
  const absl::Status status =
      arguments.size() > 1
          ? absl::InvalidArgumentError(absl::StrCat(
                "unexpected argument \"", UpToUrlBody(arguments[1]),
                "\"; flags are written --name=value, see --help"))
          : run();
  if (status.ok()) return EXIT_SUCCESS;
  std::fprintf(stderr, "%s: %s\n", program_invocation_short_name,
               std::string(status.message()).c_str());
  return absl::IsInvalidArgument(status) ? 2 : EXIT_FAILURE;
}

void BlockStopSignals() { Block(StopSignals()); }

std::optional<int> WaitForStopSignal(absl::Duration timeout) {
  return WaitFor(StopSignals(), timeout);
}

void BlockReloadSignal() { Block(SetOf({SIGHUP})); }

bool TakeReloadSignal() {
  return WaitFor(SetOf({SIGHUP}), absl::ZeroDuration()).has_value();
}

}  // namespace rdmascope
