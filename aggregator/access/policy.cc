#include "aggregator/access/policy.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/strip.h"
#include "common/status_macros.h"

namespace rdmascope {
namespace {

// Tools print them in either case, with colons or not, and with leading zeros.
absl::StatusOr<std::string> ParseSerial(const Setting& setting) {
  ASSIGN_OR_RETURN(const std::string text, setting.Text());
  std::string hex(absl::StripPrefix(absl::AsciiStrToUpper(text), "0X"));
  std::erase(hex, ':');
  if (hex.empty() || !std::ranges::all_of(hex, absl::ascii_isxdigit)) {
    return setting.Mistake(
        "a serial number must be in hex, as openssl x509 -serial prints it");
  }
  hex.erase(0, std::min(hex.find_first_not_of('0'), hex.size() - 1));
  return hex.size() % 2 == 0 ? hex : "0" + hex;
}

absl::Status ParseRevoked(const Setting& revoked, AccessPolicy& policy) {
  RETURN_IF_ERROR(revoked.CheckKeys({"serials", "hosts"}));
  ASSIGN_OR_RETURN(const auto serials, revoked["serials"].OneOrMore());
  for (const Setting& item : serials) {
    ASSIGN_OR_RETURN(const std::string serial, ParseSerial(item));
    policy.revoked_serials.insert(serial);
  }
  ASSIGN_OR_RETURN(const auto hosts, revoked["hosts"].OneOrMore());
  for (const Setting& item : hosts) {
    ASSIGN_OR_RETURN(const std::string host_id, item.Text());
    policy.revoked_hosts.insert(host_id);
  }
  return absl::OkStatus();
}

absl::StatusOr<EnrolmentLimits> ParseLimits(const Setting& setting) {
  RETURN_IF_ERROR(setting.CheckKeys({"lifetime", "max_hosts", "per_second"}));
  EnrolmentLimits limits;
  if (const Setting given = setting["lifetime"]) {
    ASSIGN_OR_RETURN(limits.lifetime,
                     given.Duration(absl::Seconds(4), absl::Hours(365 * 24)));
  }
  if (const Setting given = setting["max_hosts"]) {
    ASSIGN_OR_RETURN(limits.max_hosts, given.Integer(1, 5'000'000));
  }
  if (const Setting given = setting["per_second"]) {
    ASSIGN_OR_RETURN(limits.per_second, given.Number(0.001, 10'000));
  }
  return limits;
}

}  // namespace

absl::StatusOr<AccessPolicy> AccessPolicy::Parse(const Setting& access,
                                                 const std::string& folder) {
  RETURN_IF_ERROR(
      access.CheckKeys({"tokens", "certificates", "revoked", "enrolment"}));
  AccessPolicy policy{.given = static_cast<bool>(access)};
  ASSIGN_OR_RETURN(policy.tokens, Tokens::Parse(access["tokens"], folder));
  ASSIGN_OR_RETURN(policy.certificates,
                   CertificateRules::Parse(access["certificates"]));
  RETURN_IF_ERROR(ParseRevoked(access["revoked"], policy));
  ASSIGN_OR_RETURN(policy.enrolment, ParseLimits(access["enrolment"]));
  return policy;
}

}  // namespace rdmascope
