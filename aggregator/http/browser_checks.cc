#include "aggregator/http/browser_checks.h"

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "aggregator/http/json.h"
#include "common/http/listener.h"
#include "common/text.h"

namespace rdmascope {
namespace {

// Someone followed a link to a page, whose answer the other site cannot read.
bool IsLink(const ClientRequest& request) {
  return request.method == "GET" &&
         request.Header("sec-fetch-dest") == "document" &&
         !absl::StartsWith(request.path, "/api/");
}

}  // namespace

absl::Status CheckSite(const ClientRequest& request, bool tls,
                       const std::vector<std::string>& names) {
  const absl::string_view host = request.Header("host");
  if (!tls && !IsOwnHost(host, names)) {
    return absl::PermissionDeniedError(absl::StrCat(
        "Host: ", Quoted(host),
        " is not an IP address, localhost, or a name in --http_hosts"));
  }
  // A proxy may add TLS in front of a server that has none.
  const absl::string_view origin = request.Header("origin");
  if (request.headers.contains("origin") &&
      !absl::EqualsIgnoreCase(origin, absl::StrCat("https://", host)) &&
      (tls || !absl::EqualsIgnoreCase(origin, absl::StrCat("http://", host)))) {
    return absl::PermissionDeniedError(absl::StrCat(
        "Origin: pages of ", Quoted(origin), " may not call this server"));
  }
  // An image or a script is fetched with no Origin.
  const absl::string_view site = request.Header("sec-fetch-site");
  if (!site.empty() && site != "same-origin" && site != "none" &&
      !IsLink(request)) {
    return absl::PermissionDeniedError(
        "Sec-Fetch-Site: pages of other sites may not call this server");
  }
  return absl::OkStatus();
}

bool HasJsonType(const ClientRequest& request) {
  const absl::string_view type = request.Header("content-type");
  return absl::EqualsIgnoreCase(
      absl::StripAsciiWhitespace(type.substr(0, type.find(';'))), kJsonType);
}

}  // namespace rdmascope
