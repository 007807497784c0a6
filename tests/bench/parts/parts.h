// The benchmarks. Each prints its figures, and throws if an answer is wrong. A
// quick one is smaller, so its figures only show that it runs.

#ifndef RDMASCOPE_TESTS_BENCH_PARTS_PARTS_H_
#define RDMASCOPE_TESTS_BENCH_PARTS_PARTS_H_

namespace rdmascope::bench {

struct Settings {
  bool quick = false;
  bool victoria_metrics = true;
  bool prometheus = true;
  bool jitter = false;
};

void CompareStores(const Settings& settings);
void CompareAgents(const Settings& settings);
void RunInGuest(const Settings& settings);
void RunAtScale(const Settings& settings);
void RunWithEfa(const Settings& settings);
void Reconnect(const Settings& settings);
void Grow(const Settings& settings);

}  // namespace rdmascope::bench

#endif  // RDMASCOPE_TESTS_BENCH_PARTS_PARTS_H_
