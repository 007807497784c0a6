// Reading what hooks send, as a receiver would.

#ifndef RDMASCOPE_TESTS_SUPPORT_WEBHOOKS_H_
#define RDMASCOPE_TESTS_SUPPORT_WEBHOOKS_H_

#include <map>
#include <stdexcept>
#include <string>

#include "google/protobuf/struct.pb.h"
#include "google/protobuf/util/json_util.h"
#include "tests/support/http.h"
#include "tests/support/subprocess.h"

namespace rdmascope {

template <typename Message>
Message ParseJson(const std::string& json) {
  Message message;
  if (!google::protobuf::util::JsonStringToMessage(json, &message).ok()) {
    throw std::invalid_argument("bad JSON: " + json);
  }
  return message;
}

// The strings of the object under `key`.
inline std::map<std::string, std::string> TextsOf(
    const google::protobuf::Struct& object, const std::string& key) {
  std::map<std::string, std::string> texts;
  for (const auto& field : object.fields().at(key).struct_value().fields()) {
    texts[field.first] = field.second.string_value();
  }
  return texts;
}

// By the openssl command, as docs/alerts.md has it.
inline bool IsSignedWith(const std::string& secret, const Post& post) {
  const TempDir dir;
  Subprocess openssl(
      {"openssl", "dgst", "-sha256", "-r", "-hmac", secret,
       dir.Write("signed",
                 post.headers.at("X-Rdmascope-Timestamp") + "." + post.body)});
  return openssl.Wait() == 0 && post.headers.at("X-Rdmascope-Signature") ==
                                    "sha256=" + openssl.out().substr(0, 64);
}

}  // namespace rdmascope

#endif  // RDMASCOPE_TESTS_SUPPORT_WEBHOOKS_H_
