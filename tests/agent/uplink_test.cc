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
#include "absl/time/clock.h"
#include "agent/spool/outbox.h"
#include "grpcpp/security/server_credentials.h"
#include "grpcpp/server.h"
#include "grpcpp/server_builder.h"
#include "rdmascope/v1/ingest.grpc.pb.h"
#include "spdlog/sinks/ostream_sink.h"
#include "spdlog/spdlog.h"
#include "tests/support/assertions.h"
#include "tests/support/environment.h"
#include "tests/support/temp_dir.h"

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

// With one aggregator, and no spool.
class Outboxes : public testing::Test {
 protected:
  void Add(uint64_t first, uint64_t last, int kilobytes = 0) {
    for (; first <= last; ++first)
      outbox_.Add(MakeParcel(schema_, first, kilobytes));
  }
  void Reconnect(const v1::ReportResponse& greeting = {}) {
    outbox_.Greet(0, greeting, /*after_outage=*/true);
  }
  // The next load, which is then acknowledged.
  Sequences Next(bool with_backlog = true) {
    last_ = outbox_.Next(0, 350 << 10, with_backlog);
    Sequences sequences;
    for (const auto& parcel : last_.parcels) {
      sequences.push_back(parcel->batch.sequence());
      outbox_.Settle(0, Stored(sequences.back(), sequences.back()));
    }
    EXPECT_TRUE(outbox_.Conclude(0, last_));
    return sequences;
  }

  std::shared_ptr<const v1::Schema> schema_ = SchemaOf("a");
  Outbox outbox_{{"a:1"}, size_t{8} << 20, false};
  Load last_;
};

TEST_F(Outboxes, SendLiveBatchesBeforeTheBacklog) {
  Add(1, 8, 100);
  Reconnect();
  EXPECT_THAT(Next(), ElementsAre(8));
  EXPECT_FALSE(last_.backlog);
  EXPECT_THAT(Next(), ElementsAre(1, 2, 3));
  EXPECT_TRUE(last_.backlog);
  EXPECT_THAT(Next(/*with_backlog=*/false), ElementsAre());
  Add(9, 9);
  EXPECT_THAT(Next(), ElementsAre(9));
  EXPECT_THAT(Next(), ElementsAre(4, 5, 6));
}

TEST_F(Outboxes, LetLiveBatchesPassThoseThatWerePutOff) {
  Add(1, 2);
  const Load put_off = outbox_.Next(0, 1000, true);
  Add(3, 3);
  EXPECT_FALSE(outbox_.Conclude(0, put_off));
  outbox_.Demote(0, put_off);
  EXPECT_THAT(Next(), ElementsAre(3));
  EXPECT_THAT(Next(), ElementsAre(1, 2));
  EXPECT_TRUE(last_.backlog);
}

TEST_F(Outboxes, ResendOnlyWhatTheAggregatorLacks) {
  Add(1, 5);
  Reconnect(Stored(1, 5, kRun + 1));
  EXPECT_EQ(outbox_.CountOwed(0), 5);
  Reconnect(Stored(2, 3));
  EXPECT_THAT(Next(), ElementsAre(5));
  EXPECT_THAT(Next(), ElementsAre(1, 4));
  Add(6, 7);
  outbox_.Settle(0, Stored(1, UINT64_MAX));
  EXPECT_EQ(outbox_.CountOwed(0), 0);
}

TEST_F(Outboxes, SendEachBatchUnderItsOwnSchema) {
  Add(1, 2);
  schema_ = SchemaOf("b");
  Add(3, 3);
  EXPECT_THAT(Next(), ElementsAre(1, 2));
  EXPECT_EQ(last_.parcels[0]->schema->host().name(), "a");
  EXPECT_THAT(Next(), ElementsAre(3));
}

TEST_F(Outboxes, DropTheOldestWhenFull) {
  Add(1, 10, 1000);
  Reconnect();
  EXPECT_THAT(Next(), ElementsAre(10));
  EXPECT_THAT(Next(), ElementsAre());
  EXPECT_EQ(last_.losses.at(0).ShortDebugString(),
            "cause: CAUSE_SPOOL_FULL batches { run_id: 77 first: 1 last: 2 }");
  EXPECT_THAT(Next(), ElementsAre(3));
}

// Stores batches, but refuses sequence 13 and up to 19, and the host "bad".
class FakeAggregator : public v1::IngestService::Service {
 public:
  explicit FakeAggregator(int max_message_bytes = 4 << 20) {
    grpc::ServerBuilder builder;
    builder.SetMaxReceiveMessageSize(max_message_bytes);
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
    v1::ReportResponse response = Had();
    for (v1::ReportRequest request; stream->Read(&request); response.Clear()) {
      if (request.schema().host().name() == "bad")
        return {grpc::INVALID_ARGUMENT, "bad host"};
      if (const grpc::StatusCode code = failure;
          code != grpc::OK && request.batches_size() > 0) {
        return {code, "disk on fire"};
      }
      if (mute) continue;
      Store(request, response);
      stream->Write(response);
    }
    return grpc::Status::OK;
  }

  std::string address() const { return absl::StrCat("127.0.0.1:", port_); }
  Sequences stored() {
    const std::lock_guard lock(mutex_);
    return stored_;
  }

  std::vector<v1::ReportRequest> requests() {
    const std::lock_guard lock(mutex_);
    return requests_;
  }

  std::atomic<grpc::StatusCode> failure = grpc::OK;
  // If not 0, the backlog is put off for this long.
  std::atomic<uint32_t> busy_ms = 0;
  std::atomic<bool> mute = false;
  std::atomic<int> streams = 0;

