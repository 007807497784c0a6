// How a client reaches an aggregator.

#ifndef RDMASCOPE_COMMON_TLS_DIALER_H_
#define RDMASCOPE_COMMON_TLS_DIALER_H_

#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "common/tls/tls_files.h"

namespace grpc {
class Channel;
class ChannelArguments;
}  // namespace grpc

namespace rdmascope {

// Certificates that come from elsewhere than --tls_cert. Thread-safe.
class IdentitySource {
 public:
  virtual ~IdentitySource() = default;

  // What to show the aggregator at `address`, or why there is nothing yet.
  virtual absl::StatusOr<KeyPair> IdentityFor(const std::string& address) = 0;

  // That aggregator did not accept it.
  virtual void OnRefused(const std::string& /*address*/) {}
};

// Cheap to copy, and thread-safe. Addresses are HOST:PORT.
class Dialer {
 public:
  // In the clear, and so only to loopback.
  Dialer() = default;

  // An error is an InvalidArgument that names the flag.
  static absl::StatusOr<Dialer> Create(const TlsOptions& options);

  // The same, but for whose certificate it shows. It needs TLS.
  Dialer As(std::shared_ptr<IdentitySource> identity) const;

  // The same, but gRPC's timers may fire a second late, in the whole process if
  // this makes its first channel. Left alone, its threads wake several times a
  // second to tend empty queues, which costs more than all of an agent's work.
  Dialer Unhurried() const;

  // That nothing would go in the clear beyond loopback, without --insecure. If
  // it would, an InvalidArgument.
  absl::Status Check(absl::string_view address) const;

  // After Check(), a channel with the files as they are now. Dial again to
  // reconnect, and they rotate.
  absl::StatusOr<std::shared_ptr<grpc::Channel>> Dial(
      const std::string& address,
      const grpc::ChannelArguments& arguments) const;

  // `failure`, which ended a call there, with the cause in plain words if that
  // was TLS. To find it may take a handshake, of up to two seconds. Call it for
  // every failure: it also tells the IdentitySource of a refusal.
  absl::Status Explain(const std::string& address, absl::Status failure) const;

 private:
  std::shared_ptr<TlsFiles> files_;  // Null in the clear.
  std::shared_ptr<IdentitySource> identity_;
  bool insecure_ = false;
  bool unhurried_ = false;
};

// Sends gRPC's own log to ours, less its lines for each failed handshake: they
// name no peer and no cause, and any stranger could fill a disk with them.
void QuietenGrpcLog();

}  // namespace rdmascope

#endif  // RDMASCOPE_COMMON_TLS_DIALER_H_
