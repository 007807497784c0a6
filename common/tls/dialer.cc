#include "common/tls/dialer.h"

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
  if (files_ == nullptr) {
    return grpc::CreateCustomChannel(
        address, grpc::InsecureChannelCredentials(), direct);
  }
  const auto material = files_->Current(absl::Now());
  KeyPair own = material->own;
  if (identity_ != nullptr) {
    ASSIGN_OR_RETURN(own, identity_->IdentityFor(address));
  }
  return grpc::CreateCustomChannel(
      address,
      grpc::SslCredentials({.pem_root_certs = material->ca,
                            .pem_private_key = own.key,
                            .pem_cert_chain = own.chain}),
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
