#include "aggregator/enrolment/enrolments.h"

#include <algorithm>
#include <filesystem>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "aggregator/query/request.h"
#include "aggregator/store/data_folder.h"
#include "aggregator/store/database.h"
#include "common/proto_time.h"
#include "common/protocol.h"
#include "common/status_macros.h"
#include "common/text.h"
#include "spdlog/spdlog.h"

namespace rdmascope {
namespace {

// Keys: the authority's certificate and key, and each host's Enrolment.
constexpr char kAuthorityKey[] = "authority";
constexpr char kRecords = 'E';

constexpr absl::Duration kKeptAfterExpiry = absl::Hours(30 * 24);
constexpr absl::Duration kReservation = absl::Hours(24);
constexpr absl::Duration kSweepInterval = absl::Minutes(10);
// A refused agent comes again well within this.
constexpr absl::Duration kRivalWarning = absl::Minutes(10);

absl::Status CheckHostId(const std::string& id) {
  if (!id.empty() && CleanName(id) == id) return absl::OkStatus();
  return BadField("host_id", absl::StrCat("must be printable UTF-8 of 1 to ",
                                          kMaxNameBytes, " bytes"));
}

// One that no key may report under yet.
v1::Enrolment NewRecord(const std::string& host_id, const std::string& key_id,
                        absl::Time now) {
  v1::Enrolment record;
  record.set_host_id(host_id);
  record.set_key_id(key_id);
  *record.mutable_create_time() = *record.mutable_expire_time() = ToProto(now);
  return record;
}

// Its certificate and its key, as one PEM. It never expires: hosts do.
absl::StatusOr<std::string> NewAuthority() {
  ASSIGN_OR_RETURN(const std::string key, NewPrivateKey());
  ASSIGN_OR_RETURN(const KeyPair pair,
                   SelfSigned({.use = CertificateSpec::kAuthority,
                               .common_name = std::string(absl::StripPrefix(
                                   Enrolments::kAuthority, "CN=")),
                               .not_before = absl::UnixEpoch(),
                               .not_after = absl::FromCivil(
                                   absl::CivilYear(9999), absl::UTCTimeZone())},
                              key));
  return pair.chain + pair.key;
}

}  // namespace

Enrolments::Enrolments(std::unique_ptr<Database> database)
    : database_(std::move(database)) {}

Enrolments::~Enrolments() = default;

absl::StatusOr<std::unique_ptr<Enrolments>> Enrolments::Open(
    const std::string& data_dir) {
  const std::string dir = data_dir + "/" + kEnrolmentsFolder;
  ASSIGN_OR_RETURN(auto database, Database::Open(dir));
  std::error_code error;
  std::filesystem::permissions(dir, std::filesystem::perms::owner_all, error);
  if (error)
    spdlog::warn("{} cannot be made private: {}", dir, error.message());
  std::unique_ptr<Enrolments> enrolments(new Enrolments(std::move(database)));
  const absl::Status status = enrolments->Recover();
  if (status.ok()) return enrolments;
  return absl::Status(
      status.code(), absl::StrCat("cannot open ", dir, ": ", status.message()));
}

absl::Status Enrolments::Recover() {
  RETURN_IF_ERROR(database_->CheckFormat(kDatabaseVersion));
  ASSIGN_OR_RETURN(std::optional<std::string> pem,
                   database_->Get(kAuthorityKey));
  if (!pem) {
    ASSIGN_OR_RETURN(pem, NewAuthority());
    Database::Changes changes(*database_);
    changes.Put(kAuthorityKey, *pem);
    RETURN_IF_ERROR(database_->Write(changes, Database::Durability::kSynced));
  }
  ASSIGN_OR_RETURN(issuer_, Issuer::Load({*pem, *pem}));
  ASSIGN_OR_RETURN(trust_, Trust::Parse(*pem));
  return database_->ForEach(
      kRecords, [&](absl::string_view key, absl::string_view value) {
        const std::string host_id(key.substr(1));
        if (records_[host_id].ParseFromString(std::string(value))) {
          return absl::OkStatus();
        }
        return absl::DataLossError(
            absl::StrCat("the enrolment of ", Quoted(host_id), " is damaged"));
      });
}

void Enrolments::SetLimits(const EnrolmentLimits& limits) {
  const std::lock_guard lock(mutex_);
  limits_ = limits;
  rested_time_ = absl::InfinitePast();
}

absl::StatusOr<std::string> Enrolments::Enrol(const Claim& claim,
                                              absl::Time now) {
  RETURN_IF_ERROR(CheckHostId(claim.host_id));
  const auto holder = Certificate::Parse(claim.certificate);
  if (!holder.ok()) {
    return absl::UnauthenticatedError(
        "to enrol, show a certificate for the host's key in a TLS handshake");
  }
  std::unique_lock writing(write_mutex_);
  ASSIGN_OR_RETURN(const auto granted, Judge(claim, holder->key_id, now));
  const v1::Enrolment& record = granted.first;
  if (granted.second) RETURN_IF_ERROR(Write({record}, {}));
  writing.unlock();
  return issuer_->Certify(
      CertificateSpec::ForRole("agent", claim.host_id,
                               FromProto(record.renew_time()),
                               FromProto(record.expire_time())),
      claim.certificate);
}

absl::StatusOr<std::pair<v1::Enrolment, bool>> Enrolments::Judge(
    const Claim& claim, const std::string& key_id, absl::Time now) {
  const std::lock_guard lock(mutex_);
  const auto held = records_.find(claim.host_id);
  const bool known = held != records_.end();
  v1::Enrolment record =
      known ? held->second : NewRecord(claim.host_id, key_id, now);
  const bool own = record.key_id() == key_id;
  const bool renewal = own && now < FromProto(record.expire_time());
  if (!renewal) {
    // First, so that a stranger learns nothing of which hosts there are.
    ASSIGN_OR_RETURN(*record.mutable_token_name(), claim.token);
    if (!own) return Contest(held->second, key_id, now);
    if (!known) {
      RETURN_IF_ERROR(CheckRoom());
      RETURN_IF_ERROR(TakeTurn(now));
    }
    spdlog::info("enrolling host {} with key {}, by join token {}",
                 Quoted(claim.host_id), key_id, Quoted(record.token_name()));
  }
  // However often a host asks, it costs few writes.
  const absl::Time renewed = FromProto(record.renew_time());
  if (renewal && now >= renewed && now < renewed + limits_.lifetime / 10 &&
      FromProto(record.expire_time()) == renewed + limits_.lifetime) {
    return std::pair(record, false);
  }
  const absl::Time start = absl::FromUnixSeconds(absl::ToUnixSeconds(now));
  *record.mutable_renew_time() = ToProto(start);
  *record.mutable_expire_time() = ToProto(start + limits_.lifetime);
  return std::pair(record, true);
}

absl::Status Enrolments::Contest(v1::Enrolment& held, const std::string& key_id,
                                 absl::Time now) {
  const std::string refusal = absl::StrCat(
      "host ", Quoted(held.host_id()),
      held.key_id().empty()
          ? " has a certificate from the aggregator's --tls_ca"
          : " is enrolled with another key",
      ". If key ", key_id,
      " is truly that host's, an admin can hand it over with ForgetEnrolment");
  if (!contested_.contains(held.host_id())) spdlog::warn("{}", refusal);
  contested_[held.host_id()] = now;
  held.set_rival_key_id(key_id);
  *held.mutable_rival_time() = ToProto(now);
  return absl::AlreadyExistsError(refusal);
}

absl::Status Enrolments::CheckRoom() const {
  if (records_.size() < limits_.max_hosts) return absl::OkStatus();
  return absl::ResourceExhaustedError(
      absl::StrCat("no more hosts can enrol: access.enrolment.max_hosts is ",
                   limits_.max_hosts));
}

absl::Status Enrolments::TakeTurn(absl::Time now) {
  const absl::Duration turn = absl::Seconds(1 / limits_.per_second);
  const absl::Duration burst = std::max(turn, absl::Seconds(1));
  // The upper bound is for a clock that has stepped back.
  rested_time_ = std::clamp(rested_time_, now, now + burst);
  if (rested_time_ + turn > now + burst) {
    return absl::ResourceExhaustedError(
        absl::StrCat("hosts come too fast: access.enrolment.per_second is ",
                     limits_.per_second));
  }
  rested_time_ += turn;
  return absl::OkStatus();
}

absl::Status Enrolments::Write(const std::vector<v1::Enrolment>& saved,
                               const std::vector<std::string>& dropped) {
  Database::Changes changes(*database_);
  for (v1::Enrolment record : saved) {
    record.clear_rival_key_id();
    record.clear_rival_time();
    changes.Put(kRecords + record.host_id(), record.SerializeAsString());
  }
  for (const std::string& host_id : dropped) changes.Delete(kRecords + host_id);
  const absl::Status written =
      database_->Write(changes, Database::Durability::kSynced);

  const std::lock_guard lock(mutex_);
  if (!written.ok()) {
    const bool news = failure_.ok();
    failure_ = absl::UnavailableError(
        absl::StrCat("enrolments cannot be written: ", written.message()));
    if (news) spdlog::error("{}", std::string(failure_.message()));
    return failure_;
  }
  failure_ = absl::OkStatus();
  for (const v1::Enrolment& record : saved) records_[record.host_id()] = record;
  for (const std::string& host_id : dropped) records_.erase(host_id);
  return absl::OkStatus();
}

absl::StatusOr<std::string> Enrolments::HostOf(
    const Certificate& certificate) const {
  std::string host_id = certificate.uris.empty()
                            ? ""
                            : PercentDecoded(absl::StripPrefix(
                                  certificate.uris[0], RoleUri("agent", "")));
  const std::lock_guard lock(mutex_);
  const auto held = records_.find(host_id);
  if (held != records_.end() && held->second.key_id() == certificate.key_id) {
    return host_id;
  }
  return absl::UnauthenticatedError(absl::StrCat(
      "host ", Quoted(host_id), " is no longer enrolled with this key"));
}

void Enrolments::Reserve(const std::string& host_id, absl::Time now) {
  const std::lock_guard lock(mutex_);
  auto held = records_.find(host_id);
  if (held == records_.end() && !CheckRoom().ok()) return;
  if (held == records_.end() || !held->second.key_id().empty()) {
    held =
        records_.insert_or_assign(host_id, NewRecord(host_id, "", now)).first;
  }
  if (now < FromProto(held->second.expire_time())) return;
  *held->second.mutable_expire_time() = ToProto(now + kReservation);
  unsaved_.insert(host_id);
}

absl::StatusOr<v1::ListEnrolmentsResponse> Enrolments::List(
    const v1::ListEnrolmentsRequest& request) const {
  ASSIGN_OR_RETURN(const size_t size,
                   ParseCount("page_size", request.page_size(), 100));
  std::string first;
  if (!absl::WebSafeBase64Unescape(request.page_token(), &first)) {
    return BadField("page_token", "give next_page_token as it came");
  }
  v1::ListEnrolmentsResponse response;
  const std::lock_guard lock(mutex_);
  for (auto one = records_.lower_bound(std::max(first, request.host_id()));
       one != records_.end(); ++one) {
    if (!request.host_id().empty() && one->first != request.host_id()) break;
    if (request.contested() && !one->second.has_rival_time()) continue;
    if (std::cmp_equal(response.enrolments_size(), size)) {
      response.set_next_page_token(absl::WebSafeBase64Escape(one->first));
      break;
    }
    *response.add_enrolments() = one->second;
  }
  return response;
}

absl::StatusOr<v1::ForgetEnrolmentResponse> Enrolments::Forget(
    const v1::ForgetEnrolmentRequest& request, absl::Time now) {
  const std::string& host_id = request.host_id();
  RETURN_IF_ERROR(CheckHostId(host_id));
  const std::string heir = absl::AsciiStrToLower(request.successor_key_id());
  if (!heir.empty() &&
      (heir.size() != 64 || !std::ranges::all_of(heir, absl::ascii_isxdigit))) {
    return BadField("successor_key_id",
                    "must be 64 hex digits, as the agent logs them");
  }
  const std::lock_guard writing(write_mutex_);
  v1::ForgetEnrolmentResponse response;
  {
    const std::lock_guard lock(mutex_);
    if (const auto held = records_.find(host_id); held != records_.end()) {
      *response.mutable_enrolment() = held->second;
    } else if (heir.empty()) {
      return absl::NotFoundError(
          absl::StrCat("host ", Quoted(host_id), " is not enrolled"));
    } else {
      RETURN_IF_ERROR(CheckRoom());
    }
    contested_.erase(host_id);
  }
  RETURN_IF_ERROR(heir.empty() ? Write({}, {host_id})
                               : Write({NewRecord(host_id, heir, now)}, {}));
  spdlog::info("forgot the enrolment of host {}{}", Quoted(host_id),
               heir.empty() ? "" : ", and keep it for key " + heir);
  return response;
}

void Enrolments::Maintain(absl::Time now) {
  const std::lock_guard writing(write_mutex_);
  std::vector<v1::Enrolment> saved;
  std::vector<std::string> dropped;
  {
    const std::lock_guard lock(mutex_);
    for (const std::string& host_id : std::exchange(unsaved_, {})) {
      const auto held = records_.find(host_id);
      if (held != records_.end()) saved.push_back(held->second);
    }
    std::erase_if(contested_, [&](const auto& host) {
      return now > host.second + kRivalWarning;
    });
    // A clock that has just leapt, or a long outage, must not free every host
    // at once: those that are alive get an interval in which to renew.
    const absl::Duration since_sweep = now - sweep_time_;
    if (since_sweep >= kSweepInterval && since_sweep < 2 * kSweepInterval) {
      for (const auto& [host_id, record] : records_) {
        if (now > FromProto(record.expire_time()) + kKeptAfterExpiry) {
          dropped.push_back(host_id);
        }
      }
    }
    if (absl::AbsDuration(since_sweep) >= kSweepInterval) sweep_time_ = now;
  }
  // Warnings() tells of a failure.
  if (!saved.empty() || !dropped.empty()) Write(saved, dropped).IgnoreError();
}

std::vector<std::string> Enrolments::Warnings() const {
  std::vector<std::string> warnings;
  const std::lock_guard lock(mutex_);
  if (!failure_.ok()) warnings.emplace_back(failure_.message());
  if (records_.size() * 10 >= limits_.max_hosts * 9) {
    warnings.push_back(
        absl::StrCat(records_.size(),
                     " hosts are enrolled, and access.enrolment.max_hosts is ",
                     limits_.max_hosts));
  }
  if (!contested_.empty()) {
    warnings.push_back(absl::StrCat(
        "enrolled hosts are claimed by other keys: ", contested_.size(),
        ", such as ", Quoted(contested_.begin()->first),
        "; see ListEnrolments"));
  }
  return warnings;
}

}  // namespace rdmascope
