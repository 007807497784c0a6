#include "agent/uplink/uplink.h"

#include <algorithm>
#include <atomic>
#include <mutex>
#include <numeric>
#include <sstream>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "agent/uplink/outbox.h"
#include "grpcpp/security/server_credentials.h"
#include "grpcpp/server.h"
#include "grpcpp/server_builder.h"
#include "rdmascope/v1/ingest.grpc.pb.h"
#include "spdlog/sinks/ostream_sink.h"
#include "spdlog/spdlog.h"
#include "tests/support/assertions.h"
#include "tests/support/environment.h"

namespace rdmascope {
namespace {

using testing::ElementsAre;
using Sequences = std::vector<uint64_t>;

constexpr uint64_t kRun = 77;
constexpr absl::Duration kPlenty = absl::Minutes(2);

std::shared_ptr<const v1::Schema> SchemaOf(const std::string& host_name) {
  return std::make_shared<v1::Schema>(ParseProto<v1::Schema>(
      absl::StrCat("run_id: ", kRun, " host {name: '", host_name, "'}")));
}

// It takes about `kilobytes` of memory.
Parcel MakeParcel(std::shared_ptr<const v1::Schema> schema, uint64_t sequence,
                  int kilobytes = 0) {
  Parcel parcel = {std::move(schema)};
  parcel.batch.set_sequence(sequence);
  parcel.batch.mutable_values()->Resize(kilobytes * 128, UINT64_MAX);
  return parcel;
}

v1::ReportResponse Stored(uint64_t first, uint64_t last, uint64_t run = kRun) {
  return ParseProto<v1::ReportResponse>(absl::StrCat(
      "stored {run_id: ", run, " first: ", first, " last: ", last, "}"));
}

class Outboxes : public testing::Test {
 protected:
  size_t Push(uint64_t first, uint64_t last, int kilobytes = 0) {
    size_t dropped = 0;
    for (; first <= last; ++first)
      dropped += outbox_.Push(
          std::make_shared<Parcel>(MakeParcel(schema_, first, kilobytes)));
    return dropped;
  }
  void Connect(const v1::ReportResponse& greeting = {}) {
    EXPECT_TRUE(outbox_.StartStream().has_schema());
    EXPECT_FALSE(outbox_.NextRequest());
    outbox_.Settle(greeting);
  }
  Sequences Next() {
    last_ = outbox_.NextRequest().value_or(v1::ReportRequest());
    Sequences sequences;
    for (const v1::Batch& batch : last_.batches())
      sequences.push_back(batch.sequence());
    return sequences;
  }

  std::shared_ptr<const v1::Schema> schema_ = SchemaOf("a");
  Outbox outbox_{size_t{8} << 20};
  v1::ReportRequest last_;
};

TEST_F(Outboxes, SendLiveBatchesBeforeTheBacklog) {
  Push(1, 8, 100);
  Connect();
  EXPECT_THAT(Next(), ElementsAre(8));
  EXPECT_THAT(Next(), ElementsAre(1, 2, 3));
  Push(9, 9);
  EXPECT_THAT(Next(), ElementsAre(9));
  EXPECT_THAT(Next(), ElementsAre(4, 5, 6));
  EXPECT_FALSE(last_.has_schema());
}

TEST_F(Outboxes, HoldTheBacklogButNotLiveBatchesForAcknowledgements) {
  Push(1, 50, 100);
  Connect();
  size_t sent = 0;
  while (const size_t more = Next().size()) sent += more;
  EXPECT_LT(sent, 15);
  Push(51, 51);
  EXPECT_THAT(Next(), ElementsAre(51));
  outbox_.Settle(Stored(1, sent - 1));
  EXPECT_THAT(Next(), testing::Contains(sent));
}

TEST_F(Outboxes, ResendOnlyWhatTheAggregatorLacks) {
  Push(1, 5);
  Connect(Stored(1, 5, kRun + 1));
  EXPECT_THAT(Next(), ElementsAre(5));
  EXPECT_THAT(Next(), ElementsAre(1, 2, 3, 4));
  outbox_.Settle(Stored(1, 1));
  Connect(Stored(3, 3));
  EXPECT_THAT(Next(), ElementsAre(5));
  EXPECT_THAT(Next(), ElementsAre(2, 4));
  outbox_.Settle(Stored(1, UINT64_MAX));
  EXPECT_EQ(outbox_.bytes(), 0);
}

TEST_F(Outboxes, SendEachBatchUnderItsOwnSchema) {
  Push(1, 2);
  schema_ = SchemaOf("b");
  Push(3, 3);
  Connect();
  EXPECT_THAT(Next(), ElementsAre(3));
  EXPECT_THAT(Next(), ElementsAre());
  outbox_.Settle(Stored(3, 3));
  EXPECT_THAT(Next(), ElementsAre(1, 2));
  EXPECT_EQ(last_.schema().host().name(), "a");
}

TEST_F(Outboxes, DropTheOldestWhenFull) {
  EXPECT_EQ(Push(1, 10, 1000), 2);
  Connect();
  EXPECT_THAT(Next(), ElementsAre(10));
  EXPECT_THAT(Next(), ElementsAre(3));
}

// Stores batches, but refuses sequence 13 and up to 19, and the host "bad".
class FakeAggregator : public v1::IngestService::Service {
 public:
  FakeAggregator() {
    grpc::ServerBuilder builder;
    builder.AddListeningPort("127.0.0.1:0", grpc::InsecureServerCredentials(),
                             &port_);
    server_ = builder.RegisterService(this).BuildAndStart();
  }
  ~FakeAggregator() override {
    server_->Shutdown(std::chrono::system_clock::now());
  }

