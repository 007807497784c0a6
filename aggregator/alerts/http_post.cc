#include "aggregator/alerts/http_post.h"

#include <curl/curl.h>

#include <algorithm>
#include <memory>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "common/program.h"
#include "common/status_macros.h"
#include "common/text.h"
#include "common/tls/loopback.h"

namespace rdmascope {
namespace {

constexpr size_t kMaxBodyBytes = 1024;

template <auto kFree>
struct Free {
  void operator()(auto* handle) const { kFree(handle); }
};

std::string PartOf(CURLU* url, CURLUPart part) {
  char* text = nullptr;
  curl_url_get(url, part, &text, CURLU_DEFAULT_PORT);
  const std::unique_ptr<char, Free<curl_free>> owned(text);
  return text == nullptr ? "" : text;
}

size_t KeepStart(const char* data, size_t /*always_1*/, size_t size,
                 std::string* body) {
  body->append(data, std::min(size, kMaxBodyBytes - body->size()));
  return size;
}

int AbortIfCancelled(const std::function<bool()>* cancelled, curl_off_t,
                     curl_off_t, curl_off_t, curl_off_t) {
  return *cancelled && (*cancelled)() ? 1 : 0;
}

// Empty if there is to be none.
absl::StatusOr<std::string> TokenOf(const HttpCredentials& credentials) {
  if (credentials.token_file.empty()) return "";
  absl::StatusOr<std::string> token = ReadTokenFile(credentials.token_file);
  if (token.ok()) return token;
  return absl::UnavailableError(
      absl::StrCat("token_file: ", token.status().message()));
}

void ReadHead(CURL* curl, HttpReply& reply) {
  long code = 0;
  curl_easy_getinfo(curl, CURLINFO_RESPONSE_CODE, &code);
  reply.code = static_cast<int>(code);
  curl_off_t seconds = 0;
  curl_easy_getinfo(curl, CURLINFO_RETRY_AFTER, &seconds);
  reply.retry_after = absl::Seconds(seconds);
  curl_header* date = nullptr;
  if (curl_easy_header(curl, "Date", 0, CURLH_HEADER, -1, &date) != CURLHE_OK) {
    return;
  }
  if (const time_t time = curl_getdate(date->value, nullptr); time > 0) {
    reply.date = absl::FromTimeT(time);
  }
}

}  // namespace

absl::StatusOr<Url> Url::Parse(const std::string& text) {
  const std::unique_ptr<CURLU, Free<curl_url_cleanup>> url(curl_url());
  const CURLUcode code =
      curl_url_set(url.get(), CURLUPART_URL, text.c_str(), 0);
  const std::string scheme = PartOf(url.get(), CURLUPART_SCHEME);
  if (code != CURLUE_OK || (scheme != "http" && scheme != "https")) {
    return absl::InvalidArgumentError(absl::StrCat(
        "not a URL that starts with http:// or https://",
        code == CURLUE_OK ? ""
                          : absl::StrCat(" (", curl_url_strerror(code), ")")));
  }
  curl_url_set(url.get(), CURLUPART_FRAGMENT, nullptr, 0);
  return Url{
      .whole = PartOf(url.get(), CURLUPART_URL),
      .origin = absl::StrCat(scheme, "://", PartOf(url.get(), CURLUPART_HOST),
                             ":", PartOf(url.get(), CURLUPART_PORT)),
      .path = PartOf(url.get(), CURLUPART_PATH),
      .has_query = !PartOf(url.get(), CURLUPART_QUERY).empty(),
      .has_user = !PartOf(url.get(), CURLUPART_USER).empty()};
}

bool Url::IsOnLoopback() const {
  return IsLoopback(origin.substr(origin.rfind('/') + 1));
}

HttpClient::HttpClient() : handle_(nullptr, curl_easy_cleanup) {
  static const CURLcode started = curl_global_init(CURL_GLOBAL_DEFAULT);
  if (started == CURLE_OK) handle_.reset(curl_easy_init());
}

absl::StatusOr<HttpReply> HttpClient::Post(
    const HttpRequest& request, const std::function<bool()>& cancelled) {
  // Else a large body waits for a "100 Continue" that may never come.
  const std::unique_ptr<curl_slist, Free<curl_slist_free_all>> headers(
      curl_slist_append(nullptr, "Expect:"));
  if (handle_ == nullptr || headers == nullptr) {
    return absl::InternalError("libcurl did not start");
  }
  for (const std::string& header : request.headers) {
    curl_slist_append(headers.get(), header.c_str());
  }
  const HttpCredentials& credentials = request.credentials;
  ASSIGN_OR_RETURN(const std::string token, TokenOf(credentials));
  if (!token.empty()) {
    curl_slist_append(headers.get(),
                      ("Authorization: Bearer " + token).c_str());
  }
  ASSIGN_OR_RETURN(const Url url, Url::Parse(request.url));

  HttpReply reply;
  char error[CURL_ERROR_SIZE] = "";
  CURL* const curl = handle_.get();
  // The options point into this call.
  const absl::Cleanup reset = [curl] { curl_easy_reset(curl); };
  curl_easy_setopt(curl, CURLOPT_URL, request.url.c_str());
  // A proxy would take it off this machine, with its credentials.
  if (url.IsOnLoopback()) curl_easy_setopt(curl, CURLOPT_PROXY, "");
  if (!credentials.ca_file.empty()) {
    curl_easy_setopt(curl, CURLOPT_CAINFO, credentials.ca_file.c_str());
    curl_easy_setopt(curl, CURLOPT_CAPATH, nullptr);
  }
  if (!credentials.cert_file.empty()) {
    curl_easy_setopt(curl, CURLOPT_SSLCERT, credentials.cert_file.c_str());
    curl_easy_setopt(curl, CURLOPT_SSLKEY, credentials.key_file.c_str());
  }
  curl_easy_setopt(curl, CURLOPT_HTTPHEADER, headers.get());
  curl_easy_setopt(curl, CURLOPT_USERAGENT,
                   absl::StrCat("rdmascope/", Version()).c_str());
  curl_easy_setopt(curl, CURLOPT_POSTFIELDS, request.body.data());
  curl_easy_setopt(curl, CURLOPT_POSTFIELDSIZE_LARGE,
                   static_cast<curl_off_t>(request.body.size()));
  curl_easy_setopt(curl, CURLOPT_TIMEOUT_MS,
                   absl::ToInt64Milliseconds(request.timeout));
  curl_easy_setopt(curl, CURLOPT_NOSIGNAL, 1L);
#if CURL_AT_LEAST_VERSION(7, 87, 0)
  // Else giving up waits for a name lookup that hangs.
  curl_easy_setopt(curl, CURLOPT_QUICK_EXIT, 1L);
#endif
  curl_easy_setopt(curl, CURLOPT_ERRORBUFFER, error);
  curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, KeepStart);
  curl_easy_setopt(curl, CURLOPT_WRITEDATA, &reply.body);
  curl_easy_setopt(curl, CURLOPT_NOPROGRESS, 0L);
  curl_easy_setopt(curl, CURLOPT_XFERINFOFUNCTION, AbortIfCancelled);
  curl_easy_setopt(curl, CURLOPT_XFERINFODATA, &cancelled);
  if (const CURLcode code = curl_easy_perform(curl); code != CURLE_OK) {
    // Once any of the request has gone out, its fate is unknown.
    long sent = 0;
    curl_easy_getinfo(curl, CURLINFO_REQUEST_SIZE, &sent);
    return absl::Status(
        sent > 0 ? absl::StatusCode::kUnknown : absl::StatusCode::kUnavailable,
        CleanName(error[0] != '\0' ? error : curl_easy_strerror(code)));
  }
  ReadHead(curl, reply);
  // The token's start will do, as the body may have been cut within it.
  if ((!token.empty() && absl::StrContains(reply.body, token.substr(0, 16))) ||
      (url.has_user && absl::StrContains(reply.body, "Basic "))) {
    reply.body.clear();
  }
  return reply;
}

}  // namespace rdmascope
