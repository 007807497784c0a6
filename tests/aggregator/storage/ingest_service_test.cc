// IngestService over real gRPC, with callers and a clock that the test
// controls.

#include <atomic>

#include "aggregator/rpc/services.h"
#include "grpcpp/server.h"
#include "grpcpp/server_builder.h"
#include "rdmascope/v1/ingest.grpc.pb.h"
#include "tests/aggregator/test_fleet.h"

namespace rdmascope {
namespace {

using Code = absl::StatusCode;

class IngestServiceTest : public ::testing::Test {
 protected:
  struct Stream {
    // Whether it is answered.
    bool Send(const v1::ReportRequest& request) const {
      v1::ReportResponse response;
      return call->Write(request) && call->Read(&response);
    }

    // Waits for the server to end it.
    absl::Status End() const {
      const grpc::Status status = call->Finish();
      return {static_cast<Code>(status.error_code()), status.error_message()};
    }

    std::unique_ptr<grpc::ClientContext> context;
    std::unique_ptr<
        grpc::ClientReaderWriter<v1::ReportRequest, v1::ReportResponse>>
        call;
  };

  IngestServiceTest() {
    *hello_.mutable_schema() = TestHost("a").schema();
    server_ =
        grpc::ServerBuilder().RegisterService(service_.get()).BuildAndStart();
    stub_ = v1::IngestService::NewStub(server_->InProcessChannel({}));
  }

  Stream Open() {
    Stream stream{std::make_unique<grpc::ClientContext>()};
    stream.call = stub_->Report(stream.context.get());
    return stream;
  }

  static absl::Time At(int seconds) {
    return absl::FromUnixMillis(MsAt(seconds));
  }

  TestFleet fleet_;
  std::atomic<int> now_ = 0;
  std::atomic<bool> revoked_ = false;
  std::atomic<Role> role_ = Role::kAgent;
  const Identify identify_ = [this](const Proof&) -> absl::StatusOr<Caller> {
    if (revoked_) return absl::UnauthenticatedError("revoked");
    return Caller{role_, "a", At(1000)};
  };
  const std::unique_ptr<grpc::Service> service_ =
      NewIngestService(fleet_.store(), identify_, [this] { return At(now_); });
  std::unique_ptr<grpc::Server> server_;
  std::unique_ptr<v1::IngestService::Stub> stub_;
  v1::ReportRequest hello_;
};

TEST_F(IngestServiceTest, AnIdleStreamEndsWhenItsProofExpires) {
  const Stream stream = Open();
  ASSERT_TRUE(stream.Send(hello_));
  now_ = 1000;
  EXPECT_THAT(stream.End(), IsError(Code::kUnauthenticated, "expired"));
  EXPECT_THAT(Open().End(), IsError(Code::kUnauthenticated, "expired"));
}

TEST_F(IngestServiceTest, AnIdleStreamEndsWhenItsProofIsWithdrawn) {
  const Stream stream = Open();
  ASSERT_TRUE(stream.Send(hello_));
  revoked_ = true;
  now_ = 5;
  EXPECT_THAT(stream.End(), IsError(Code::kUnauthenticated, "revoked"));
  EXPECT_THAT(Open().End(), IsError(Code::kUnauthenticated, "revoked"));
}

TEST_F(IngestServiceTest, AStreamThatSaysNothingEnds) {
  const Stream silent = Open();
  const Stream heard = Open();
  ASSERT_TRUE(heard.Send(hello_));
  // Once for the other stream too, should it have begun after the first.
  for (const int now : {61, 200}) {
    now_ = now;
    EXPECT_TRUE(heard.Send(hello_));
  }
  EXPECT_THAT(silent.End(), IsError(Code::kUnavailable, "limit of 1m"));
  EXPECT_TRUE(heard.Send(hello_));
}

TEST_F(IngestServiceTest, AnotherRoleOrHostIsRefused) {
  const auto refusal = [&](const v1::ReportRequest& request) {
    const Stream stream = Open();
    return stream.Send(request) ? absl::OkStatus() : stream.End();
  };
  v1::ReportRequest other = hello_;
  other.mutable_schema()->mutable_host()->set_id("b");
  EXPECT_THAT(refusal(other),
              IsError(Code::kPermissionDenied, "that of \"a\""));
  role_ = Role::kAdmin;
  EXPECT_THAT(refusal(hello_),
              IsError(Code::kPermissionDenied, "only an agent"));
}

}  // namespace
}  // namespace rdmascope