  grpc::Status Report(
      grpc::ServerContext*,
      grpc::ServerReaderWriter<v1::ReportResponse, v1::ReportRequest>* stream)
      override {
    ++streams;
    for (v1::ReportRequest request; stream->Read(&request);) {
      if (request.schema().host().name() == "bad")
        return {grpc::INVALID_ARGUMENT, "bad host"};
      if (crashes && request.batches_size() > 0)
        return {grpc::UNAVAILABLE, "disk on fire"};
      if (!mute) stream->Write(Store(request));
    }
    return grpc::Status::OK;
  }

  std::string address() const { return absl::StrCat("127.0.0.1:", port_); }
  Sequences stored() {
    const std::lock_guard lock(mutex_);
    return stored_;
  }

  std::atomic<bool> crashes = false;
  std::atomic<bool> mute = false;
  std::atomic<int> streams = 0;

 private:
  v1::ReportResponse Store(const v1::ReportRequest& request) {
    const std::lock_guard lock(mutex_);
    v1::ReportResponse response;
    for (const v1::Batch& batch : request.batches()) {
      const uint64_t sequence = batch.sequence();
      if (sequence >= 13 && sequence <= 19) {
        response.MergeFrom(ParseProto<v1::ReportResponse>(
            absl::StrCat("refused {run_id: ", kRun, " sequence: ", sequence,
                         " reason: 'batch ", sequence, " is too old'}")));
      } else {
        stored_.push_back(sequence);
        response.MergeFrom(Stored(sequence, sequence));
      }
    }
    return response;
  }

  std::mutex mutex_;
  Sequences stored_;
  int port_ = 0;
  std::unique_ptr<grpc::Server> server_;
};

class Uplinks : public testing::Test {
 protected:
  Uplinks() {
    spdlog::set_default_logger(std::make_shared<spdlog::logger>(
        "test", std::make_shared<spdlog::sinks::ostream_sink_mt>(log_)));
  }
  ~Uplinks() override {
    uplink_.reset();
    spdlog::set_default_logger(usual_logger_);
  }

  void Send(uint64_t first, uint64_t last, int kilobytes = 0) {
    if (uplink_ == nullptr) uplink_ = Must(Uplink::Create(options_));
    for (; first <= last; ++first)
      uplink_->Send(MakeParcel(schema_, first, kilobytes));
  }
  // Ends the uplink.
  size_t TimesLogged(const std::string& text) {
    uplink_.reset();
    return std::vector<std::string>(absl::StrSplit(log_.str(), text)).size() -
           1;
  }

