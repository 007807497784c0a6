#include "aggregator/rpc/server_credentials.h"

#include <mutex>
#include <string>

#include "absl/time/clock.h"
#include "grpc/grpc.h"
#include "grpc/grpc_security.h"
#include "grpcpp/security/server_credentials.h"

namespace rdmascope {
namespace {

// gRPC's own file watcher would take a key that does not match its certificate,
// and then fail every handshake. Its C API can be handed checked files.
class RotatingCredentials final : public grpc::ServerCredentials {
 public:
  explicit RotatingCredentials(TlsFiles& files) : files_(files) {}

  void SetAuthMetadataProcessor(
      const std::shared_ptr<grpc::AuthMetadataProcessor>& /*none*/) override {}

 private:
  int AddPortToServer(const std::string& address,
                      grpc_server* server) override {
    const std::unique_ptr<grpc_server_credentials,
                          void (*)(grpc_server_credentials*)>
        credentials(
            grpc_ssl_server_credentials_create_with_options(
                grpc_ssl_server_credentials_create_options_using_config_fetcher(
                    GRPC_SSL_REQUEST_CLIENT_CERTIFICATE_BUT_DONT_VERIFY, Fetch,
                    this)),
            grpc_server_credentials_release);
    return grpc_server_add_http2_port(server, address.c_str(),
                                      credentials.get());
  }

  // Before each handshake. gRPC takes the config.
  static grpc_ssl_certificate_config_reload_status Fetch(
      void* argument, grpc_ssl_server_certificate_config** config) {
    auto& self = *static_cast<RotatingCredentials*>(argument);
    const std::lock_guard lock(self.mutex_);
    const auto material = self.files_.Current(absl::Now());
    if (material == self.served_) {
      return GRPC_SSL_CERTIFICATE_CONFIG_RELOAD_UNCHANGED;
    }
    self.served_ = material;
    const grpc_ssl_pem_key_cert_pair pair = {material->own.key.c_str(),
                                             material->own.chain.c_str()};
    // It insists on some authority, though only to name it to clients.
    const std::string& named =
        material->ca.empty() ? material->own.chain : material->ca;
    *config =
        grpc_ssl_server_certificate_config_create(named.c_str(), &pair, 1);
    return GRPC_SSL_CERTIFICATE_CONFIG_RELOAD_NEW;
  }

  TlsFiles& files_;
  std::mutex mutex_;
  std::shared_ptr<const TlsMaterial> served_;
};

}  // namespace

std::shared_ptr<grpc::ServerCredentials> NewServerCredentials(TlsFiles* files) {
  if (files == nullptr) return grpc::InsecureServerCredentials();
  return std::make_shared<RotatingCredentials>(*files);
}

}  // namespace rdmascope
