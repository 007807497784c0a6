// What a type of hook implements. A new type is one file, and one line in
// hooks.cc.

#ifndef RDMASCOPE_AGGREGATOR_ALERTS_RECEIVER_H_
#define RDMASCOPE_AGGREGATOR_ALERTS_RECEIVER_H_

#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "aggregator/alerts/http_post.h"
#include "common/config/setting.h"
#include "rdmascope/v1/alert.pb.h"

namespace rdmascope {

// What came of one attempt to send.
struct Outcome {
  enum Result {
    kAccepted,
    kUnavailable,  // The receiver takes nothing now.
    kFailed,       // It may take others now, and this one later.
    kRefused,      // It will never take this one.
  };

  // By the reply's status. The error leaves out its body, which may echo a
  // secret.
  static Outcome Of(const absl::StatusOr<HttpReply>& reply);

  Result result = kAccepted;
  std::string error;
};

// One place that notifications go to. Immutable, and so thread-safe.
class Receiver {
 public:
  virtual ~Receiver() = default;

  // Tells it from its hook's other receivers, if there can be any. No secret.
  virtual std::string instance() const { return ""; }

  // If it forgets what it was told: how often to tell it again.
  virtual std::optional<absl::Duration> resend_interval() const {
    return std::nullopt;
  }

  // There is one notification, but in a resend.
  virtual Outcome Send(std::span<const v1::Notification> notifications,
                       absl::Time now,
                       const std::function<bool()>& cancelled) const = 0;
};

using Receivers = std::vector<std::shared_ptr<const Receiver>>;

// A hook's entry in the config file, with the keys that all types have read.
struct HookSettings {
  // The value of `key`, or what is in the file that `key`_file names.
  absl::StatusOr<std::string> Secret(const std::string& key) const;

  // Not there if the hook comes from a flag.
  Setting entry;
  // The config file's, where relative paths start.
  std::string folder;
  // At least one.
  std::vector<Url> urls;
  HttpCredentials credentials;
  absl::Duration timeout = absl::Seconds(10);
};

struct HookType {
  absl::string_view name;
  // Beyond those that every hook has.
  std::vector<absl::string_view> keys;
  absl::StatusOr<Receivers> (*make)(const HookSettings&);
};

HookType AlertmanagerHook();
HookType WebhookHook();

}  // namespace rdmascope

#endif  // RDMASCOPE_AGGREGATOR_ALERTS_RECEIVER_H_
