#ifndef RDMASCOPE_TESTS_BENCH_RIG_BENCH_AGGREGATOR_H_
#define RDMASCOPE_TESTS_BENCH_RIG_BENCH_AGGREGATOR_H_

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "rdmascope/v1/incident.pb.h"
#include "rdmascope/v1/query.pb.h"
#include "tests/support/running_aggregator.h"
#include "tests/support/test_ca.h"

namespace grpc {
class Channel;
}  // namespace grpc

namespace rdmascope::bench {

// The real aggregator on loopback, with its default settings.
class BenchAggregator {
 public:
  enum Security { kClear, kMutualTls };

  explicit BenchAggregator(Security security);
  ~BenchAggregator();

  pid_t pid() { return running_->process().pid(); }
  std::string history_dir() const { return data_.Path("history"); }

  // SIGKILL, and a new start. Returns once it listens.
  void Crash();

  // A connection of its own, as that host.
  std::shared_ptr<grpc::Channel> ChannelOf(const std::string& host_id);

  // Those with which a real agent reports here as that host.
  std::vector<std::string> FlagsOfAgent(const std::string& host_id);

  // Waits until all past hours are sealed and, if asked, merged.
  void AwaitSealing(bool merging);

  // These throw on an error.
  v1::RankResponse Ask(const v1::RankRequest& request);
  v1::FindLeaksResponse Ask(const v1::FindLeaksRequest& request);
  v1::FindCnpStormsResponse Ask(const v1::FindCnpStormsRequest& request);
  v1::ListIncidentsResponse Ask(const v1::ListIncidentsRequest& request);
  v1::GetStatusResponse Ask(const v1::GetStatusRequest& request);

 private:
  struct Client;

  std::shared_ptr<grpc::Channel> Connect(const std::string& role,
                                         const std::string& name);

  TempDir data_;
  std::optional<TestCa> ca_;
  std::optional<RunningAggregator> running_;
  std::unique_ptr<Client> client_;
};

}  // namespace rdmascope::bench

#endif  // RDMASCOPE_TESTS_BENCH_RIG_BENCH_AGGREGATOR_H_
