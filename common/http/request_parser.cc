#include "common/http/request_parser.h"

#include <boost/beast/http/parser.hpp>
#include <boost/beast/http/string_body.hpp>
#include <tuple>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"

namespace rdmascope {
namespace {

namespace http = boost::beast::http;

constexpr size_t kMaxHeadBytes = size_t{32} << 10;

absl::Status TooLarge(absl::string_view what, size_t limit) {
  return absl::OutOfRangeError(
      absl::StrCat(what, " past the limit of ", limit, " bytes"));
}

ClientRequest Convert(http::request<http::string_body> message) {
  ClientRequest request{
      .method = std::string(message.method_string()),
      .body = std::move(message.body()),
      .keep_alive = message.keep_alive() && message.version() == 11};
  const std::string target(message.target());
  const std::pair<std::string, std::string> parts =
      absl::StrSplit(target, absl::MaxSplits('?', 1));
  std::tie(request.path, request.query) = parts;
  for (const auto& field : message) {
    const auto [header, is_new] = request.headers.try_emplace(
        absl::AsciiStrToLower(std::string(field.name_string())));
    absl::StrAppend(&header->second, is_new ? "" : ",",
                    std::string(field.value()));
  }
  return request;
}

}  // namespace

struct RequestParser::State {
  http::request_parser<http::string_body> parser;
  size_t max_body_bytes = 0;
  size_t consumed = 0;
};

RequestParser::RequestParser(size_t max_body_bytes)
    : state_(std::make_unique<State>()) {
  state_->max_body_bytes = max_body_bytes;
  state_->parser.header_limit(kMaxHeadBytes);
  state_->parser.body_limit(max_body_bytes);
}

RequestParser::~RequestParser() = default;

absl::StatusOr<std::optional<ClientRequest>> RequestParser::Parse(
    std::string& bytes) {
  auto& parser = state_->parser;
  while (!bytes.empty() && !parser.is_done()) {
    boost::beast::error_code error;
    const bool in_head = !parser.is_header_done();
    const size_t used = parser.put(boost::asio::buffer(bytes), error);
    bytes.erase(0, used);
    state_->consumed += used;
    // Beast's own limit leaves out the request line, chunks' extensions and
    // trailers.
    const bool stalled = error == http::error::need_more;
    const size_t unparsed = stalled ? bytes.size() : 0;
    if (error == http::error::header_limit || unparsed > kMaxHeadBytes ||
        (in_head && state_->consumed + unparsed > kMaxHeadBytes)) {
      return TooLarge("the request line and headers are", kMaxHeadBytes);
    }
    if (error == http::error::body_limit) {
      return TooLarge("the body is", state_->max_body_bytes);
    }
    if (stalled) break;
    if (error) {
      return absl::InvalidArgumentError("this is not HTTP/1.1: " +
                                        error.message());
    }
  }
  if (!parser.is_done()) return std::nullopt;
  return Convert(parser.release());
}

bool RequestParser::started() const { return state_->parser.got_some(); }

bool RequestParser::awaits_continue() const {
  return state_->parser.is_header_done() &&
         boost::beast::iequals(state_->parser.get()[http::field::expect],
                               "100-continue");
}

}  // namespace rdmascope
