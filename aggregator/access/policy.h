#ifndef RDMASCOPE_AGGREGATOR_ACCESS_POLICY_H_
#define RDMASCOPE_AGGREGATOR_ACCESS_POLICY_H_

#include <set>
#include <string>

#include "absl/status/statusor.h"
#include "aggregator/access/certificate_rules.h"
#include "aggregator/access/tokens.h"
#include "aggregator/enrolment/limits.h"
#include "common/config/setting.h"

namespace rdmascope {

// The config's key "access". docs/security.md describes it.
struct AccessPolicy {
  // `access` need not be there. Relative paths start in `folder`.
  static absl::StatusOr<AccessPolicy> Parse(const Setting& access,
                                            const std::string& folder);

  // Whether the config has the key.
  bool given = false;
  Tokens tokens;
  CertificateRules certificates;
  // As in Certificate.
  std::set<std::string> revoked_serials;
  std::set<std::string> revoked_hosts;
  EnrolmentLimits enrolment;
};

}  // namespace rdmascope

#endif  // RDMASCOPE_AGGREGATOR_ACCESS_POLICY_H_
