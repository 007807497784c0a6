#include "aggregator/export/remote/target.h"

#include <algorithm>
#include <filesystem>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "aggregator/alerts/hooks.h"
#include "common/hostname.h"
#include "common/status_macros.h"
#include "common/text.h"
#include "common/tls/tls_files.h"
#include "re2/re2.h"

namespace rdmascope {
namespace {

constexpr char kFlagTarget[] = "remote_write";

// Prometheus looks 5 minutes back for a series' value.
constexpr absl::Duration kMaxStep = absl::Minutes(4);

constexpr LazyRE2 kLabelName = {"[a-zA-Z_][a-zA-Z0-9_]*"};
// A series with a label twice would be retried for ever.
constexpr LazyRE2 kOwnLabel = {
    "__.*|label_.*|cell|replica|host|host_id|simulated|device|port|tenant|"
    "tenant_job|counter_instance|type|method|driver|firmware|pci_address|"
    "source|state|kind|scope|severity|incident_kind|role|subject|kernel|"
    "version"};
constexpr LazyRE2 kHeaderName = {"[a-zA-Z0-9_-]+"};
constexpr LazyRE2 kOwnHeader = {
    "(?i)content-.*|user-agent|x-prometheus-remote-write-version|host|"
    "connection|transfer-encoding|expect|authorization"};

absl::StatusOr<std::map<std::string, std::string>> ParseMap(
    const Setting& setting, const RE2* valid, const RE2* reserved) {
  std::map<std::string, std::string> map;
  ASSIGN_OR_RETURN(const std::vector<Setting> entries, setting.Entries());
  for (const Setting& entry : entries) {
    const std::string where =
        absl::StrCat(setting.key(), ": ", Quoted(entry.key()));
    if (valid != nullptr && !RE2::FullMatch(entry.key(), *valid)) {
      return entry.Mistake(where + " must match " + valid->pattern());
    }
    if (reserved != nullptr && RE2::FullMatch(entry.key(), *reserved)) {
      return entry.Mistake(where + " is rdmascope's own to set");
    }
    ASSIGN_OR_RETURN(map[entry.key()], ParseName(entry));
  }
  return map;
}

absl::StatusOr<std::vector<NamePattern>> ParsePatterns(const Setting& list) {
  ASSIGN_OR_RETURN(const std::vector<Setting> items, list.OneOrMore());
  if (list && items.empty()) {
    return list.Mistake(list.key() + " is empty: leave it out to send all");
  }
  std::vector<NamePattern> patterns;
  for (const Setting& item : items) {
    ASSIGN_OR_RETURN(NamePattern pattern, NamePattern::Parse(item));
    patterns.push_back(std::move(pattern));
  }
  return patterns;
}

absl::Status ParseKeyPair(const Setting& entry, const std::string& folder,
                          HttpCredentials& credentials) {
  if (!entry["cert_file"] != !entry["key_file"]) {
    return entry.Mistake("give both cert_file and key_file, or neither");
  }
  for (const auto& [key, path] :
       {std::pair("cert_file", &credentials.cert_file),
        std::pair("key_file", &credentials.key_file)}) {
    if (!entry[key]) continue;
    ASSIGN_OR_RETURN(const std::string name, entry[key].Text());
    *path = std::filesystem::path(folder) / name;
    const absl::Status read = ReadPemFile(key, *path).status();
    if (!read.ok()) return entry[key].Mistake(read.message());
  }
  return absl::OkStatus();
}

absl::Status ParseTransport(const Setting& entry, const std::string& folder,
                            RemoteTarget& target) {
  HookSettings settings{
      .entry = entry, .folder = folder, .timeout = target.timeout};
  if (!entry["url"] == !entry["url_file"]) {
    return entry.Mistake("a receiver needs either url or url_file");
  }
  RETURN_IF_ERROR(ParseEndpoint(settings));
  if (settings.urls.size() != 1) {
    return entry.Mistake("a receiver has one URL: list another for the next");
  }
  target.url = settings.urls.front();
  target.credentials = settings.credentials;
  target.timeout = settings.timeout;
  ASSIGN_OR_RETURN(const auto headers,
                   ParseMap(entry["headers"], &*kHeaderName, &*kOwnHeader));
  for (const auto& [name, value] : headers) {
    target.headers.push_back(absl::StrCat(name, ": ", value));
  }
  if (const Setting given = entry["samples_per_request"]) {
    ASSIGN_OR_RETURN(target.samples_per_request, given.Integer(1, 100'000));
  }
  return ParseKeyPair(entry, folder, target.credentials);
}

absl::Status ParseTiming(const Setting& entry, RemoteTarget& target) {
  if (const Setting given = entry["step"]) {
    ASSIGN_OR_RETURN(target.step, given.Duration(absl::Seconds(1), kMaxStep));
  }
  if (const Setting given = entry["delay"]) {
    ASSIGN_OR_RETURN(target.delay,
                     given.Duration(absl::Seconds(1), absl::Minutes(30)));
  }
  if (const Setting given = entry["backfill"]) {
    ASSIGN_OR_RETURN(target.backfill, given.Duration(absl::ZeroDuration(),
                                                     absl::Hours(366 * 24)));
  }
  return absl::OkStatus();
}

absl::Status ParseTarget(const Setting& entry, const std::string& folder,
                         RemoteTarget& target) {
  RETURN_IF_ERROR(entry.CheckKeys(
      {"name", "url", "url_file", "headers", "token_file", "ca_file",
       "cert_file", "key_file", "insecure", "timeout", "samples_per_request",
       "step", "delay", "backfill", "replica", "labels", "metrics",
       "except_metrics", "host_labels"}));
  ASSIGN_OR_RETURN(target.name, ParseName(entry["name"]));
  RETURN_IF_ERROR(ParseTransport(entry, folder, target));
  RETURN_IF_ERROR(ParseTiming(entry, target));
  if (const Setting given = entry["replica"]) {
    ASSIGN_OR_RETURN(target.labels["replica"], ParseName(given));
  }
  ASSIGN_OR_RETURN(auto labels,
                   ParseMap(entry["labels"], &*kLabelName, &*kOwnLabel));
  target.labels.merge(labels);
  ASSIGN_OR_RETURN(target.metrics, ParsePatterns(entry["metrics"]));
  ASSIGN_OR_RETURN(target.except_metrics,
                   ParsePatterns(entry["except_metrics"]));
  ASSIGN_OR_RETURN(target.host_labels,
                   ParseMap(entry["host_labels"], nullptr, nullptr));
  return absl::OkStatus();
}

absl::StatusOr<Url> ParseFlag(const std::string& flag) {
  absl::StatusOr<Url> url = Url::Parse(flag);
  if (RE2::PartialMatch(flag, "(?i)^[^?]*,https?://")) {
    url = absl::InvalidArgumentError("takes one URL; list more in --config");
  }
  if (url.ok()) return url;
  return absl::InvalidArgumentError(
      absl::StrCat("--remote_write: ", url.status().message()));
}

}  // namespace

bool RemoteTarget::WantsMetric(const std::string& metric) const {
  const auto matches = [&](const NamePattern& pattern) {
    return pattern.Match(metric).has_value();
  };
  return (metrics.empty() || std::ranges::any_of(metrics, matches)) &&
         std::ranges::none_of(except_metrics, matches);
}

std::string Describe(const RemoteTarget& target) {
  return absl::StrCat(
      "remote write ", target.name, ": to ", target.ShownUrl(), " every ",
      absl::FormatDuration(target.step), ", with ",
      absl::StrJoin(target.labels, ", ", absl::PairFormatter("=")));
}

absl::StatusOr<std::vector<RemoteTarget>> ParseRemoteTargets(
    const Setting& list, const std::string& folder, const std::string& cell,
    const std::string& flag) {
  const RemoteTarget usual{.name = kFlagTarget,
                           .labels = {{"cell", cell}, {"replica", Hostname()}}};
  std::vector<RemoteTarget> targets;
  if (!flag.empty()) {
    ASSIGN_OR_RETURN(targets.emplace_back(usual).url, ParseFlag(flag));
  }
  ASSIGN_OR_RETURN(const std::vector<Setting> entries, list.List("receiver"));
  for (const Setting& entry : entries) {
    RemoteTarget target = usual;
    RETURN_IF_ERROR(ParseTarget(entry, folder, target));
    if (std::ranges::count(targets, target.name, &RemoteTarget::name) > 0) {
      return entry["name"].Mistake(absl::StrCat(
          "another receiver is named ", Quoted(target.name),
          target.name == kFlagTarget ? ", as that of --remote_write is" : ""));
    }
    targets.push_back(std::move(target));
  }
  return targets;
}

}  // namespace rdmascope
