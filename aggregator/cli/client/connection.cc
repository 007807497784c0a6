#include "aggregator/cli/client/connection.h"

#include <algorithm>
#include <cstdlib>
#include <utility>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "absl/time/clock.h"
#include "common/status_macros.h"
#include "common/tls/dialer.h"
#include "google/protobuf/message.h"
#include "grpc/support/log.h"
#include "grpcpp/channel.h"
#include "grpcpp/generic/generic_stub.h"
#include "grpcpp/impl/codegen/proto_utils.h"
#include "grpcpp/support/channel_arguments.h"
#include "spdlog/sinks/stdout_sinks.h"
#include "spdlog/spdlog.h"

namespace rdmascope::cli {
namespace {

// Soon enough for the next aggregator to be of use.
constexpr absl::Duration kConnectTimeout = absl::Seconds(5);

std::string MethodOf(const Message& request) {
  return absl::StrCat(
      "/rdmascope.v1.FleetService/",
      absl::StripSuffix(request.GetDescriptor()->name(), "Request"));
}

// What gRPC's account of a failed connection means, TLS apart.
std::string Explain(absl::string_view error, bool tls) {
  const char* closed =
      tls ? "it closed the connection: its log may say why"
          : "it closed the connection. If it serves TLS, give --tls_ca";
  const std::pair<const char*, const char*> causes[] = {
      {"Connection refused",
       "nothing listens there (is rdmascope-aggregator running, and is "
       "--aggregator right?)"},
      {"DNS resolution failed", "its name does not resolve"},
      {"http1.x server",
       "it speaks HTTP/1: give the port of the aggregator's --grpc_listen"},
      {"Socket closed", closed},
      {"Connection reset", closed},
      {"Broken pipe", closed}};
  for (const auto& [sign, meaning] : causes) {
    if (absl::StrContains(error, sign)) return meaning;
  }
  return std::string(error);
}

// Standard output is for answers. gRPC's log only repeats the errors that we
// explain.
void RedirectLogs() {
  if (spdlog::get("rdmascope") == nullptr) {
    spdlog::set_default_logger(spdlog::stderr_logger_mt("rdmascope"));
    spdlog::set_pattern("rdmascope: %v");
  }
  if (std::getenv("GRPC_VERBOSITY") == nullptr) {
    gpr_set_log_function([](gpr_log_func_args*) {});
  }
}

class GrpcConnection : public Connection {
 public:
  GrpcConnection(std::string address, ConnectionOptions options, Dialer dialer,
                 std::shared_ptr<grpc::Channel> channel, std::string token)
      : address_(std::move(address)),
        options_(std::move(options)),
        dialer_(std::move(dialer)),
        channel_(std::move(channel)),
        token_(std::move(token)) {
    channel_->GetState(/*try_to_connect=*/true);
  }

  const std::string& address() const override { return address_; }

  bool IsDown(absl::Duration patience) override {
    return Settle(absl::Now() + patience) == GRPC_CHANNEL_TRANSIENT_FAILURE;
  }

  absl::Status Call(const Message& request, Message& response) override {
    return Run(request, response, options_.timeout,
               [] { return absl::OkStatus(); });
  }

  absl::Status Stream(const Message& request, Message& response,
                      const std::function<absl::Status()>& take) override {
    return Run(request, response, absl::InfiniteDuration(), take);
  }

 private:
  grpc_connectivity_state Settle(absl::Time deadline) {
    while (true) {
      const auto state = channel_->GetState(/*try_to_connect=*/true);
      if (state == GRPC_CHANNEL_READY ||
          state == GRPC_CHANNEL_TRANSIENT_FAILURE ||
          !channel_->WaitForStateChange(state, absl::ToChronoTime(deadline))) {
        return state;
      }
    }
  }

