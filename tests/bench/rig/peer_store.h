#ifndef RDMASCOPE_TESTS_BENCH_RIG_PEER_STORE_H_
#define RDMASCOPE_TESTS_BENCH_RIG_PEER_STORE_H_

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "tests/bench/rig/load.h"
#include "tests/support/subprocess.h"

namespace httplib {
class Client;
}  // namespace httplib

namespace rdmascope::bench {

// A port of 127.0.0.1 that nothing listens on.
int FreePort();

// The first line of what a program says for --version.
std::string VersionOf(const std::string& program);

// VictoriaMetrics or Prometheus on loopback, with its default settings.
class PeerStore {
 public:
  enum Kind { kVictoriaMetrics, kPrometheus };

  struct Row {
    std::map<std::string, std::string> labels;
    double value;
  };

  explicit PeerStore(Kind kind);
  ~PeerStore();

  std::string name() const;
  std::string version() const;
  pid_t pid() const { return process_->pid(); }

  // Sends what a Load would, a tick of the fleet at a time, by remote write.
  // A counter's metric is "rdma_" and its name. Returns once it can be queried.
  void Write(const LoadOptions& fleet);

  // The answer as it came, and as rows by value, largest first.
  std::string Ask(const std::string& promql, int64_t time_ms);
  static std::vector<Row> RowsOf(const std::string& answer);

  // Has it put all that it holds in its final form, and returns that's size.
  uint64_t SealedBytes();

 private:
  void Post(const std::string& path);

  const Kind kind_;
  TempDir dir_;
  std::optional<Subprocess> process_;
  std::unique_ptr<httplib::Client> client_;
};

}  // namespace rdmascope::bench

#endif  // RDMASCOPE_TESTS_BENCH_RIG_PEER_STORE_H_
