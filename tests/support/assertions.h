// Assertions on statuses, and messages written in Protobuf's text format.

#ifndef RDMASCOPE_TESTS_SUPPORT_ASSERTIONS_H_
#define RDMASCOPE_TESTS_SUPPORT_ASSERTIONS_H_

#include <stdexcept>
#include <string>
#include <utility>

#include "absl/status/statusor.h"
#include "gmock/gmock.h"
#include "google/protobuf/text_format.h"

#define ASSERT_OK(status) ASSERT_EQ(status, absl::OkStatus())
#define EXPECT_OK(status) EXPECT_EQ(status, absl::OkStatus())

namespace rdmascope {

// The value. An error ends the test, as a failure that shows the status.
template <typename T>
T Must(absl::StatusOr<T> result) {
  if (!result.ok()) throw std::runtime_error(result.status().ToString());
  return *std::move(result);
}

// Matches a Status with this code whose message contains `text`.
MATCHER_P2(IsError, code, text, "") {
  return arg.code() == code &&
         std::string(arg.message()).find(text) != std::string::npos;
}

template <typename Message>
Message ParseProto(const std::string& text) {
  Message message;
  if (!google::protobuf::TextFormat::ParseFromString(text, &message)) {
    throw std::invalid_argument("bad text format: " + text);
  }
  return message;
}

}  // namespace rdmascope

#endif  // RDMASCOPE_TESTS_SUPPORT_ASSERTIONS_H_
