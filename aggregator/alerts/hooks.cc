#include "aggregator/alerts/hooks.h"

#include <algorithm>
#include <filesystem>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "aggregator/incidents/incident.h"
#include "common/status_macros.h"
#include "common/text.h"
#include "common/tls/tls_files.h"
#include "re2/re2.h"

namespace rdmascope {
namespace {

std::vector<HookType> HookTypes() {
  return {
      AlertmanagerHook(),
      WebhookHook(),
  };
}

constexpr char kFlagHook[] = "alertmanager";

absl::StatusOr<std::vector<std::string>> ParseKinds(
    const Setting& setting, const std::vector<std::string>& valid) {
  ASSIGN_OR_RETURN(const std::vector<Setting> items, setting.OneOrMore());
  std::vector<std::string> kinds;
  for (const Setting& item : items) {
    ASSIGN_OR_RETURN(const std::string kind, item.Text());
    if (std::ranges::count(valid, kind) == 0) {
      return item.Mistake(UnknownChoice(
          "kind", kind,
          std::vector<absl::string_view>(valid.begin(), valid.end())));
    }
    kinds.push_back(kind);
  }
  return kinds;
}

absl::StatusOr<Route> ParseRoute(const Setting& setting,
                                 const std::vector<std::string>& kinds) {
  RETURN_IF_ERROR(
      setting.CheckKeys({"min_severity", "kinds", "except_kinds", "tenants"}));
  // A list emptied by mistake would otherwise let everything through.
  for (const Setting& list : {setting["kinds"], setting["tenants"]}) {
    ASSIGN_OR_RETURN(const std::vector<Setting> items, list.OneOrMore());
    if (list && items.empty()) {
      return list.Mistake(list.key() + " is empty: leave it out to take all");
    }
  }
  Route route;
  if (const Setting given = setting["min_severity"]) {
    ASSIGN_OR_RETURN(const size_t index, given.Choice(SeverityNames()));
    route.min_severity = static_cast<v1::Severity>(index + 1);
  }
  ASSIGN_OR_RETURN(route.kinds, ParseKinds(setting["kinds"], kinds));
  ASSIGN_OR_RETURN(route.except_kinds,
                   ParseKinds(setting["except_kinds"], kinds));
  ASSIGN_OR_RETURN(const std::vector<Setting> tenants,
                   setting["tenants"].OneOrMore());
  for (const Setting& tenant : tenants) {
    ASSIGN_OR_RETURN(*route.filter.add_tenants(), tenant.Text());
  }
  return route;
}

// Adds the URLs in `text`, between any of `separators`.
absl::Status AddUrls(absl::string_view text, absl::string_view separators,
                     std::vector<Url>& urls) {
  for (const absl::string_view part :
       absl::StrSplit(text, absl::ByAnyChar(separators))) {
    // The second URL would pass for the path of the first.
    if (RE2::PartialMatch(std::string(absl::StripAsciiWhitespace(part)),
                          R"((?i)^[^?]*[,;\s]https?://)")) {
      return absl::InvalidArgumentError(
          "several URLs are written as one; in a config file, list them as "
          "[URL, URL], or a line each in url_file");
    }
    ASSIGN_OR_RETURN(Url url,
                     Url::Parse(std::string(absl::StripAsciiWhitespace(part))));
    urls.push_back(std::move(url));
  }
  return absl::OkStatus();
}

absl::StatusOr<std::vector<Url>> ParseUrls(const HookSettings& settings) {
  const Setting file = settings.entry["url_file"];
  ASSIGN_OR_RETURN(std::vector<Setting> items,
                   settings.entry["url"].OneOrMore());
  const bool listed = !items.empty() && !file;
  if (!listed) items = {file};
  std::vector<Url> urls;
  for (const Setting& item : items) {
    ASSIGN_OR_RETURN(const std::string text,
                     listed ? item.Text() : settings.Secret("url"));
    if (const absl::Status added = AddUrls(text, "\n", urls); !added.ok()) {
      return item.Mistake(absl::StrCat(item.key(), ": ", added.message()));
    }
  }
  return urls;
}

absl::StatusOr<std::string> ParseCaFile(const HookSettings& settings) {
  const Setting given = settings.entry["ca_file"];
  if (!given) return "";
  ASSIGN_OR_RETURN(const std::string name, given.Text());
  std::string path = std::filesystem::path(settings.folder) / name;
  const absl::StatusOr<std::string> pem = ReadPemFile("ca_file", path);
  if (!pem.ok()) return given.Mistake(pem.status().message());
  const absl::Status parsed = Certificate::Parse(*pem).status();
  if (parsed.ok()) return path;
  return given.Mistake(absl::StrCat("ca_file: ", parsed.message()));
}

absl::StatusOr<std::string> ParseTokenFile(const HookSettings& settings) {
  bool insecure = false;
  if (const Setting given = settings.entry["insecure"]) {
    ASSIGN_OR_RETURN(insecure, given.Bool());
  }
  const Setting given = settings.entry["token_file"];
  if (!given) return "";
  for (const Url& url : settings.urls) {
    if (url.has_user) {
      return given.Mistake("give token_file or a user in the URL, not both");
    }
    if (!absl::StartsWith(url.origin, "https:") && !url.IsOnLoopback() &&
        !insecure) {
      return given.Mistake(
          "the token would go in the clear: use https, or set insecure: true");
    }
  }
  ASSIGN_OR_RETURN(const std::string name, given.Text());
  std::string path = std::filesystem::path(settings.folder) / name;
  const absl::Status read = ReadTokenFile(path).status();
  if (read.ok()) return path;
  return given.Mistake(absl::StrCat("token_file: ", read.message()));
}

absl::StatusOr<HookType> ParseType(const Setting& entry) {
  const std::vector<HookType> types = HookTypes();
  const std::vector<absl::string_view> shared = {
      "name",      "type",      "url",     "url_file",   "route",   "timeout",
      "heartbeat", "incidents", "ca_file", "token_file", "insecure"};
  std::vector<absl::string_view> names;
  std::vector<absl::string_view> keys = shared;
  for (const HookType& type : types) {
    names.push_back(type.name);
    keys.insert(keys.end(), type.keys.begin(), type.keys.end());
  }
  // First against all keys, as it may be "type" that is misspelt.
  RETURN_IF_ERROR(entry.CheckKeys(keys));
  ASSIGN_OR_RETURN(const size_t index, entry["type"].Choice(names));
  keys = shared;
  keys.insert(keys.end(), types[index].keys.begin(), types[index].keys.end());
  RETURN_IF_ERROR(entry.CheckKeys(keys));
  return types[index];
}

// Adds a copy of `hook` for each receiver.
absl::Status AddReceivers(Destination hook, const HookType& type,
                          const HookSettings& settings,
                          std::vector<Destination>& destinations) {
  ASSIGN_OR_RETURN(const Receivers receivers, type.make(settings));
  for (const auto& receiver : receivers) {
    const std::string instance = receiver->instance();
    hook.name = instance.empty() ? hook.hook
                                 : absl::StrCat(hook.hook, " at ", instance);
    if (std::ranges::count(destinations, hook.name, &Destination::name) > 0) {
      return settings.entry["url"].Mistake(Quoted(hook.name) +
                                           " is given twice");
    }
    hook.receiver = receiver;
    destinations.push_back(hook);
  }
  return absl::OkStatus();
}

absl::Status AddHook(HookSettings settings, const std::string& cell,
                     const std::vector<std::string>& kinds,
                     std::vector<Destination>& destinations) {
  const Setting& entry = settings.entry;
  ASSIGN_OR_RETURN(const HookType type, ParseType(entry));
  Destination hook{.cell = cell};
  ASSIGN_OR_RETURN(hook.hook, ParseName(entry["name"]));
  if (std::ranges::count(destinations, hook.hook, &Destination::hook) > 0) {
    return entry["name"].Mistake(absl::StrCat(
        "another hook is named ", Quoted(hook.hook),
        hook.hook == kFlagHook ? ", as that of --alertmanager is" : ""));
  }
  ASSIGN_OR_RETURN(hook.route, ParseRoute(entry["route"], kinds));
  if (const Setting given = entry["heartbeat"]) {
    ASSIGN_OR_RETURN(hook.heartbeat,
                     given.Duration(absl::Seconds(1), absl::Hours(24)));
  }
  if (const Setting given = entry["incidents"]) {
    ASSIGN_OR_RETURN(hook.route.incidents, given.Bool());
  }
  RETURN_IF_ERROR(ParseEndpoint(settings));
  return AddReceivers(std::move(hook), type, settings, destinations);
}

absl::Status AddFlagHook(const std::string& flag, const std::string& cell,
                         std::vector<Destination>& destinations) {
  HookSettings settings;
  absl::Status status = AddUrls(flag, ",", settings.urls);
  if (status.ok()) {
    status = AddReceivers({.hook = kFlagHook, .cell = cell}, AlertmanagerHook(),
                          settings, destinations);
  }
  if (status.ok()) return status;
  return absl::InvalidArgumentError(
      absl::StrCat("--alertmanager: ", status.message()));
}

}  // namespace

absl::StatusOr<std::string> ParseName(const Setting& setting) {
  ASSIGN_OR_RETURN(std::string name, setting.Text());
  if (!name.empty() && name == CleanName(name)) return name;
  return setting.Mistake(setting.key() + " must be a short line of text");
}

absl::Status ParseEndpoint(HookSettings& settings) {
  if (const Setting given = settings.entry["timeout"]) {
    ASSIGN_OR_RETURN(settings.timeout,
                     given.Duration(absl::Milliseconds(100), absl::Minutes(5)));
  }
  ASSIGN_OR_RETURN(settings.urls, ParseUrls(settings));
  ASSIGN_OR_RETURN(settings.credentials.ca_file, ParseCaFile(settings));
  ASSIGN_OR_RETURN(settings.credentials.token_file, ParseTokenFile(settings));
  return absl::OkStatus();
}

bool Route::Takes(const v1::Incident& incident) const {
  const auto wanted = [&](const std::string& kind) {
    return (kinds.empty() || std::ranges::count(kinds, kind) > 0) &&
           std::ranges::count(except_kinds, kind) == 0;
  };
  // A cause that shows late joins an incident of another kind.
  const auto is_wanted_source = [&](const v1::Finding& finding) {
    return finding.role() == v1::FINDING_ROLE_SOURCE && wanted(finding.kind());
  };
  return incidents && incident.severity() >= min_severity &&
         (wanted(incident.kind()) ||
          std::ranges::any_of(incident.findings(), is_wanted_source)) &&
         Matches(incident, filter);
}

std::string Describe(const Destination& destination) {
  const Route& route = destination.route;
  std::string line = absl::StrCat(
      "hook ", destination.name, ": cell ", destination.cell, "; ",
      route.incidents
          ? absl::StrCat(SeverityName(route.min_severity), " and above")
          : "no incidents");
  const auto add = [&](absl::string_view what, const auto& names) {
    if (names.empty()) return;
    absl::StrAppend(&line, "; ", what, " ", absl::StrJoin(names, ", "));
  };
  add("kinds", route.kinds);
  add("except", route.except_kinds);
  add("tenants", route.filter.tenants());
  if (destination.heartbeat) {
    absl::StrAppend(&line, "; a heartbeat every ",
                    absl::FormatDuration(*destination.heartbeat));
  }
  return line;
}

absl::StatusOr<std::vector<Destination>> ParseHooks(
    const Setting& file, const std::string& folder,
    const std::vector<std::string>& kinds, const std::string& alertmanagers) {
  std::string cell = "default";
  if (const Setting given = file["cell"]) {
    ASSIGN_OR_RETURN(cell, ParseName(given));
  }
  std::vector<Destination> destinations;
  if (!alertmanagers.empty()) {
    RETURN_IF_ERROR(AddFlagHook(alertmanagers, cell, destinations));
  }
  ASSIGN_OR_RETURN(const std::vector<Setting> entries,
                   file["hooks"].List("hook"));
  for (const Setting& entry : entries) {
    RETURN_IF_ERROR(
        AddHook({.entry = entry, .folder = folder}, cell, kinds, destinations));
  }
  return destinations;
}

}  // namespace rdmascope
