// What benchmarks measure with, and how they report.

#ifndef RDMASCOPE_TESTS_BENCH_RIG_METERS_H_
#define RDMASCOPE_TESTS_BENCH_RIG_METERS_H_

#include <sys/types.h>

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "absl/strings/string_view.h"

namespace rdmascope::bench {

int64_t NowMs();

// Of all its threads, in user and kernel mode.
double CpuSeconds(pid_t process);
double ResidentMib(pid_t process);
double PeakResidentMib(pid_t process);
void ResetPeakResident(pid_t process);

// The sizes of the files in a folder whose names end like this.
uint64_t FileBytes(const std::string& dir, absl::string_view suffix = "");

// `share` of the values are at most this.
double Quantile(std::vector<double> values, double share);

struct Timing {
  double median_ms;
  double p99_ms;
  double server_cpu_ms;  // The mean.
};

// Calls `ask` once to warm up, and then `times` times.
Timing Time(pid_t server, int times, const std::function<void()>& ask);

// Throws, as figures about wrong answers are worth nothing.
void Require(bool holds, absl::string_view what);

void PrintHeading(absl::string_view text);
void PrintFigure(absl::string_view what, double value, absl::string_view unit);

// Also says whether it is at most, or at least, its target.
enum Bound { kAtMost, kAtLeast };
void PrintFigure(absl::string_view what, double value, absl::string_view unit,
                 Bound bound, double target);

}  // namespace rdmascope::bench

#endif  // RDMASCOPE_TESTS_BENCH_RIG_METERS_H_