  std::shared_ptr<spdlog::logger> usual_logger_ = spdlog::default_logger();
  std::ostringstream log_;
  FakeAggregator aggregator_;
  Uplink::Options options_ = {.aggregators = aggregator_.address(),
                              .min_backoff = absl::Milliseconds(5),
                              .max_backoff = absl::Milliseconds(20)};
  std::shared_ptr<const v1::Schema> schema_ = SchemaOf("a");
  std::unique_ptr<Uplink> uplink_;
};

TEST_F(Uplinks, KeepOneStreamAcrossSchemas) {
  for (uint64_t sequence = 1; sequence <= 3; ++sequence) {
    schema_ = SchemaOf(absl::StrCat("name-", sequence));
    Send(sequence, sequence);
    ASSERT_OK(uplink_->Flush(kPlenty));
  }
  EXPECT_THAT(aggregator_.stored(), ElementsAre(1, 2, 3));
  EXPECT_EQ(aggregator_.streams, 1);
}

TEST_F(Uplinks, OutlastAnOutageAndTellOfItOnce) {
  aggregator_.crashes = true;
  Send(1, 4);
  const int before = aggregator_.streams;
  ASSERT_TRUE(Eventually([&] { return aggregator_.streams > before + 3; }));
  EXPECT_THAT(std::string(uplink_->Flush({}).message()),
              testing::HasSubstr(aggregator_.address() + " lacks 4 batches"));
  aggregator_.crashes = false;
  ASSERT_OK(uplink_->Flush(kPlenty));
  EXPECT_THAT(aggregator_.stored(), testing::UnorderedElementsAre(1, 2, 3, 4));
  EXPECT_EQ(uplink_->lost_batches(), 0);
  EXPECT_EQ(TimesLogged("disk on fire"), 1);
}

TEST_F(Uplinks, FeedEachAggregatorAtItsOwnPace) {
  FakeAggregator stuck;
  stuck.mute = true;
  options_.aggregators =
      absl::StrCat(stuck.address(), ", ", aggregator_.address());
  Send(1, 3);
  EXPECT_TRUE(Eventually([&] { return aggregator_.stored().size() == 3; }));
  EXPECT_THAT(
      uplink_->Flush(absl::Milliseconds(10)),
      IsError(absl::StatusCode::kUnavailable, stuck.address() + " lacks 3"));
  uplink_.reset();
}

TEST_F(Uplinks, ReplaceAStreamThatNeverAnswers) {
  aggregator_.mute = true;
  options_.response_timeout = absl::Milliseconds(300);
  Send(1, 1);
  ASSERT_TRUE(Eventually([&] { return aggregator_.streams > 1; }));
  aggregator_.mute = false;
  EXPECT_OK(uplink_->Flush(kPlenty));
  EXPECT_EQ(TimesLogged("no response in 300ms"), 1);
}

TEST_F(Uplinks, DropRefusedBatchesAndTellOfItOnce) {
  for (uint64_t sequence = 12; sequence <= 20; ++sequence) {
    Send(sequence, sequence);
    ASSERT_OK(uplink_->Flush(kPlenty));
  }
  EXPECT_THAT(aggregator_.stored(), ElementsAre(12, 20));
  EXPECT_EQ(uplink_->lost_batches(), 7);
  EXPECT_EQ(TimesLogged("is too old"), 1);
}

TEST_F(Uplinks, LoseOnlyTheBatchesOfARefusedSchema) {
  Send(1, 2);
  schema_ = SchemaOf("bad");
  Send(3, 4);
  schema_ = SchemaOf("a");
  Send(5, 6);
  ASSERT_OK(uplink_->Flush(kPlenty));
  EXPECT_THAT(aggregator_.stored(), testing::UnorderedElementsAre(1, 2, 5, 6));
  EXPECT_EQ(uplink_->lost_batches(), 2);
  EXPECT_EQ(TimesLogged("bad host"), 1);
}

TEST_F(Uplinks, AreNotBlockedByABatchTooLargeToSend) {
  Send(1, 1, 5000);
  Send(2, 2);
  ASSERT_OK(uplink_->Flush(kPlenty));
  EXPECT_THAT(aggregator_.stored(), ElementsAre(2));
  EXPECT_EQ(TimesLogged("too large"), 1);
}

TEST_F(Uplinks, SayWhenTheQueueOverflows) {
  aggregator_.mute = true;
  options_.max_queued_bytes = 350 << 10;
  Send(1, 10, 100);
  EXPECT_EQ(uplink_->lost_batches(), 7);
  EXPECT_EQ(TimesLogged("the queue is full"), 1);
}

TEST_F(Uplinks, LoseNothingForASenderThatWaitsForRoom) {
  options_.max_queued_bytes = 100 << 10;
  Sequences all(300);
  std::iota(all.begin(), all.end(), 100);
  for (const uint64_t sequence : all) {
    Send(sequence, sequence, 10);
    ASSERT_OK(uplink_->WaitForRoom(kPlenty));
  }
  ASSERT_OK(uplink_->Flush(kPlenty));
  Sequences stored = aggregator_.stored();
  std::ranges::sort(stored);
  EXPECT_EQ(stored, all);
}

TEST_F(Uplinks, RefuseMalformedAddresses) {
  for (const char* flag :
       {"", "localhost", ":7410", "localhost:0", "::1:7410",
        "http://localhost:7410", "localhost:1,localhost:1"}) {
    EXPECT_THAT(Uplink::Create({.aggregators = flag}).status(),
                IsError(absl::StatusCode::kInvalidArgument, "--aggregator"))
        << flag;
  }
  EXPECT_OK(Uplink::Create({.aggregators = "[::1]:7410"}).status());
}

}  // namespace
}  // namespace rdmascope