 private:
  v1::ReportResponse Had() {
    v1::ReportResponse response;
    for (const uint64_t sequence : stored())
      response.MergeFrom(Stored(sequence, sequence));
    return response;
  }

  void Store(const v1::ReportRequest& request, v1::ReportResponse& response) {
    const std::lock_guard lock(mutex_);
    requests_.push_back(request);
    response.add_warnings(absl::StrCat("clock off by ", requests_.size()));
    // As from a later version.
    response.GetReflection()->MutableUnknownFields(&response)->AddVarint(99, 1);
    if (request.backlog()) response.set_backlog_pause_ms(busy_ms);
    if (response.backlog_pause_ms() > 0) return;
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
  }

  std::mutex mutex_;
  std::vector<v1::ReportRequest> requests_;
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
  // Sends them while streams end with `code`.
  void SendInOutage(grpc::StatusCode code, uint64_t first, uint64_t last,
                    int kilobytes = 0) {
    aggregator_.failure = code;
    Send(first, last, kilobytes);
    const int before = aggregator_.streams;
    ASSERT_TRUE(Eventually([&] { return aggregator_.streams > before + 3; }));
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
  SendInOutage(grpc::UNAVAILABLE, 1, 4);
  EXPECT_THAT(std::string(uplink_->Flush({}).message()),
              testing::HasSubstr(aggregator_.address() + " lacks 4 batches"));
  aggregator_.failure = grpc::OK;
  ASSERT_OK(uplink_->Flush(kPlenty));
  EXPECT_THAT(aggregator_.stored(), testing::UnorderedElementsAre(1, 2, 3, 4));
  EXPECT_EQ(uplink_->lost_batches(), 0);
  EXPECT_EQ(TimesLogged("disk on fire"), 1);
  EXPECT_EQ(TimesLogged("warns: clock off"), 1);
}

TEST_F(Uplinks, LoseNothingToErrorsThatAnOperatorCanCure) {
  uint64_t sequence = 0;
  for (const grpc::StatusCode code :
       {grpc::UNAUTHENTICATED, grpc::PERMISSION_DENIED, grpc::UNIMPLEMENTED,
        grpc::RESOURCE_EXHAUSTED, grpc::INTERNAL}) {
    ++sequence;
    SendInOutage(code, sequence, sequence);
  }
  aggregator_.failure = grpc::OK;
  ASSERT_OK(uplink_->Flush(kPlenty));
  EXPECT_EQ(aggregator_.stored().size(), sequence);
}

TEST_F(Uplinks, PauseTheBacklogButNotLiveBatches) {
  aggregator_.busy_ms = 500'000;
  SendInOutage(grpc::UNAVAILABLE, 1, 3);
  aggregator_.failure = grpc::OK;
  const auto offers = [&] {
    return std::ranges::count_if(aggregator_.requests(),
                                 &v1::ReportRequest::backlog);
  };
  ASSERT_TRUE(Eventually([&] { return offers() > 0; }));
  for (uint64_t sequence = 4; sequence <= 6; ++sequence) {
    Send(sequence, sequence);
    ASSERT_TRUE(
        Eventually([&] { return aggregator_.stored().back() == sequence; }));
  }
  EXPECT_THAT(aggregator_.stored(), ElementsAre(3, 4, 5, 6));
  EXPECT_EQ(offers(), 1);
}

TEST_F(Uplinks, SendASpoolInBoundedRequestsThatMayBePutOff) {
  const TempDir state;
  options_.spool = {.state_dir = state.path(), .patience = kPlenty};
  SendInOutage(grpc::UNAVAILABLE, 100, 139, 50);
  uplink_.reset();
  aggregator_.failure = grpc::OK;
  aggregator_.busy_ms = 5;
  const int64_t start_ms = absl::ToUnixMillis(absl::Now());
  const size_t before = aggregator_.requests().size();
  Send(140, 140);
  ASSERT_TRUE(
      Eventually([&] { return aggregator_.requests().size() > before + 5; }));
  aggregator_.busy_ms = 0;
  ASSERT_OK(uplink_->Flush(kPlenty));
  uplink_.reset();

  EXPECT_EQ(aggregator_.stored().size(), 41);
  EXPECT_EQ(aggregator_.stored()[0], 140);
  EXPECT_GE(aggregator_.requests().back().sent_unix_ms(), start_ms);
  for (const v1::ReportRequest& request : aggregator_.requests())
    EXPECT_LE(request.batches_size(), 5);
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
  ASSERT_OK(uplink_->Flush(kPlenty));
  schema_ = SchemaOf("bad");
  Send(3, 3);
  ASSERT_OK(uplink_->Flush(kPlenty));
  Send(4, 4);
  schema_ = SchemaOf("a");
  Send(5, 6);
  ASSERT_OK(uplink_->Flush(kPlenty));
  EXPECT_THAT(aggregator_.stored(), testing::UnorderedElementsAre(1, 2, 5, 6));
  EXPECT_EQ(uplink_->lost_batches(), 2);
  EXPECT_EQ(TimesLogged("refused: bad host"), 1);
  EXPECT_TRUE(std::ranges::any_of(aggregator_.requests(), [](auto& request) {
    return request.losses_size() > 0;
  }));
}

TEST_F(Uplinks, SplitRequestsForAnAggregatorThatTakesLess) {
  FakeAggregator strict(/*max_message_bytes=*/30 << 10);
  options_.aggregators = strict.address();
  Send(1, 1, 40);
  Send(2, 9, 10);
  ASSERT_OK(uplink_->Flush(kPlenty));
  EXPECT_EQ(strict.stored().size(), 8);
  EXPECT_EQ(uplink_->lost_batches(), 1);
  uplink_.reset();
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
