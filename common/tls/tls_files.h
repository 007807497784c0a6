// The files of --tls_ca, --tls_cert and --tls_key, as they rotate, and those of
// tokens.

#ifndef RDMASCOPE_COMMON_TLS_TLS_FILES_H_
#define RDMASCOPE_COMMON_TLS_TLS_FILES_H_

#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "absl/time/time.h"
#include "common/tls/certificate.h"

namespace rdmascope {

// The flags of these names, less "tls_". A path may be empty.
struct TlsOptions {
  bool enabled() const { return !ca.empty() || !cert.empty() || !key.empty(); }

  std::string ca;
  std::string cert;
  std::string key;
  bool insecure = false;
};

// What the files held at one time. A part is empty if its flag is.
struct TlsMaterial {
  std::string ca;
  KeyPair own;
  std::optional<Certificate> leaf;  // Of `own`.
};

// Thread-safe.
class TlsFiles {
 public:
  enum Side { kClient, kServer };

  // Null if `options` name no file. A client needs a CA, and a server its own
  // pair. An error is an InvalidArgument that names the flag.
  static absl::StatusOr<std::shared_ptr<TlsFiles>> Open(
      const TlsOptions& options, Side side);

  // Reads the files again, at most once a second. A part that is unusable now
  // is logged, and stays as it was. The pointer changes only with the content.
  std::shared_ptr<const TlsMaterial> Current(absl::Time now);

  // Unusable files, and certificates near their end. Each is also logged once.
  std::vector<std::string> Warnings(absl::Time now);

 private:
  TlsFiles(TlsOptions options, Side side);

  // Each changes its part of `material` only if the files are good.
  absl::Status ReadCa(TlsMaterial& material);
  absl::Status ReadPair(TlsMaterial& material, absl::Time now) const;

  const TlsOptions options_;
  const Side side_;

  std::mutex mutex_;  // Guards all below.
  std::shared_ptr<const TlsMaterial> current_;
  // The one of the bundle that lasts longest.
  std::optional<Certificate> last_authority_;
  absl::Time read_time_ = absl::InfinitePast();
  std::vector<std::string> warnings_;
};

// The file that `flag` names. An error is an InvalidArgument with both.
absl::StatusOr<std::string> ReadPemFile(absl::string_view flag,
                                        const std::string& path);

// The bearer token in a file. An error is an InvalidArgument that shows neither
// the content nor the path, which may be a token given by mistake.
absl::StatusOr<std::string> ReadTokenFile(const std::string& path);

}  // namespace rdmascope

#endif  // RDMASCOPE_COMMON_TLS_TLS_FILES_H_
