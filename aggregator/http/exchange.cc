#include "aggregator/http/exchange.h"

#include <boost/beast/http/status.hpp>

#include "absl/strings/str_cat.h"
#include "aggregator/http/json.h"

namespace rdmascope {
namespace {

// Answers hold names that any process chose. No browser may take them for a
// page, frame them or keep them.
constexpr char kUsualHeaders[] =
    "Cache-Control: no-store\r\n"
    "Content-Security-Policy: default-src 'self'; frame-ancestors 'none'\r\n"
    "Cross-Origin-Resource-Policy: same-origin\r\n"
    "X-Content-Type-Options: nosniff\r\n";

// As google.rpc.Code has them.
int HttpStatusOf(absl::StatusCode code) {
  switch (code) {
    case absl::StatusCode::kInvalidArgument:
    case absl::StatusCode::kFailedPrecondition:
    case absl::StatusCode::kOutOfRange:
      return 400;
    case absl::StatusCode::kUnauthenticated:
      return 401;
    case absl::StatusCode::kPermissionDenied:
      return 403;
    case absl::StatusCode::kNotFound:
      return 404;
    case absl::StatusCode::kAlreadyExists:
    case absl::StatusCode::kAborted:
      return 409;
    case absl::StatusCode::kResourceExhausted:
      return 429;
    case absl::StatusCode::kCancelled:
      return 499;
    case absl::StatusCode::kUnimplemented:
      return 501;
    case absl::StatusCode::kUnavailable:
      return 503;
    case absl::StatusCode::kDeadlineExceeded:
      return 504;
    default:
      return 500;
  }
}

}  // namespace

void Exchange::AddHeader(absl::string_view name, absl::string_view value) {
  absl::StrAppend(&headers_, name, ": ", value, "\r\n");
}

std::string Exchange::Head(int status, absl::string_view content_type) const {
  namespace http = boost::beast::http;
  return absl::StrCat(
      "HTTP/1.1 ", status, " ",
      std::string(http::obsolete_reason(http::int_to_status(status))),
      "\r\nContent-Type: ", content_type, "\r\n", kUsualHeaders,
      reusable() ? "" : "Connection: close\r\n", headers_, "\r\n");
}

void Exchange::Respond(int status, absl::string_view content_type,
                       absl::string_view body) {
  AddHeader("Content-Length", absl::StrCat(body.size()));
  if (request_.method == "HEAD") body = "";
  request_.keep_alive &= send_(absl::StrCat(Head(status, content_type), body));
}

void Exchange::Reply(absl::string_view content_type, absl::string_view body) {
  Respond(200, content_type, body);
}

bool Exchange::WriteLine(absl::string_view json) {
  request_.keep_alive = false;
  return send_(absl::StrCat(
      std::exchange(streaming_, true) ? "" : Head(200, "application/x-ndjson"),
      json, "\n"));
}

void Exchange::Fail(const absl::Status& status, int http_status) {
  if (streaming_) {
    WriteLine(ErrorJson(status));
    return;
  }
  if (absl::IsUnauthenticated(status)) AddHeader("WWW-Authenticate", "Bearer");
  Respond(http_status != 0 ? http_status : HttpStatusOf(status.code()),
          kJsonType, ErrorJson(status) + "\n");
}

}  // namespace rdmascope
