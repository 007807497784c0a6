#ifndef RDMASCOPE_AGGREGATOR_ACCESS_CERTIFICATE_RULES_H_
#define RDMASCOPE_AGGREGATOR_ACCESS_CERTIFICATE_RULES_H_

#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "aggregator/access/caller.h"
#include "aggregator/access/pattern.h"
#include "common/config/setting.h"
#include "common/tls/trust.h"

namespace rdmascope {

// The config's access.certificates: who the holder of a verified certificate
// is. The first rule that matches decides.
class CertificateRules {
 public:
  // Those for the names that RoleUri() gives.
  CertificateRules();

  // The default ones if `list` is not there.
  static absl::StatusOr<CertificateRules> Parse(const Setting& list);

  // An error is an Unauthenticated.
  absl::StatusOr<Caller> CallerOf(const VerifiedClient& client) const;

 private:
  enum Field { kUri, kDns, kEmail, kCommonName, kSubject };

  struct Rule {
    // What each of the certificate's names that match comes to.
    std::vector<std::string> NamesOf(const VerifiedClient& client) const;

    Field field;
    NamePattern pattern;
    std::optional<NamePattern> authority;
    Role role;
    // With $1 to $9 for the pattern's groups, and $0 for all that it matched.
    std::string name;
  };

  static absl::StatusOr<Rule> ParseRule(const Setting& entry);

  std::vector<Rule> rules_;
};

}  // namespace rdmascope

#endif  // RDMASCOPE_AGGREGATOR_ACCESS_CERTIFICATE_RULES_H_
