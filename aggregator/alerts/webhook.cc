// Posts each Notification as JSON, signed with an HMAC.

#include <openssl/evp.h>
#include <openssl/hmac.h>

#include <utility>

#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "aggregator/alerts/receiver.h"
#include "common/status_macros.h"
#include "google/protobuf/util/json_util.h"

namespace rdmascope {
namespace {

std::string HmacSha256(const std::string& key, const std::string& text) {
  unsigned char mac[EVP_MAX_MD_SIZE];
  unsigned int size = 0;
  HMAC(EVP_sha256(), key.data(), static_cast<int>(key.size()),
       reinterpret_cast<const unsigned char*>(text.data()), text.size(), mac,
       &size);
  return absl::BytesToHexString({reinterpret_cast<const char*>(mac), size});
}

class Webhook final : public Receiver {
 public:
  Webhook(const HookSettings& settings, std::string secret)
      : url_(settings.urls[0].whole),
        credentials_(settings.credentials),
        timeout_(settings.timeout),
        secret_(std::move(secret)) {}

  Outcome Send(std::span<const v1::Notification> notifications, absl::Time now,
               const std::function<bool()>& cancelled) const override {
    HttpRequest request{
        .url = url_, .credentials = credentials_, .timeout = timeout_};
    google::protobuf::util::JsonPrintOptions options;
    options.preserve_proto_field_names = true;
    const auto printed = google::protobuf::util::MessageToJsonString(
        notifications.front(), &request.body, options);
    if (!printed.ok()) return {Outcome::kRefused, printed.ToString()};

    // Signed anew at each attempt, so that a receiver can refuse old requests.
    const std::string timestamp = absl::StrCat(absl::ToUnixSeconds(now));
    request.headers = {
        kJsonHeader, "X-Rdmascope-Timestamp: " + timestamp,
        "X-Rdmascope-Signature: sha256=" +
            HmacSha256(secret_, absl::StrCat(timestamp, ".", request.body))};
    return Outcome::Of(HttpPost(request, cancelled));
  }

 private:
  const std::string url_;
  const HttpCredentials credentials_;
  const absl::Duration timeout_;
  const std::string secret_;
};

absl::StatusOr<Receivers> Make(const HookSettings& settings) {
  if (settings.urls.size() > 1) {
    return settings.entry["url"].Mistake(
        "a webhook has one URL: add a hook for each");
  }
  ASSIGN_OR_RETURN(std::string secret, settings.Secret("secret"));
  return Receivers{std::make_shared<Webhook>(settings, std::move(secret))};
}

}  // namespace

HookType WebhookHook() { return {"webhook", {"secret", "secret_file"}, Make}; }

}  // namespace rdmascope
