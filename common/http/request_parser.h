// From bytes to HTTP/1.1 requests.

#ifndef RDMASCOPE_COMMON_HTTP_REQUEST_PARSER_H_
#define RDMASCOPE_COMMON_HTTP_REQUEST_PARSER_H_

#include <cstddef>
#include <map>
#include <memory>
#include <optional>
#include <string>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"

namespace rdmascope {

struct ClientRequest {
  // Empty if there is none. `name` is in lower case.
  absl::string_view Header(const std::string& name) const {
    const auto header = headers.find(name);
    return header == headers.end() ? absl::string_view() : header->second;
  }

  std::string method;
  // The target before and after its "?", not decoded.
  std::string path;
  std::string query;
  // Repeated ones are joined with commas.
  std::map<std::string, std::string> headers;
  std::string body;
  bool keep_alive = false;
};

// Parses one request.
class RequestParser {
 public:
  explicit RequestParser(size_t max_body_bytes);
  ~RequestParser();

  // Consumes what it can from the front of `bytes`. Nothing while it needs
  // more. An error is an OutOfRange that names a limit, or an InvalidArgument.
  absl::StatusOr<std::optional<ClientRequest>> Parse(std::string& bytes);

  bool started() const;
  // Whether the client holds its body back until it hears "100 Continue".
  bool awaits_continue() const;

 private:
  struct State;
  const std::unique_ptr<State> state_;
};

}  // namespace rdmascope

#endif  // RDMASCOPE_COMMON_HTTP_REQUEST_PARSER_H_
