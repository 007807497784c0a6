// The limits of the gRPC edge, on loopback, spoken to in raw bytes.

#include <list>

#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "aggregator/access/access.h"
#include "aggregator/enrolment/enrolments.h"
#include "aggregator/rpc/grpc_server.h"
#include "grpcpp/create_channel.h"
#include "grpcpp/support/sync_stream.h"
#include "tests/aggregator/alerts/test_incidents.h"
#include "tests/aggregator/server/served_fleet.h"
#include "tests/support/environment.h"

namespace rdmascope {
namespace {

using Code = absl::StatusCode;

// A call whose answers stay unread until they are asked for.
class RawCall {
 public:
  RawCall(grpc::Channel& channel, const std::string& method,
          const std::string& request = "",
          absl::Duration time = absl::Minutes(2))
      : path_("/rdmascope.v1.FleetService/" + method) {
    namespace rpc = grpc::internal;
    context_.set_deadline(absl::ToChronoTime(absl::Now() + time));
    const grpc::Slice bytes(request);
    reader_.reset(rpc::ClientReaderFactory<grpc::ByteBuffer>::Create(
        &channel, {path_.c_str(), rpc::RpcMethod::SERVER_STREAMING}, &context_,
        grpc::ByteBuffer(&bytes, 1)));
  }

  bool Read() {
    grpc::ByteBuffer message;
    return reader_->Read(&message);
  }

  absl::Status Finish() {
    while (Read()) {
    }
    const grpc::Status status = reader_->Finish();
    return {static_cast<Code>(status.error_code()), status.error_message()};
  }

 private:
  const std::string path_;
  grpc::ClientContext context_;
  std::unique_ptr<grpc::ClientReader<grpc::ByteBuffer>> reader_;
};

class GrpcTest : public testing::Test {
 protected:
  void Start(const GrpcLimits& limits, const QueryLimits& queries = {}) {
    server_ = Must(GrpcServer::Start("127.0.0.1:0", fleet_.store(),
                                     fleet_.Serve(queries), access_, absl::Now,
                                     limits));
    channel_ = Connect();
  }

  std::shared_ptr<grpc::Channel> Connect() const {
    grpc::ChannelArguments arguments;
    arguments.SetInt(GRPC_ARG_USE_LOCAL_SUBCHANNEL_POOL, 1);
    // Else the client would take in megabytes that nobody has read.
    arguments.SetInt(GRPC_ARG_HTTP2_BDP_PROBE, 0);
    return grpc::CreateCustomChannel(
        server_->address(), grpc::InsecureChannelCredentials(), arguments);
  }

  absl::Status Ask(const std::string& request = "") const {
    return RawCall(*Connect(), "GetHost", request).Finish();
  }

  ServedFleet fleet_;
  Access access_{nullptr, Must(Enrolments::Open(fleet_.dir())), {}, absl::Now};
  std::unique_ptr<GrpcServer> server_;
  std::shared_ptr<grpc::Channel> channel_;
};

TEST_F(GrpcTest, TheRoleIsCheckedAndThenTheSizeBeforeARequestIsParsed) {
  Start({});
  const std::string junk = "\x0a\x7f";
  const std::string much_junk((1 << 20) + 1, '\xff');
  EXPECT_THAT(Ask(junk),
              IsError(Code::kInvalidArgument, "not a GetHostRequest"));
  EXPECT_THAT(Ask(much_junk),
              IsError(Code::kInvalidArgument, "the limit is 1048576"));

  const TempDir dir;
  access_.Configure(
      Must(Config::Load({dir.Write(
               "config.yaml",
               absl::StrCat("access: {tokens: [{role: admin, name: a, sha256: ",
                            std::string(64, 'a'), "}]}"))}))
          .access);
  for (const std::string& request : {junk, much_junk}) {
    EXPECT_EQ(Ask(request).code(), Code::kUnauthenticated);
  }
}

TEST_F(GrpcTest, AWatcherThatTakesNothingLosesItsSeat) {
  std::vector<v1::Incident> incidents;
  for (int i = 0; i < 100; ++i) {
    incidents.push_back(Opened(absl::StrCat(i)));
    incidents.back().set_summary(std::string(50'000, 's'));
  }
  ASSERT_OK(Must(IncidentLog::Open(fleet_.dir()))->Record(incidents));
  Start({.answer_time = absl::Seconds(1)}, {.watchers = {1, 1, 1}});
  RawCall stalled(*channel_, "WatchIncidents");
  ASSERT_TRUE(stalled.Read());
  EXPECT_TRUE(
      Eventually([&] { return RawCall(*Connect(), "WatchIncidents").Read(); },
                 absl::Minutes(1)));
  EXPECT_EQ(stalled.Finish().code(), Code::kCancelled);
}

TEST_F(GrpcTest, ACallWaitsWhileItsConnectionHasTooMany) {
  Start({.calls_of_a_connection = 2});
  std::list<RawCall> watchers;
  for (int i = 0; i < 2; ++i) {
    ASSERT_TRUE(watchers.emplace_back(*channel_, "WatchIncidents").Read());
  }
  EXPECT_EQ(
      RawCall(*channel_, "GetStatus", "", absl::Seconds(1)).Finish().code(),
      Code::kDeadlineExceeded);
  EXPECT_OK(RawCall(*Connect(), "GetStatus").Finish());
  watchers.pop_back();
  EXPECT_OK(RawCall(*channel_, "GetStatus").Finish());
}

TEST_F(GrpcTest, CallsAreCancelledWhenTheBuffersAreFull) {
  Start({.buffer_bytes = 1 << 20});
  const std::string large(3 << 20, 'x');
  // gRPC reclaims in the background, so a request may get through.
  EXPECT_TRUE(Eventually([&] {
    return testing::Value(Ask(large), IsError(Code::kResourceExhausted, ""));
  })) << Ask(large);
  EXPECT_TRUE(Eventually(
      [&] { return RawCall(*Connect(), "GetStatus").Finish().ok(); }));
}

}  // namespace
}  // namespace rdmascope
