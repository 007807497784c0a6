#include "agent/enrolment/enroller.h"

#include <algorithm>
#include <chrono>
#include <condition_variable>
#include <filesystem>
#include <map>
#include <memory>
#include <mutex>
#include <random>
#include <thread>
#include <utility>

#include "absl/strings/str_cat.h"
#include "agent/enrolment/host_key.h"
#include "common/status_macros.h"
#include "common/text.h"
#include "grpcpp/channel.h"
#include "grpcpp/client_context.h"
#include "grpcpp/support/channel_arguments.h"
#include "rdmascope/v1/enrolment.grpc.pb.h"
#include "spdlog/spdlog.h"

namespace rdmascope {
namespace {

constexpr absl::Duration kMinBackoff = absl::Seconds(1);
constexpr absl::Duration kMaxBackoff = absl::Seconds(30);
constexpr std::chrono::seconds kCallTimeout(20);
// How long the first Dial() waits, so that a good start logs no outage.
constexpr std::chrono::seconds kFirstWait(2);

// Shows the host's key, in a certificate that it signs itself.
class OwnKey final : public IdentitySource {
 public:
  explicit OwnKey(std::string path) : path_(std::move(path)) {}

  absl::StatusOr<KeyPair> IdentityFor(const std::string& /*address*/) override {
    const std::lock_guard lock(mutex_);
    if (!pair_.ok()) pair_ = Load();
    return pair_;
  }

 private:
  absl::StatusOr<KeyPair> Load() const {
    ASSIGN_OR_RETURN(KeyPair pair, LoadOrMakeHostKey(path_));
    ASSIGN_OR_RETURN(const Certificate own, Certificate::Parse(pair.chain));
    spdlog::info("this host's key id is {}", own.key_id);
    return pair;
  }

  const std::string path_;
  std::mutex mutex_;
  absl::StatusOr<KeyPair> pair_;
};

// This host's certificate from one aggregator.
class Membership {
 public:
  Membership(std::string address, const Dialer& dialer,
             const std::shared_ptr<OwnKey>& key, EnrolmentOptions options)
      : address_(std::move(address)),
        dialer_(dialer.As(key)),
        key_(key),
        options_(std::move(options)),
        thread_(&Membership::Run, this) {}

  ~Membership() {
    {
      const std::lock_guard lock(mutex_);
      stopping_ = true;
      if (call_ != nullptr) call_->TryCancel();
    }
    changed_.notify_all();
    thread_.join();
  }

  absl::StatusOr<KeyPair> Identity() {
    std::unique_lock lock(mutex_);
    changed_.wait_for(lock, kFirstWait, [&] { return tried_; });
    if (!pair_.chain.empty() && !(refused_ && !failure_.empty())) return pair_;
    return absl::UnavailableError(
        absl::StrCat("not enrolled: ", tried_ ? failure_ : kNoAnswerYet));
  }

  void OnRefused() {
    const std::lock_guard lock(mutex_);
    refused_ = true;
    changed_.notify_all();
  }

 private:
  // Waits go by the steady clock and the certificate's length, so a wrong time
  // of day neither hastens nor delays a renewal.
  void Run() {
    std::minstd_rand random(std::random_device{}());
    const auto jittered = [&](absl::Duration length, double least,
                              double most) {
      return absl::ToChronoNanoseconds(
          length * std::uniform_real_distribution(least, most)(random));
    };
    absl::Duration backoff = kMinBackoff;
    std::unique_lock lock(mutex_);
    while (!stopping_) {
      const absl::StatusOr<absl::Duration> lifetime = Attempt(lock);
      const auto now = std::chrono::steady_clock::now();
      backoff =
          lifetime.ok() ? kMinBackoff : std::min(2 * backoff, kMaxBackoff);
      changed_.wait_until(lock, now + jittered(backoff, 0.5, 1),
                          [&] { return stopping_; });
      if (!lifetime.ok()) continue;
      changed_.wait_until(lock, now + jittered(*lifetime, 0.35, 0.55),
                          [&] { return stopping_ || refused_; });
    }
  }

