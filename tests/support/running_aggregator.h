#ifndef RDMASCOPE_TESTS_SUPPORT_RUNNING_AGGREGATOR_H_
#define RDMASCOPE_TESTS_SUPPORT_RUNNING_AGGREGATOR_H_

#include <memory>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "rdmascope/v1/query.pb.h"
#include "rdmascope/v1/trace.pb.h"
#include "tests/support/subprocess.h"
#include "tests/support/temp_dir.h"

namespace rdmascope {

// The real rdmascope-aggregator on a free loopback port, and a client of it.
// Requests are in Protobuf's text format.
class RunningAggregator {
 public:
  explicit RunningAggregator(std::vector<std::string> flags = {});
  ~RunningAggregator();

  // Starts it again after process().Stop(), with the same address and data.
  void Start();

  const std::string& address() const { return address_; }
  Subprocess& process() { return *process_; }

  absl::StatusOr<v1::ListHostsResponse> ListHosts(const std::string& request);
  absl::StatusOr<v1::GetHostResponse> GetHost(const std::string& request);
  absl::StatusOr<v1::QueryRangeResponse> QueryRange(const std::string& request);
  absl::StatusOr<v1::RankResponse> Rank(const std::string& request);
  absl::StatusOr<v1::ListResourceUsageResponse> ListResourceUsage(
      const std::string& request);
  absl::StatusOr<v1::FindLeaksResponse> FindLeaks(const std::string& request);
  absl::StatusOr<v1::FindCnpStormsResponse> FindCnpStorms(
      const std::string& request);
  absl::StatusOr<v1::GetTraceSummaryResponse> GetTraceSummary(
      const std::string& request);

 private:
  struct Client;

  std::vector<std::string> flags_;
  TempDir data_dir_;
  std::string address_ = "127.0.0.1:0";
  std::unique_ptr<Subprocess> process_;
  std::unique_ptr<Client> client_;
};

}  // namespace rdmascope

#endif  // RDMASCOPE_TESTS_SUPPORT_RUNNING_AGGREGATOR_H_
