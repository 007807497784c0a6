#include "aggregator/alerts/receiver.h"

#include <filesystem>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "common/small_file.h"
#include "common/status_macros.h"

namespace rdmascope {
namespace {

Outcome::Result ResultOf(int code) {
  switch (code) {
    case 408:
    case 429:
    case 502:
    case 503:
    case 504:
      return Outcome::kUnavailable;
    // A wrong secret or path, which an operator can put right.
    case 401:
    case 403:
    case 404:
    case 405:
    case 407:
      return Outcome::kFailed;
    default:
      if (code / 100 == 2) return Outcome::kAccepted;
      return code / 100 == 4 ? Outcome::kRefused : Outcome::kFailed;
  }
}

}  // namespace

Outcome Outcome::Of(const absl::StatusOr<HttpReply>& reply) {
  if (!reply.ok()) return {kUnavailable, std::string(reply.status().message())};
  const Result result = ResultOf(reply->code);
  if (result == kAccepted) return {};
  return {result, absl::StrCat("HTTP ", reply->code,
                               reply->code / 100 == 3
                                   ? ", and redirects are not followed"
                                   : "")};
}

absl::StatusOr<std::string> HookSettings::Secret(const std::string& key) const {
  const Setting file = entry[key + "_file"];
  if (static_cast<bool>(file) == static_cast<bool>(entry[key])) {
    return entry.Mistake(
        absl::StrCat("this hook needs either ", key, " or ", key, "_file"));
  }
  const Setting given = file ? file : entry[key];
  ASSIGN_OR_RETURN(std::string value, given.Text());
  if (file) {
    const absl::StatusOr<std::string> content =
        ReadSmallFile(std::filesystem::path(folder) / value);
    if (!content.ok()) return file.Mistake(content.status().message());
    value = std::string(absl::StripAsciiWhitespace(
        absl::StripPrefix(*content, "\xEF\xBB\xBF")));
  }
  if (value.empty()) return given.Mistake(given.key() + " is empty");
  if (value.find('\0') != std::string::npos) {
    return given.Mistake(given.key() + " must be text in UTF-8");
  }
  return value;
}

}  // namespace rdmascope
