#include "aggregator/alerts/notification.h"

#include <openssl/sha.h>

#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "aggregator/incidents/incident.h"
#include "common/hostname.h"
#include "common/proto_time.h"

namespace rdmascope {
namespace {

// 32 hex digits, whatever the names in `text` hold.
std::string Digest(const std::string& text) {
  unsigned char digest[SHA256_DIGEST_LENGTH];
  SHA256(reinterpret_cast<const unsigned char*>(text.data()), text.size(),
         digest);
  return absl::BytesToHexString({reinterpret_cast<const char*>(digest), 16});
}

std::string ThisAggregator() { return "aggregator/" + Hostname(); }

v1::Notification MadeUp(v1::NotificationEvent event, v1::Incident incident,
                        const std::string& cell, absl::Time now,
                        absl::Duration life) {
  incident.set_id(absl::StrCat(incident.kind(), "-", absl::ToUnixMillis(now)));
  incident.set_state(v1::INCIDENT_STATE_OPEN);
  incident.set_severity(v1::SEVERITY_INFO);
  *incident.mutable_open_time() = ToProto(now);
  v1::Notification notification = MakeNotification(event, incident, cell, now);
  *notification.mutable_expire_time() = ToProto(now + life);
  return notification;
}

}  // namespace

v1::Notification MakeNotification(v1::NotificationEvent event,
                                  const v1::Incident& incident,
                                  const std::string& cell, absl::Time now) {
  v1::Notification notification;
  notification.set_event(event);
  *notification.mutable_time() = ToProto(now);
  notification.set_cell(cell);
  notification.set_dedup_key(Digest(
      absl::StrCat(cell, "\n", incident.kind(), "\n", incident.scope())));
  notification.set_id(
      Digest(absl::StrCat(notification.dedup_key(), "\n", incident.id(), "\n",
                          event, "\n", incident.severity())));
  *notification.mutable_incident() = Abridged(incident);
  return notification;
}

v1::Notification MakeTestAlert(const std::string& cell, absl::Time now) {
  v1::Incident incident;
  incident.set_kind("test");
  incident.set_scope(absl::StrCat(ThisAggregator(), "/", Rfc3339(now)));
  incident.set_summary("This is a test of rdmascope's alerts, not a fault.");
  return MadeUp(v1::NOTIFICATION_EVENT_TEST, incident, cell, now,
                absl::Minutes(5));
}

v1::Notification MakeHeartbeat(const std::string& cell, absl::Duration interval,
                               absl::Time now) {
  v1::Incident incident;
  incident.set_kind("heartbeat");
  incident.set_scope(ThisAggregator());
  incident.set_summary(
      "rdmascope is judging the fleet. If this alert stops, faults may go "
      "unreported.");
  return MadeUp(v1::NOTIFICATION_EVENT_HEARTBEAT, incident, cell, now,
                4 * interval);
}

std::string Rfc3339(absl::Time time) {
  return absl::FormatTime("%Y-%m-%dT%H:%M:%E3SZ", time, absl::UTCTimeZone());
}

}  // namespace rdmascope
