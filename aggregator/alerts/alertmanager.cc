// Alertmanager's v2 API. Each instance is a receiver of its own.

#include <algorithm>
#include <map>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "aggregator/alerts/notification.h"
#include "aggregator/alerts/receiver.h"
#include "aggregator/incidents/incident.h"
#include "common/proto_time.h"
#include "common/status_macros.h"
#include "common/text.h"
#include "google/protobuf/struct.pb.h"
#include "google/protobuf/util/json_util.h"
#include "re2/re2.h"

namespace rdmascope {
namespace {

using Pairs = std::map<std::string, std::string>;

constexpr char kAlertsPath[] = "/api/v2/alerts";

// "RdmaCnpStorm" for "cnp_storm".
std::string AlertName(absl::string_view kind) {
  std::string name = "Rdma";
  for (const absl::string_view word :
       absl::StrSplit(kind, absl::ByAnyChar("_-"), absl::SkipEmpty())) {
    name += absl::ascii_toupper(word[0]);
    absl::StrAppend(&name, word.substr(1));
  }
  return name;
}

// An alert's identity, and so nothing that changes, or that two aggregators
// would see differently.
Pairs OwnLabels(const v1::Notification& notification) {
  const v1::Incident& incident = notification.incident();
  return {{"alertname", AlertName(incident.kind())},
          {"cell", notification.cell()},
          {"kind", incident.kind()},
          {"scope", incident.scope()}};
}

Pairs Annotations(const v1::Incident& incident) {
  const auto join = [](const auto& list) { return absl::StrJoin(list, ", "); };
  const auto summaries = [](const auto& list) {
    return absl::StrJoin(list, "\n", [](std::string* out, const auto& item) {
      *out += item.summary();
    });
  };
  const Pairs shared(incident.shared_labels().begin(),
                     incident.shared_labels().end());
  return {
      {"incident_id", incident.id()},
      {"severity", std::string(SeverityName(incident.severity()))},
      {"summary", incident.summary()},
      {"advice", incident.advice()},
      {"description", summaries(incident.findings())},
      {"changes", summaries(incident.changes())},
      {"onset", incident.has_onset_time()
                    ? Rfc3339(FromProto(incident.onset_time()))
                    : ""},
      {"hosts", join(incident.hosts())},
      {"host_count",
       incident.host_count() > 0 ? absl::StrCat(incident.host_count()) : ""},
      {"source_tenants", join(incident.source_tenants())},
      {"tenants", join(incident.tenants())},
      {"jobs", join(incident.jobs())},
      {"shared_labels", absl::StrJoin(shared, ", ", absl::PairFormatter("="))},
      {"silenced_by", join(incident.silenced_by())},
      {"simulated", incident.simulated() ? "true" : ""}};
}

void SetPairs(const Pairs& pairs, google::protobuf::Value& object) {
  auto& fields = *object.mutable_struct_value()->mutable_fields();
  for (const auto& [name, value] : pairs) {
    if (!value.empty()) fields[name].set_string_value(value);
  }
}

class Alertmanager final : public Receiver {
 public:
  Alertmanager(const Url& url, const HookSettings& settings,
               absl::Duration resend, Pairs labels)
      : url_(Base(url.whole) + kAlertsPath),
        instance_(url.origin + Base(url.path)),
        credentials_(settings.credentials),
        timeout_(settings.timeout),
        resend_(resend),
        labels_(std::move(labels)) {}

  std::string instance() const override { return instance_; }

  std::optional<absl::Duration> resend_interval() const override {
    return resend_;
  }

