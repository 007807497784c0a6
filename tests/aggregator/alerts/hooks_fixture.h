// A notifier on a real log, with a receiver on loopback.

#ifndef RDMASCOPE_TESTS_AGGREGATOR_ALERTS_HOOKS_FIXTURE_H_
#define RDMASCOPE_TESTS_AGGREGATOR_ALERTS_HOOKS_FIXTURE_H_

#include <atomic>
#include <memory>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "aggregator/alerts/notifier.h"
#include "tests/aggregator/alerts/test_incidents.h"
#include "tests/support/environment.h"
#include "tests/support/http.h"
#include "tests/support/temp_dir.h"
#include "tests/support/webhooks.h"

namespace rdmascope {

class HooksTest : public testing::Test {
 protected:
  using Texts = std::vector<std::string>;

  static constexpr auto kInvalid = absl::StatusCode::kInvalidArgument;
  static constexpr char kCritical[] = "severity: SEVERITY_CRITICAL";

  static Texts Kinds() { return {"port_down", "cnp_storm"}; }

  HooksTest() { Restart(); }

  void Restart() {
    notifier_.reset();
    log_.reset();
    log_ = Must(IncidentLog::Open(dir_.path()));
    notifier_ = Must(Notifier::Open(
        dir_.path(), *log_, [this] { return now(); },
        [this] { return healthy_.load(); }));
    Configure(config_);
  }

  absl::StatusOr<std::vector<Destination>> Parse(const std::string& yaml,
                                                 const std::string& flag = "") {
    return ParseHooks(Must(Setting::Parse(yaml, "f.yaml")), dir_.path(),
                      Kinds(), flag);
  }

  void Configure(const std::string& hooks) {
    config_ = hooks;
    notifier_->Configure(Must(Parse("cell: " + cell_ + "\nhooks:\n" + hooks)));
    ASSERT_OK(notifier_->Update());
  }

  static std::string Webhook(const std::string& name, const TestReceiver& to,
                             const std::string& more = "") {
    return absl::StrCat("- {name: ", name, ", type: webhook, url: '", to.url(),
                        "/", name, "', secret: s3cret, ", more, "}\n");
  }

  void Record(std::vector<v1::Incident> incidents) {
    ASSERT_OK(log_->Record(std::move(incidents)));
    ASSERT_OK(notifier_->Update());
  }

  absl::StatusOr<v1::CreateSilenceResponse> Silence(const std::string& fields) {
    return notifier_->silences().Create(
        ParseProto<v1::CreateSilenceRequest>(fields), Kinds(), now());
  }
  v1::CreateSilenceResponse SilenceForAMinute(const std::string& fields) {
    return Must(
        Silence(fields + " duration {seconds: 60} comment: 'c' author: 'a'"));
  }

  v1::HookStatus StatusOf(const std::string& name) {
    for (const v1::HookStatus& status : notifier_->HookStatuses()) {
      if (status.name() == name) return status;
    }
    return {};
  }

  // Each is like "OPENED a". Waits until the hook has none pending.
  Texts Accepted(const std::string& name) {
    EXPECT_TRUE(Eventually([&] { return StatusOf(name).pending() == 0; }));
    Texts told;
    for (const Post& post : receiver_.posts()) {
      if (post.path != "/" + name || post.answer != 200) continue;
      const auto sent = ParseJson<v1::Notification>(post.body);
      told.push_back(
          absl::StrCat(v1::NotificationEvent_Name(sent.event()).substr(19), " ",
                       sent.incident().id()));
    }
    return told;
  }

  absl::Time now() const { return absl::FromUnixSeconds(seconds_); }

  TempDir dir_;
  TestReceiver receiver_;
  std::atomic<int64_t> seconds_ = 1'000'000;
  std::atomic<bool> healthy_ = true;
  std::string cell_ = "east";
  std::string config_;
  std::unique_ptr<IncidentLog> log_;
  std::unique_ptr<Notifier> notifier_;
};

}  // namespace rdmascope

#endif  // RDMASCOPE_TESTS_AGGREGATOR_ALERTS_HOOKS_FIXTURE_H_
