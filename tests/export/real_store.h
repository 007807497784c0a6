// The real Prometheus or VictoriaMetrics, on a loopback port.

#ifndef RDMASCOPE_TESTS_EXPORT_REAL_STORE_H_
#define RDMASCOPE_TESTS_EXPORT_REAL_STORE_H_

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "absl/time/time.h"
#include "tests/support/subprocess.h"
#include "tests/support/temp_dir.h"

namespace rdmascope {

struct PromSeries {
  std::map<std::string, std::string> labels;
  // By Unix milliseconds. One, unless the query gives a range.
  std::map<int64_t, double> points;

  double value() const { return points.rbegin()->second; }
};

class RealStore {
 public:
  static constexpr char kPrometheus[] = "prometheus";
  static constexpr char kVictoriaMetrics[] = "victoria-metrics";

  // `config` is Prometheus's.
  explicit RealStore(std::string program, const std::string& config = "{}");

  // It comes back with the same port and data.
  void Stop() { process_->Stop(); }
  void Start();

  std::string write_url() const;

  // Sees all that has been accepted. A query that fails ends the test.
  std::vector<PromSeries> Query(const std::string& promql, absl::Time time);

 private:
  const std::string program_;
  const TempDir dir_;
  int port_;
  std::unique_ptr<Subprocess> process_;
};

// What `promtool check metrics` has against this text. Empty if nothing.
std::string PromtoolComplaints(const std::string& exposition);

}  // namespace rdmascope

#endif  // RDMASCOPE_TESTS_EXPORT_REAL_STORE_H_
