// Streams of requests, without their transport, into a real store.

#ifndef RDMASCOPE_TESTS_AGGREGATOR_STORAGE_INGEST_FIXTURE_H_
#define RDMASCOPE_TESTS_AGGREGATOR_STORAGE_INGEST_FIXTURE_H_

#include <future>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "aggregator/ingest/session.h"
#include "aggregator/query/queries.h"
#include "tests/aggregator/storage/readings.h"

namespace rdmascope {

inline constexpr int kHour = 3600;

inline TestTick Reading(TestHost& host, int time, uint64_t value) {
  return host.Tick(time, {{{{"tx_bytes", value}}}});
}

// Sent as soon as it was read.
inline v1::ReportRequest Live(const TestTick& tick) {
  v1::ReportRequest request;
  *request.mutable_schema() = tick.schema;
  *request.add_batches() = tick.batch;
  request.set_sent_unix_ms(tick.batch.unix_ms());
  return request;
}

inline v1::ReportRequest Backlog(const TestTick& tick, int sent) {
  v1::ReportRequest request = Live(tick);
  request.set_backlog(true);
  request.set_sent_unix_ms(MsAt(sent));
  return request;
}

class IngestTest : public ::testing::Test {
 protected:
  using Code = absl::StatusCode;
  using Flag = v1::HostFlag;
  using Reply = absl::StatusOr<v1::ReportResponse>;

  IngestTest() { Start({}); }

  void Start(const StoreLimits& limits, QueueLimits queues = {}) {
    Stop();
    fleet_.emplace(StoreOptions{.limits = limits});
    committer_.emplace(
        fleet_->store(), [this] { return fleet_->now(); }, queues);
  }
  void Stop() {
    committer_.reset();
    streams_.clear();
  }
  void Restart() {
    Stop();
    fleet_->Reopen();
    committer_.emplace(fleet_->store(), [this] { return fleet_->now(); });
  }

  IngestSession NewSession() { return {fleet_->store(), *committer_, roster_}; }

  // The stream of this name, which is opened if need be.
  IngestSession& Stream(const std::string& name,
                        const Caller& caller = {Role::kAnyone}) {
    const auto [stream, is_new] =
        streams_.try_emplace(name, fleet_->store(), *committer_, roster_);
    if (is_new) {
      EXPECT_OK(stream->second.Begin(caller));
    }
    return stream->second;
  }

  std::future<Reply> Submit(const std::string& stream,
                            const std::string& bytes) {
    const auto reply = std::make_shared<std::promise<Reply>>();
    Stream(stream).Handle(
        bytes, fleet_->now(),
        [reply](const absl::Status& status,
                const v1::ReportResponse& response) {
          reply->set_value(status.ok() ? Reply(response) : Reply(status));
        });
    return reply->get_future();
  }

  // It arrives at `now`. An error ends the stream.
  Reply Send(const std::string& stream, const v1::ReportRequest& request,
             int now) {
    fleet_->SetNow(now);
    Reply reply = Submit(stream, request.SerializeAsString()).get();
    if (!reply.ok()) streams_.erase(stream);
    return reply;
  }

  // Those of the last 5 minutes.
  std::vector<Flag::Kind> FlagsOf(const std::string& host) {
    const auto answer = fleet_->Ask(GetHost, "host: '" + host + "'");
    std::vector<Flag::Kind> kinds;
    for (const Flag& flag : answer.summary().flags())
      kinds.push_back(flag.kind());
    return kinds;
  }

  Readings Stored(const std::string& host,
                  const std::string& name = "tx_bytes") {
    return ReadingsOf(fleet_->store(), host, name);
  }

  v1::Coverage CoverageOf(int start, int end) {
    return fleet_->Ask(ListHosts, Between(start, end)).coverage();
  }

  TestHost a_{"a"};
  TestHost b_{"b"};
  std::optional<TestFleet> fleet_;
  Roster roster_;
  std::map<std::string, IngestSession> streams_;
  std::optional<Committer> committer_;
};

}  // namespace rdmascope

#endif  // RDMASCOPE_TESTS_AGGREGATOR_STORAGE_INGEST_FIXTURE_H_
