#include "common/tls/dialer.h"

#include <sys/prctl.h>

#include <optional>
#include <utility>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "common/status_macros.h"
#include "common/text.h"
#include "common/tls/handshake.h"
#include "common/tls/loopback.h"
#include "grpc/support/log.h"
#include "grpcpp/create_channel.h"
#include "grpcpp/security/credentials.h"
#include "spdlog/spdlog.h"

namespace rdmascope {
namespace {

void LogForGrpc(gpr_log_func_args* line) {
  if (absl::EndsWith(line->file, "ssl_transport_security.cc")) return;
  spdlog::log(line->severity == GPR_LOG_SEVERITY_ERROR ? spdlog::level::warn
                                                       : spdlog::level::info,
              "gRPC: {}", line->message);
}

// How late the kernel may end this thread's timed waits.
class ScopedTimerSlack {
 public:
  explicit ScopedTimerSlack(absl::Duration slack) {
    prctl(PR_SET_TIMERSLACK, absl::ToInt64Nanoseconds(slack));
  }
  ScopedTimerSlack(const ScopedTimerSlack&) = delete;
  ScopedTimerSlack& operator=(const ScopedTimerSlack&) = delete;
  ~ScopedTimerSlack() { prctl(PR_SET_TIMERSLACK, before_ns_); }

 private:
  const int64_t before_ns_ = prctl(PR_GET_TIMERSLACK);
};

}  // namespace

absl::StatusOr<Dialer> Dialer::Create(const TlsOptions& options) {
  Dialer dialer;
  ASSIGN_OR_RETURN(dialer.files_, TlsFiles::Open(options, TlsFiles::kClient));
  dialer.insecure_ = options.insecure;
  if (dialer.files_ != nullptr) QuietenGrpcLog();
  return dialer;
}

Dialer Dialer::As(std::shared_ptr<IdentitySource> identity) const {
  Dialer dialer = *this;
  dialer.identity_ = std::move(identity);
  return dialer;
}

Dialer Dialer::Unhurried() const {
  Dialer dialer = *this;
  dialer.unhurried_ = true;
  return dialer;
}

absl::Status Dialer::Check(absl::string_view address) const {
  if (files_ != nullptr || insecure_ || IsLoopback(address)) {
    return absl::OkStatus();
  }
  return absl::InvalidArgumentError(absl::StrCat(
      Quoted(address),
      " is not on loopback. Give --tls_ca for TLS, or --insecure to send in "
      "the clear"));
}

absl::StatusOr<std::shared_ptr<grpc::Channel>> Dialer::Dial(
    const std::string& address, const grpc::ChannelArguments& arguments) const {
  RETURN_IF_ERROR(Check(address));
  grpc::ChannelArguments direct = arguments;
  // $http_proxy is for the way out of the fleet, and would take even what is
  // meant for loopback off this machine.
  direct.SetInt(GRPC_ARG_ENABLE_HTTP_PROXY, 0);
  std::optional<grpc::SslCredentialsOptions> tls;
  if (files_ != nullptr) {
    const auto material = files_->Current(absl::Now());
    KeyPair own = material->own;
    if (identity_ != nullptr) {
      ASSIGN_OR_RETURN(own, identity_->IdentityFor(address));
    }
    tls = {.pem_root_certs = material->ca,
           .pem_private_key = own.key,
           .pem_cert_chain = own.chain};
  }
  // gRPC starts its threads here, and they keep this thread's slack for good.
  std::optional<ScopedTimerSlack> slack;
  if (unhurried_) slack.emplace(absl::Seconds(1));
  return grpc::CreateCustomChannel(
      address,
      tls ? grpc::SslCredentials(*tls) : grpc::InsecureChannelCredentials(),
      direct);
}

absl::Status Dialer::Explain(const std::string& address,
                             absl::Status failure) const {
  if (identity_ != nullptr && absl::IsUnauthenticated(failure)) {
    identity_->OnRefused(address);
  }
  const auto says = [&](absl::string_view text) {
    return absl::StrContains(failure.message(), text);
  };
  if (!absl::IsUnavailable(failure) || !says("failed to connect") ||
      says("Connection refused")) {
    return failure;
  }
  const bool hung_up = says("Socket closed") || says("Connection reset");
  if (files_ == nullptr) {
    if (!hung_up) return failure;
    return absl::UnavailableError(
        absl::StrCat(failure.message(), " (if it serves TLS, give --tls_ca)"));
  }
  if (!hung_up && !says("andshake") && !says("peer certificate")) {
    return failure;
  }
  const absl::Time now = absl::Now();
  const std::string why =
      WhyHandshakeFails(address, files_->Current(now)->ca, now);
  if (why.empty()) return failure;
  return absl::UnavailableError("the TLS handshake failed: " + why);
}

void QuietenGrpcLog() { gpr_set_log_function(LogForGrpc); }

}  // namespace rdmascope