  // On the wire, a plain call is a stream of one message.
  absl::Status Run(const Message& request, Message& response,
                   absl::Duration timeout,
                   const std::function<absl::Status()>& take) {
    const absl::Duration patience = std::min(kConnectTimeout, options_.timeout);
    const grpc_connectivity_state state = Settle(absl::Now() + patience);
    if (state != GRPC_CHANNEL_READY &&
        state != GRPC_CHANNEL_TRANSIENT_FAILURE) {
      return absl::UnavailableError("no connection within " +
                                    absl::FormatDuration(patience));
    }

    grpc::ClientContext context;
    context.set_deadline(absl::ToChronoTime(absl::Now() + timeout));
    if (!token_.empty())
      context.AddMetadata("authorization", "Bearer " + token_);
    grpc::CompletionQueue queue;
    const auto done = [&] {
      void* tag = nullptr;
      bool ok = false;
      return queue.Next(&tag, &ok) && ok;
    };
    const auto call =
        grpc::TemplatedGenericStub<Message, Message>(channel_).PrepareCall(
            &context, MethodOf(request), &queue);
    call->StartCall(this);
    if (done()) {
      call->WriteLast(request, {}, this);
      done();
    }
    absl::Status taken;
    bool answered = false;
    while (taken.ok()) {
      call->Read(&response, this);
      if (!done()) break;
      answered = true;
      taken = take();
    }
    if (!taken.ok()) context.TryCancel();
    grpc::Status status;
    call->Finish(&status, this);
    done();
    RETURN_IF_ERROR(taken);
    if (status.ok() && !answered) {
      return absl::InternalError("the answer could not be read");
    }
    return Translate(status);
  }

  absl::Status Translate(const grpc::Status& status) const {
    const std::string& error = status.error_message();
    switch (status.error_code()) {
      case grpc::UNAVAILABLE:
        return absl::UnavailableError(Explain(
            dialer_.Explain(address_, absl::UnavailableError(error)).message(),
            options_.tls.enabled()));
      case grpc::CANCELLED:
        return absl::UnavailableError("it ended the call");
      case grpc::DEADLINE_EXCEEDED:
        return absl::UnavailableError(absl::StrCat(
            "no answer within ", absl::FormatDuration(options_.timeout),
            ". Ask about less, or raise --timeout"));
      case grpc::UNAUTHENTICATED:
        return absl::UnauthenticatedError(absl::StrCat(
            error, ". ",
            !token_.empty() ? "Check the token in " + options_.token_file
            : !options_.tls.cert.empty()
                ? "Check the certificate in " + options_.tls.cert
                : "Give --token_file, or --tls_cert and --tls_key"));
      case grpc::UNIMPLEMENTED:
        return absl::UnimplementedError(
            "it does not know this command: it is an older aggregator, or "
            "another service");
      default:
        return {static_cast<absl::StatusCode>(status.error_code()), error};
    }
  }

  const std::string address_;
  const ConnectionOptions options_;
  const Dialer dialer_;
  const std::shared_ptr<grpc::Channel> channel_;
  const std::string token_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<Connection>> Connection::Open(
    const std::string& address, const ConnectionOptions& options) {
  RedirectLogs();
  ASSIGN_OR_RETURN(Dialer dialer, Dialer::Create(options.tls));
  // The dialer has its own idea of where gRPC logs.
  RedirectLogs();
  std::string token;
  if (!options.token_file.empty()) {
    const auto read = ReadTokenFile(options.token_file);
    if (!read.ok()) {
      return absl::InvalidArgumentError(
          absl::StrCat("--token_file: ", read.status().message()));
    }
    token = *read;
  }
  grpc::ChannelArguments arguments;
  arguments.SetInt(GRPC_ARG_KEEPALIVE_TIME_MS, 30'000);
  arguments.SetInt(GRPC_ARG_KEEPALIVE_TIMEOUT_MS, 20'000);
  arguments.SetInt(GRPC_ARG_HTTP2_MAX_PINGS_WITHOUT_DATA, 0);
  // A new connection must not inherit an old one's wait between attempts.
  arguments.SetInt(GRPC_ARG_USE_LOCAL_SUBCHANNEL_POOL, 1);
  arguments.SetMaxReceiveMessageSize(256 << 20);
  ASSIGN_OR_RETURN(auto channel, dialer.Dial(address, arguments));
  return std::make_unique<GrpcConnection>(address, options, std::move(dialer),
                                          std::move(channel), std::move(token));
}

}  // namespace rdmascope::cli
