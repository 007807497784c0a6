#include "common/metrics/process.h"

#include <sys/resource.h>
#include <unistd.h>

#include <cstdint>
#include <filesystem>
#include <string>
#include <vector>

#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "absl/time/clock.h"
#include "common/program.h"
#include "common/small_file.h"

namespace rdmascope {
namespace {

const int64_t kStartSeconds = absl::ToUnixSeconds(absl::Now());

void AddMemory(MetricSink& out) {
  const std::vector<std::string> fields =
      absl::StrSplit(ReadTrimmedOrEmpty("/proc/self/statm"), ' ');
  int64_t pages = 0;
  if (fields.size() < 2 || !absl::SimpleAtoi(fields[1], &pages)) return;
  out.Add({"process_resident_memory_bytes", "Resident memory."}, {},
          static_cast<double>(pages * getpagesize()));
}

void AddDescriptors(MetricSink& out) {
  if (rlimit limit{}; getrlimit(RLIMIT_NOFILE, &limit) == 0) {
    out.Add({"process_max_fds", "The most file descriptors allowed."}, {},
            static_cast<double>(limit.rlim_cur));
  }
  std::error_code error;
  double open = 0;
  for (std::filesystem::directory_iterator file("/proc/self/fd", error), end;
       !error && file != end; file.increment(error)) {
    ++open;
  }
  if (!error) out.Add({"process_open_fds", "Open file descriptors."}, {}, open);
}

}  // namespace

void AddBuildInfo(absl::string_view program, MetricSink& out) {
  out.Add(
      {"rdmascope_build_info", "The program and its version."},
      {{"program", std::string(program)}, {"version", std::string(Version())}},
      1);
}

void AddProcessMetrics(MetricSink& out) {
  if (rusage usage{}; getrusage(RUSAGE_SELF, &usage) == 0) {
    out.Add({"process_cpu_seconds_total", "User and system CPU time."}, {},
            absl::ToDoubleSeconds(absl::DurationFromTimeval(usage.ru_utime) +
                                  absl::DurationFromTimeval(usage.ru_stime)));
  }
  out.Add({"process_start_time_seconds", "When the process started."}, {},
          static_cast<double>(kStartSeconds));
  AddMemory(out);
  AddDescriptors(out);
}

}  // namespace rdmascope
