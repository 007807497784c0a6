#include "agent/uplink/report_stream.h"

#include <utility>

#include "common/status_macros.h"
#include "common/text.h"
#include "grpc/support/time.h"
#include "grpcpp/channel.h"
#include "grpcpp/support/channel_arguments.h"
#include "rdmascope/v1/ingest.grpc.pb.h"

namespace rdmascope {
namespace {

// A step of the wall clock does not move it.
gpr_timespec After(absl::Duration timeout) {
  return gpr_time_add(
      gpr_now(GPR_CLOCK_MONOTONIC),
      gpr_time_from_micros(absl::ToInt64Microseconds(timeout), GPR_TIMESPAN));
}

class GrpcStream final : public ReportStream {
 public:
  explicit GrpcStream(const std::shared_ptr<grpc::Channel>& channel)
      : stub_(v1::IngestService::NewStub(channel)),
        call_(stub_->AsyncReport(&context_, &queue_, Begin(write_))) {
    call_->Read(&response_, Begin(read_));
  }

  ~GrpcStream() override {
    Cancel();
    Drain();
    queue_.Shutdown();
    void* tag = nullptr;
    for (bool ok = false; queue_.Next(&tag, &ok);) {
    }
  }

  absl::Status Write(const v1::ReportRequest& request,
                     absl::Duration timeout) override {
    const gpr_timespec deadline = After(timeout);
    // The first write waits for the call to start.
    if (Await(write_, deadline) && write_.ok) {
      call_->Write(request, Begin(write_));
      Await(write_, deadline);
    }
    if (write_.pending) {
      return absl::DeadlineExceededError("cannot send for " +
                                         absl::FormatDuration(timeout));
    }
    return write_.ok ? absl::OkStatus() : Finish();
  }

  absl::StatusOr<std::optional<v1::ReportResponse>> Read(
      absl::Duration timeout) override {
    if (!Await(read_, After(timeout))) return std::nullopt;
    if (!read_.ok) return Finish();
    v1::ReportResponse response = std::exchange(response_, {});
    call_->Read(&response_, Begin(read_));
    return response;
  }

  void Cancel() override { context_.TryCancel(); }

 private:
  struct Operation {
    bool pending = false;
    bool ok = false;
  };

  static Operation* Begin(Operation& operation) {
    operation.pending = true;
    return &operation;
  }

  // False if it is still pending at the deadline.
  bool Await(const Operation& operation, gpr_timespec deadline) {
    while (operation.pending) {
      void* tag = nullptr;
      bool ok = false;
      if (queue_.AsyncNext(&tag, &ok, deadline) !=
          grpc::CompletionQueue::GOT_EVENT) {
        return false;
      }
      *static_cast<Operation*>(tag) = {.pending = false, .ok = ok};
    }
    return true;
  }

  // For a call that has failed or was cancelled.
  void Drain() {
    for (const Operation* operation : {&write_, &read_, &finish_})
      Await(*operation, gpr_inf_future(GPR_CLOCK_MONOTONIC));
  }

  absl::Status Finish() {
    call_->Finish(&status_, Begin(finish_));
    // The status comes only once all responses are read.
    if (!Await(finish_, After(absl::Seconds(5)))) Cancel();
    Drain();
    if (status_.ok()) return absl::UnavailableError("it ended the stream");
    return {static_cast<absl::StatusCode>(status_.error_code()),
            CleanName(status_.error_message())};
  }

  const std::unique_ptr<v1::IngestService::Stub> stub_;
  grpc::CompletionQueue queue_;
  grpc::ClientContext context_;
  Operation write_;
  Operation read_;
  Operation finish_;
  v1::ReportResponse response_;
  grpc::Status status_;
  const std::unique_ptr<
      grpc::ClientAsyncReaderWriter<v1::ReportRequest, v1::ReportResponse>>
      call_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<ReportStream>> ReportStream::Open(
    const Dialer& dialer, const std::string& address) {
  grpc::ChannelArguments arguments;
  arguments.SetInt(GRPC_ARG_KEEPALIVE_TIME_MS, 30'000);
  arguments.SetInt(GRPC_ARG_KEEPALIVE_TIMEOUT_MS, 20'000);
  arguments.SetInt(GRPC_ARG_HTTP2_MAX_PINGS_WITHOUT_DATA, 0);
  // Responses are small, and each probe for a larger window wakes both ends.
  arguments.SetInt(GRPC_ARG_HTTP2_BDP_PROBE, 0);
  // The hosts of a simulated fleet share one connection, which outlives them.
  arguments.SetInt(GRPC_ARG_MAX_RECONNECT_BACKOFF_MS, 1'000);
  ASSIGN_OR_RETURN(const auto channel, dialer.Dial(address, arguments));
  return std::make_unique<GrpcStream>(channel);
}

}  // namespace rdmascope
