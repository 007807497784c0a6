// The operator's rules for naming tenants and jobs: see docs/tenants.md.

#ifndef RDMASCOPE_AGENT_TENANTS_TENANT_RULES_H_
#define RDMASCOPE_AGENT_TENANTS_TENANT_RULES_H_

#include <memory>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "common/config/setting.h"

namespace rdmascope {

// What a rule can match.
struct ProcessFacts {
  std::string cgroup;
  std::string command;
  std::string uid;
  std::string user;  // The uid again, if it has no local name.
  // As the cgroup and uid give them.
  std::string tenant;
  std::string job;
};

// Immutable, and cheap to copy. By default there are no rules.
class TenantRules {
 public:
  // Takes the `tenant_rules` of the agent's config file.
  static absl::StatusOr<TenantRules> Parse(const Setting& list);

  // Sets the `tenant`, the `job` or both, as the first rule that matches says.
  void Apply(const ProcessFacts& facts, std::string& tenant,
             std::string& job) const;

  struct Rule;

 private:
  std::vector<std::shared_ptr<const Rule>> rules_;
};

}  // namespace rdmascope

#endif  // RDMASCOPE_AGENT_TENANTS_TENANT_RULES_H_
