// The input is what an HTTP client sends, whole or in two pieces.

#include "aggregator/http/json.h"
#include "common/http/request_parser.h"
#include "rdmascope/v1/query.pb.h"
#include "tests/fuzz/target.h"

namespace rdmascope::fuzz {
namespace {

std::optional<ClientRequest> Parse(absl::string_view input, size_t cut) {
  RequestParser parser(/*max_body_bytes=*/1024);
  std::string bytes;
  for (const absl::string_view piece :
       {input.substr(0, cut), input.substr(cut)}) {
    bytes.append(piece.data(), piece.size());
    auto request = parser.Parse(bytes);
    if (!request.ok()) break;
    if (request->has_value()) return *std::move(request);
  }
  return std::nullopt;
}

}  // namespace

std::vector<std::string> Seeds() {
  return {
      "GET "
      "/v1/"
      "QueryRange?signal=tx_bytes&window=900s&filter.hosts=a%20b&filter.ports="
      "1&filter.labels.rack=r1&page_size=5 HTTP/1.1\r\nHost: localhost\r\n\r\n",
      "POST /v1/QueryRange HTTP/1.1\r\nHost: localhost\r\nContent-Length: "
      "26\r\n\r\n{\"filter\":{\"hosts\":[\"a\"]}}",
      "POST / HTTP/1.1\r\nTransfer-Encoding: "
      "chunked\r\n\r\n2\r\n{}\r\n0\r\n\r\n"};
}

bool Try(absl::string_view input) {
  const auto whole = Parse(input, input.size());
  const auto in_pieces = Parse(input, input.size() / 2);
  if (!whole) return false;
  Require(!in_pieces || (in_pieces->path == whole->path &&
                         in_pieces->body == whole->body),
          "a request is the same however it is cut");
  v1::QueryRangeRequest request;
  absl::Status status = ParseQueryString(whole->query, request);
  if (status.ok()) status = ParseJsonBody(whole->body, request);
  Require(status.ok() || absl::IsInvalidArgument(status),
          "a mistake is the caller's");
  return status.ok();
}

}  // namespace rdmascope::fuzz
