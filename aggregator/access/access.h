#ifndef RDMASCOPE_AGGREGATOR_ACCESS_ACCESS_H_
#define RDMASCOPE_AGGREGATOR_ACCESS_ACCESS_H_

#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "aggregator/access/caller.h"
#include "aggregator/access/policy.h"
#include "common/tls/tls_files.h"
#include "common/tls/trust.h"

namespace rdmascope {

class Enrolments;

// Decides who each caller is. A TLS handshake proves only that the client holds
// its certificate's key. The rest is checked here, at each call, so that a
// refusal can say why, and a new bundle or config reaches open connections.
// Thread-safe.
class Access {
 public:
  // `tls` is null if the aggregator serves in the clear.
  Access(std::shared_ptr<TlsFiles> tls, std::unique_ptr<Enrolments> enrolments,
         const AccessPolicy& policy, std::function<absl::Time()> clock);
  ~Access();

  void Configure(const AccessPolicy& policy);

  // Everyone is kAnyone in the clear, until a config has "access". From then on
  // queries need a token, but agents, which can show no certificate, do not.
  const Identify& ForQueries() const { return for_queries_; }
  const Identify& ForIngest() const { return for_ingest_; }

  // EnrolmentService.Enrol.
  absl::StatusOr<std::string> Enrol(const std::string& host_id,
                                    const Proof& proof);

  TlsFiles* tls() const { return tls_.get(); }
  Enrolments& enrolments() const { return *enrolments_; }

  // Call it every second or so.
  void Maintain();

  // What needs an operator's attention.
  std::vector<std::string> Warnings() const;

 private:
  struct Verified {
    VerifiedClient client;
    bool enrolled = false;
  };

  std::shared_ptr<const AccessPolicy> policy() const;

  absl::StatusOr<Caller> CallerOf(const Proof& proof);
  absl::StatusOr<Caller> HolderOf(const std::string& chain,
                                  const AccessPolicy& policy, absl::Time now);
  // The first remembers the second's successes.
  absl::StatusOr<std::shared_ptr<const Verified>> Recall(
      const std::string& chain, const std::string& ca, absl::Time now);
  absl::StatusOr<Verified> Verify(const std::string& chain,
                                  const std::optional<Trust>& trust,
                                  absl::Time now) const;

  void NoteRefusal(const absl::Status& status);

  const std::shared_ptr<TlsFiles> tls_;
  const std::unique_ptr<Enrolments> enrolments_;
  const std::function<absl::Time()> clock_;
  const Identify for_queries_;
  const Identify for_ingest_;

  mutable std::mutex mutex_;  // Guards all below.
  std::shared_ptr<const AccessPolicy> policy_;
  bool open_;
  // --tls_ca, and the chains verified since it was read, by their hash.
  std::string ca_;
  std::optional<Trust> trust_;
  std::unordered_map<std::string, std::shared_ptr<const Verified>> verified_;
  absl::Time sweep_time_ = absl::InfinitePast();
  // Since they were last logged.
  int64_t refusals_ = 0;
  std::string last_refusal_;
  absl::Time log_time_ = absl::InfinitePast();
};

}  // namespace rdmascope

#endif  // RDMASCOPE_AGGREGATOR_ACCESS_ACCESS_H_
