#include "aggregator/access/access.h"

#include <utility>

#include "absl/strings/str_cat.h"
#include "aggregator/enrolment/enrolments.h"
#include "common/status_macros.h"
#include "common/text.h"
#include "spdlog/spdlog.h"

namespace rdmascope {
namespace {

// Several times a large cell.
constexpr size_t kMaxVerified = 100'000;

// True once a minute.
bool IsDue(absl::Time& last, absl::Time now) {
  if (absl::AbsDuration(now - last) < absl::Minutes(1)) return false;
  last = now;
  return true;
}

std::string Revoked(const std::string& host_id) {
  return absl::StrCat("host ", Quoted(host_id), " is revoked");
}

// Some issuers, such as SPIFFE's, make every certificate good for both sides,
// and a wide rule would then take the aggregator, or its twin, for a client.
bool IsTheServer(const Caller& caller, const VerifiedClient& client,
                 const Certificate& own, const CertificateRules& rules) {
  if (client.leaf.key_id == own.key_id) return true;
  if (!client.leaf.for_servers) return false;
  const auto server = rules.CallerOf({own, client.authority});
  return server.ok() && server->role == caller.role &&
         server->name == caller.name;
}

}  // namespace

Access::Access(std::shared_ptr<TlsFiles> tls,
               std::unique_ptr<Enrolments> enrolments,
               const AccessPolicy& policy, std::function<absl::Time()> clock)
    : tls_(std::move(tls)),
      enrolments_(std::move(enrolments)),
      clock_(std::move(clock)),
      for_queries_([this](const Proof& proof) {
        absl::StatusOr<Caller> caller = CallerOf(proof);
        NoteRefusal(caller.status());
        return caller;
      }),
      for_ingest_(tls_ != nullptr
                      ? for_queries_
                      : [](const Proof&) { return Caller{Role::kAnyone}; }),
      open_(tls_ == nullptr) {
  Configure(policy);
}

Access::~Access() = default;

void Access::Configure(const AccessPolicy& policy) {
  if (policy.given && tls_ == nullptr) {
    spdlog::warn(
        "there is no TLS: queries need a token, but whoever can connect can "
        "report as any host");
  }
  enrolments_->SetLimits(policy.enrolment);
  const std::lock_guard lock(mutex_);
  policy_ = std::make_shared<AccessPolicy>(policy);
  if (policy.given) open_ = false;
}

std::shared_ptr<const AccessPolicy> Access::policy() const {
  const std::lock_guard lock(mutex_);
  return policy_;
}

absl::StatusOr<Caller> Access::CallerOf(const Proof& proof) {
  {
    const std::lock_guard lock(mutex_);
    if (open_) return Caller{Role::kAnyone};
  }
  if (!proof.authorization.empty()) {
    return policy()->tokens.CallerOf(proof.authorization, clock_());
  }
  if (tls_ != nullptr && !proof.certificate.empty()) {
    return HolderOf(proof.certificate, *policy(), clock_());
  }
  return absl::UnauthenticatedError(
      "the call has neither a client certificate nor a bearer token");
}

absl::StatusOr<Caller> Access::HolderOf(const std::string& chain,
                                        const AccessPolicy& policy,
                                        absl::Time now) {
  const auto material = tls_->Current(now);
  ASSIGN_OR_RETURN(const auto verified, Recall(chain, material->ca, now));
  const VerifiedClient& client = verified->client;
  for (const std::string& serial : client.serials) {
    if (!policy.revoked_serials.contains(serial)) continue;
    return absl::UnauthenticatedError(
        absl::StrCat("the certificate with serial ", serial, " is revoked"));
  }
  Caller caller{.role = Role::kAgent, .expiry = client.expiry};
  if (verified->enrolled) {
    ASSIGN_OR_RETURN(caller.name, enrolments_->HostOf(client.leaf));
  } else {
    ASSIGN_OR_RETURN(caller, policy.certificates.CallerOf(client));
    if (material->leaf &&
        IsTheServer(caller, client, *material->leaf, policy.certificates)) {
      return absl::UnauthenticatedError(
          "the certificate is the aggregator's, and no client's");
    }
  }
  if (caller.role != Role::kAgent) return caller;
  if (policy.revoked_hosts.contains(caller.name)) {
    return absl::UnauthenticatedError(Revoked(caller.name));
  }
  if (!verified->enrolled && policy.tokens.has_join_token()) {
    enrolments_->Reserve(caller.name, now);
  }
  return caller;
}

absl::StatusOr<std::shared_ptr<const Access::Verified>> Access::Recall(
    const std::string& chain, const std::string& ca, absl::Time now) {
  const std::string hash = Sha256(chain);
  std::unique_lock lock(mutex_);
  if (ca != ca_) {
    ASSIGN_OR_RETURN(trust_, Trust::Parse(ca));
    ca_ = ca;
    verified_.clear();
  }
  if (const auto known = verified_.find(hash);
      known != verified_.end() && now < known->second->client.expiry) {
    return known->second;
  }
  const std::optional<Trust> trust = trust_;
  lock.unlock();
  ASSIGN_OR_RETURN(Verified fresh, Verify(chain, trust, now));
  auto verified = std::make_shared<const Verified>(std::move(fresh));
  lock.lock();
  if (verified_.size() >= kMaxVerified) verified_.clear();
  if (ca == ca_) verified_[hash] = verified;
  return verified;
}

absl::StatusOr<Access::Verified> Access::Verify(
    const std::string& chain, const std::optional<Trust>& trust,
    absl::Time now) const {
  const auto leaf = Certificate::Parse(chain);
  if (leaf.ok() && leaf->issuer == Enrolments::kAuthority) {
    const auto client = enrolments_->authority().VerifyClient(chain, now);
    if (client.ok()) return Verified{*client, true};
    if (!leaf->TimeTrouble(now).empty()) return client.status();
    return absl::UnauthenticatedError(
        "the certificate is from an enrolment with another aggregator");
  }
  if (!trust) {
    return absl::UnauthenticatedError(
        "the aggregator has no --tls_ca to check a certificate with");
  }
  ASSIGN_OR_RETURN(VerifiedClient client, trust->VerifyClient(chain, now));
  return Verified{std::move(client)};
}

absl::StatusOr<std::string> Access::Enrol(const std::string& host_id,
                                          const Proof& proof) {
  const auto rules = policy();
  const absl::Time now = clock_();
  const auto token =
      rules->tokens.JoinTokenFor(host_id, proof.authorization, now);
  absl::StatusOr<std::string> certificate =
      rules->revoked_hosts.contains(host_id)
          ? token.ok() ? absl::PermissionDeniedError(Revoked(host_id))
                       : token.status()
          : enrolments_->Enrol({host_id, proof.certificate, token}, now);
  NoteRefusal(certificate.status());
  return certificate;
}

void Access::NoteRefusal(const absl::Status& status) {
  if (status.ok()) return;
  const std::lock_guard lock(mutex_);
  ++refusals_;
  last_refusal_ = std::string(status.message());
}

void Access::Maintain() {
  const absl::Time now = clock_();
  if (tls_ != nullptr) tls_->Current(now);
  enrolments_->Maintain(now);

  const std::lock_guard lock(mutex_);
  if (IsDue(sweep_time_, now)) {
    std::erase_if(verified_, [&](const auto& known) {
      return now >= known.second->client.expiry;
    });
  }
  if (refusals_ == 0 || !IsDue(log_time_, now)) return;
  spdlog::warn("calls refused: {}; the last: {}", std::exchange(refusals_, 0),
               last_refusal_);
}

std::vector<std::string> Access::Warnings() const {
  std::vector<std::string> warnings = enrolments_->Warnings();
  if (tls_ != nullptr) {
    for (std::string& warning : tls_->Warnings(clock_())) {
      warnings.push_back(std::move(warning));
    }
  }
  return warnings;
}

}  // namespace rdmascope
