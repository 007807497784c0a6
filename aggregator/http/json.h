// Messages as the HTTP API spells them: Protobuf's JSON, with the fields' own
// names.

#ifndef RDMASCOPE_AGGREGATOR_HTTP_JSON_H_
#define RDMASCOPE_AGGREGATOR_HTTP_JSON_H_

#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"

namespace google::protobuf {
class Descriptor;
class Message;
}  // namespace google::protobuf

namespace rdmascope {

inline constexpr char kJsonType[] = "application/json";

// Of a type that is compiled in.
std::unique_ptr<google::protobuf::Message> NewMessage(
    const google::protobuf::Descriptor& type);

// On one line.
absl::StatusOr<std::string> ToJson(const google::protobuf::Message& message);

// {"error": {"code": "NOT_FOUND", "message": "..."}}
std::string ErrorJson(const absl::Status& status);

// For these two an empty text is an empty message, and an error is an
// InvalidArgument.
absl::Status ParseJsonBody(absl::string_view body,
                           google::protobuf::Message& message);
// Such as "window=900s&filter.hosts=a&filter.hosts=b&filter.labels.rack=r1".
absl::Status ParseQueryString(absl::string_view query,
                              google::protobuf::Message& message);

}  // namespace rdmascope

#endif  // RDMASCOPE_AGGREGATOR_HTTP_JSON_H_