  // Releases `lock` meanwhile. Returns the new certificate's lifetime.
  absl::StatusOr<absl::Duration> Attempt(std::unique_lock<std::mutex>& lock) {
    grpc::ClientContext call;
    call_ = &call;
    lock.unlock();
    absl::StatusOr<KeyPair> pair = Ask(call);
    const absl::StatusOr<Certificate> leaf =
        pair.ok() ? Certificate::Parse(pair->chain) : pair.status();
    lock.lock();
    call_ = nullptr;
    tried_ = true;
    changed_.notify_all();
    if (!leaf.ok()) {
      // Without a certificate, it is the uplink that tells of this.
      if (!pair_.chain.empty() && failure_.empty() && !stopping_) {
        spdlog::warn("aggregator {}: cannot renew the certificate: {}",
                     address_, std::string(leaf.status().message()));
      }
      failure_ = std::string(leaf.status().message());
      return leaf.status();
    }
    spdlog::info("aggregator {}: {} until {}", address_,
                 pair_.chain.empty() ? "enrolled" : "renewed the certificate",
                 WholeSeconds(leaf->not_after));
    pair_ = *std::move(pair);
    failure_.clear();
    refused_ = false;
    return leaf->not_after - leaf->not_before;
  }

  absl::StatusOr<KeyPair> Ask(grpc::ClientContext& call) const {
    ASSIGN_OR_RETURN(KeyPair pair, key_->IdentityFor(address_));
    ASSIGN_OR_RETURN(const auto channel, dialer_.Dial(address_, {}));
    const auto token = ReadTokenFile(options_.join_token_file);
    if (token.ok()) call.AddMetadata("authorization", "Bearer " + *token);
    call.set_deadline(std::chrono::system_clock::now() + kCallTimeout);
    v1::EnrolRequest request;
    request.set_host_id(options_.host_id);
    v1::EnrolResponse response;
    const grpc::Status status = v1::EnrolmentService::NewStub(channel)->Enrol(
        &call, request, &response);
    if (status.ok()) {
      pair.chain = response.certificate();
      return pair;
    }
    const absl::Status failure(
        static_cast<absl::StatusCode>(status.error_code()),
        CleanName(status.error_message()));
    if (token.ok() || !absl::IsUnauthenticated(failure)) {
      return dialer_.Explain(address_, failure);
    }
    return absl::UnauthenticatedError(absl::StrCat(
        failure.message(), "; --join_token_file: ", token.status().message()));
  }

  const std::string address_;
  const Dialer dialer_;
  const std::shared_ptr<OwnKey> key_;
  const EnrolmentOptions options_;

  std::mutex mutex_;  // Guards all below.
  std::condition_variable changed_;
  KeyPair pair_;         // Empty until enrolled.
  std::string failure_;  // Of the last attempt.
  grpc::ClientContext* call_ = nullptr;
  bool tried_ = false;
  bool refused_ = false;
  bool stopping_ = false;

  std::thread thread_;
};

class Enroller final : public IdentitySource {
 public:
  Enroller(Dialer dialer, const EnrolmentOptions& options)
      : dialer_(std::move(dialer)),
        key_(std::make_shared<OwnKey>(
            HostKeyPath(options.state_dir, options.host_id))),
        options_(options) {}

  absl::StatusOr<KeyPair> IdentityFor(const std::string& address) override {
    return With(address).Identity();
  }

  void OnRefused(const std::string& address) override {
    With(address).OnRefused();
  }

 private:
  Membership& With(const std::string& address) {
    const std::lock_guard lock(mutex_);
    return memberships_.try_emplace(address, address, dialer_, key_, options_)
        .first->second;
  }

  const Dialer dialer_;
  const std::shared_ptr<OwnKey> key_;
  const EnrolmentOptions options_;
  std::mutex mutex_;
  std::map<std::string, Membership> memberships_;
};

}  // namespace

absl::StatusOr<Dialer> WithEnrolment(const Dialer& dialer,
                                     const EnrolmentOptions& options) {
  std::error_code unknown;
  if (const auto token = ReadTokenFile(options.join_token_file);
      !token.ok() &&
      !std::filesystem::exists(HostKeyPath(options.state_dir, options.host_id),
                               unknown)) {
    return absl::InvalidArgumentError(
        absl::StrCat("--join_token_file: ", token.status().message()));
  }
  return dialer.As(std::make_shared<Enroller>(dialer, options));
}

}  // namespace rdmascope
