#ifndef RDMASCOPE_AGGREGATOR_ENROLMENT_ENROLMENTS_H_
#define RDMASCOPE_AGGREGATOR_ENROLMENT_ENROLMENTS_H_

#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "aggregator/enrolment/limits.h"
#include "common/tls/issuer.h"
#include "common/tls/trust.h"
#include "rdmascope/v1/enrolment.pb.h"

namespace rdmascope {

class Database;

// Which key may report as each host, on disk and in memory, and the authority
// that certifies those keys. That authority is this aggregator's alone, and
// vouches for nothing that is not in the record. enrolment.proto has the
// contracts. Thread-safe.
class Enrolments {
 public:
  struct Claim {
    std::string host_id;
    // PEM. The claimant has proved that it holds the key.
    std::string certificate;
    // The name of its join token, or why it has none for this host.
    absl::StatusOr<std::string> token;
  };

  // The subject of every aggregator's authority.
  static constexpr char kAuthority[] = "CN=rdmascope enrolment";

  static absl::StatusOr<std::unique_ptr<Enrolments>> Open(
      const std::string& data_dir);
  ~Enrolments();

  void SetLimits(const EnrolmentLimits& limits);

  // A certificate, once the record of it is on disk.
  absl::StatusOr<std::string> Enrol(const Claim& claim, absl::Time now);

  const Trust& authority() const { return *trust_; }

  // The host that a certificate of authority() may report as. An error is an
  // Unauthenticated. It never waits for the disk, and nor does Reserve().
  absl::StatusOr<std::string> HostOf(const Certificate& certificate) const;

  // This host has shown a certificate of the operator's own, which outranks an
  // enrolment: no join token may claim it.
  void Reserve(const std::string& host_id, absl::Time now);

  absl::StatusOr<v1::ListEnrolmentsResponse> List(
      const v1::ListEnrolmentsRequest& request) const;
  absl::StatusOr<v1::ForgetEnrolmentResponse> Forget(
      const v1::ForgetEnrolmentRequest& request, absl::Time now);

  // Saves reservations, and drops what lapsed. Call it every second or so.
  void Maintain(absl::Time now);

  std::vector<std::string> Warnings() const;

 private:
  explicit Enrolments(std::unique_ptr<Database> database);

  absl::Status Recover();

  // What the record would be once the claim is granted, and whether that is
  // new.
  absl::StatusOr<std::pair<v1::Enrolment, bool>> Judge(
      const Claim& claim, const std::string& key_id, absl::Time now);
  // These need mutex_.
  absl::Status Contest(v1::Enrolment& held, const std::string& key_id,
                       absl::Time now);
  absl::Status CheckRoom() const;
  absl::Status TakeTurn(absl::Time now);

  // On disk, then in memory. It needs write_mutex_.
  absl::Status Write(const std::vector<v1::Enrolment>& saved,
                     const std::vector<std::string>& dropped);

  const std::unique_ptr<Database> database_;
  std::optional<Issuer> issuer_;
  std::optional<Trust> trust_;

  std::mutex write_mutex_;    // Taken first.
  mutable std::mutex mutex_;  // Guards all below.
  EnrolmentLimits limits_;
  std::map<std::string, v1::Enrolment> records_;
  std::set<std::string> unsaved_;
  // The hosts that have a rival, and when it last came.
  std::map<std::string, absl::Time> contested_;
  // When the allowance for new hosts will be whole again.
  absl::Time rested_time_ = absl::InfinitePast();
  absl::Time sweep_time_ = absl::InfinitePast();
  absl::Status failure_;  // Of the last write.
};

}  // namespace rdmascope

#endif  // RDMASCOPE_AGGREGATOR_ENROLMENT_ENROLMENTS_H_
