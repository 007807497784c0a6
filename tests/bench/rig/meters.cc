#include "tests/bench/rig/meters.h"

#include <algorithm>
#include <cstdio>
#include <ctime>
#include <filesystem>
#include <fstream>
#include <stdexcept>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/time/clock.h"
#include "tests/support/temp_dir.h"

namespace rdmascope::bench {
namespace {

double StatusMib(pid_t process, absl::string_view field) {
  const std::string status =
      FileContent(absl::StrCat("/proc/", process, "/status"));
  const size_t at = status.find(std::string(field));
  Require(at != std::string::npos, "the process is running");
  return std::stod(status.substr(at + field.size())) / 1024;
}

void PrintLine(absl::string_view what, double value, absl::string_view rest) {
  const int decimals = value < 1 ? 3 : value < 10 ? 2 : value < 100 ? 1 : 0;
  absl::PrintF("  %-62s %9.*f %s\n", what, decimals, value, rest);
  std::fflush(stdout);
}

}  // namespace

int64_t NowMs() { return absl::ToUnixMillis(absl::Now()); }

double CpuSeconds(pid_t process) {
  clockid_t clock = 0;
  timespec time{};
  Require(clock_getcpuclockid(process, &clock) == 0 &&
              clock_gettime(clock, &time) == 0,
          "the process is running");
  return absl::ToDoubleSeconds(absl::DurationFromTimespec(time));
}

double ResidentMib(pid_t process) { return StatusMib(process, "VmRSS:"); }
double PeakResidentMib(pid_t process) { return StatusMib(process, "VmHWM:"); }

void ResetPeakResident(pid_t process) {
  std::ofstream file(absl::StrCat("/proc/", process, "/clear_refs"));
  Require((file << "5" << std::flush).good(), "the peak is reset");
}

uint64_t FileBytes(const std::string& dir, absl::string_view suffix) {
  uint64_t bytes = 0;
  for (const auto& file : std::filesystem::recursive_directory_iterator(dir)) {
    std::error_code gone;
    const uint64_t size = file.file_size(gone);
    if (!gone && absl::EndsWith(file.path().string(), suffix)) bytes += size;
  }
  return bytes;
}

double Quantile(std::vector<double> values, double share) {
  Require(!values.empty(), "something was measured");
  std::ranges::sort(values);
  const auto index =
      static_cast<size_t>(share * static_cast<double>(values.size()));
  return values[std::min(index, values.size() - 1)];
}

Timing Time(pid_t server, int times, const std::function<void()>& ask) {
  ask();
  const double cpu = CpuSeconds(server);
  std::vector<double> waits;
  for (int i = 0; i < times; ++i) {
    const absl::Time start = absl::Now();
    ask();
    waits.push_back(absl::ToDoubleMilliseconds(absl::Now() - start));
  }
  return {Quantile(waits, 0.5), Quantile(waits, 0.99),
          (CpuSeconds(server) - cpu) * 1000 / times};
}

void Require(bool holds, absl::string_view what) {
  if (!holds)
    throw std::runtime_error(absl::StrCat("it is not so that ", what));
}

void PrintHeading(absl::string_view text) {
  absl::PrintF("\n%s\n", text);
  std::fflush(stdout);
}

void PrintFigure(absl::string_view what, double value, absl::string_view unit) {
  PrintLine(what, value, unit);
}

void PrintFigure(absl::string_view what, double value, absl::string_view unit,
                 Bound bound, double target) {
  const bool met = bound == kAtMost ? value <= target : value >= target;
  PrintLine(what, value,
            absl::StrFormat("%-8s %s: at %s %.4g", unit, met ? "met" : "MISSED",
                            bound == kAtMost ? "most" : "least", target));
}

}  // namespace rdmascope::bench
