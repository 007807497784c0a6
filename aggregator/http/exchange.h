#ifndef RDMASCOPE_AGGREGATOR_HTTP_EXCHANGE_H_
#define RDMASCOPE_AGGREGATOR_HTTP_EXCHANGE_H_

#include <functional>
#include <string>
#include <utility>

#include "absl/status/status.h"
#include "absl/strings/string_view.h"
#include "aggregator/server/call.h"
#include "common/http/request_parser.h"

namespace rdmascope {

// One request, and its answer: a Reply(), a Fail(), or lines and then a Fail().
class Exchange {
 public:
  // Returns whether the client took the bytes.
  using Send = std::function<bool(absl::string_view bytes)>;

  Exchange(ClientRequest request, Call call, Send send)
      : request_(std::move(request)),
        call_(std::move(call)),
        send_(std::move(send)) {}

  const ClientRequest& request() const { return request_; }
  const Call& call() const { return call_; }

  // Before the answer begins.
  void AddHeader(absl::string_view name, absl::string_view value);

  void Reply(absl::string_view content_type, absl::string_view body);

  // The next of a stream of newline-delimited JSON, which ends with the
  // connection. Returns whether the client is still there.
  bool WriteLine(absl::string_view json);

  // As JSON, which is a stream's last line. `http_status` is by default the one
  // that stands for the code.
  void Fail(const absl::Status& status, int http_status = 0);

  // Whether the connection may carry another request.
  bool reusable() const { return request_.keep_alive; }

 private:
  std::string Head(int status, absl::string_view content_type) const;
  void Respond(int status, absl::string_view content_type,
               absl::string_view body);

  ClientRequest request_;
  const Call call_;
  const Send send_;
  std::string headers_;
  bool streaming_ = false;
};

}  // namespace rdmascope

#endif  // RDMASCOPE_AGGREGATOR_HTTP_EXCHANGE_H_