  Outcome Send(std::span<const v1::Notification> notifications, absl::Time now,
               const std::function<bool()>& cancelled) const override {
    google::protobuf::ListValue alerts;
    for (const v1::Notification& notification : notifications) {
      *alerts.add_values()->mutable_struct_value() = Alert(notification, now);
    }
    HttpRequest request{.url = url_,
                        .credentials = credentials_,
                        .headers = {kJsonHeader},
                        .timeout = timeout_};
    const auto printed =
        google::protobuf::util::MessageToJsonString(alerts, &request.body);
    if (!printed.ok()) return {Outcome::kRefused, printed.ToString()};

    const absl::StatusOr<HttpReply> reply = HttpPost(request, cancelled);
    Outcome outcome = Outcome::Of(reply);
    if (outcome.result == Outcome::kRefused) {
      absl::StrAppend(&outcome.error, ": ",
                      CleanName(absl::StripAsciiWhitespace(reply->body)));
    }
    return outcome;
  }

 private:
  static std::string Base(absl::string_view url) {
    return std::string(
        absl::StripSuffix(absl::StripSuffix(url, "/"), kAlertsPath));
  }

  google::protobuf::Struct Alert(const v1::Notification& notification,
                                 absl::Time now) const {
    const v1::Incident& incident = notification.incident();
    absl::Time end = now + 4 * resend_;
    if (notification.has_expire_time()) {
      end = FromProto(notification.expire_time());
    } else if (!IsOpen(incident)) {
      // Sample times may be ahead, and only an end in the past resolves.
      end = std::min(FromProto(incident.clear_time()), now);
    }
    Pairs labels = OwnLabels(notification);
    labels.insert(labels_.begin(), labels_.end());

    google::protobuf::Struct alert;
    auto& fields = *alert.mutable_fields();
    SetPairs(labels, fields["labels"]);
    SetPairs(Annotations(incident), fields["annotations"]);
    fields["startsAt"].set_string_value(
        Rfc3339(std::min({FromProto(incident.open_time()), now, end})));
    fields["endsAt"].set_string_value(Rfc3339(end));
    return alert;
  }

  const std::string url_;
  const std::string instance_;
  const HttpCredentials credentials_;
  const absl::Duration timeout_;
  const absl::Duration resend_;
  const Pairs labels_;
};

absl::StatusOr<Pairs> ParseLabels(const Setting& setting) {
  ASSIGN_OR_RETURN(const std::vector<Setting> entries, setting.Entries());
  Pairs labels;
  for (const Setting& entry : entries) {
    const std::string& name = entry.key();
    if (!RE2::FullMatch(name, "[a-zA-Z_][a-zA-Z0-9_]*")) {
      return entry.Mistake(absl::StrCat(
          "Alertmanager refuses the label ", Quoted(name),
          ": use letters, digits and _, and do not start with a digit"));
    }
    if (OwnLabels({}).contains(name)) {
      return entry.Mistake(
          absl::StrCat("the label ", Quoted(name), " is set by rdmascope"));
    }
    ASSIGN_OR_RETURN(labels[name], entry.Text());
  }
  return labels;
}

absl::StatusOr<Receivers> Make(const HookSettings& settings) {
  ASSIGN_OR_RETURN(const Pairs labels, ParseLabels(settings.entry["labels"]));
  absl::Duration resend = absl::Minutes(1);
  if (const Setting given = settings.entry["resend"]) {
    ASSIGN_OR_RETURN(resend, given.Duration(absl::Seconds(1), absl::Hours(1)));
  }
  Receivers receivers;
  for (const Url& url : settings.urls) {
    if (url.has_query) {
      return settings.entry["url"].Mistake(
          "an Alertmanager's URL cannot have a \"?\" part");
    }
    // The path is shown in the receiver's name, so it may hold no password.
    if (url.path.find('@') != std::string::npos) {
      return settings.entry["url"].Mistake(
          "an Alertmanager's URL cannot have \"@\" in its path; in a password, "
          "write \"/\" as %2F");
    }
    receivers.push_back(
        std::make_shared<Alertmanager>(url, settings, resend, labels));
  }
  return receivers;
}

}  // namespace

HookType AlertmanagerHook() {
  return {"alertmanager", {"labels", "resend"}, Make};
}

}  // namespace rdmascope
