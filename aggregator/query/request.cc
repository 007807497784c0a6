#include "aggregator/query/request.h"

#include <bit>
#include <functional>

#include "absl/strings/escaping.h"
#include "aggregator/store/coding.h"
#include "aggregator/store/interner.h"
#include "common/proto_time.h"

namespace rdmascope {
namespace {

constexpr int32_t kMaxCount = 1000;
constexpr absl::Duration kLongest = absl::Hours(24 * 365 * 100);

absl::StatusOr<UnixMs> ParseTime(absl::string_view field,
                                 const google::protobuf::Timestamp& proto) {
  const absl::Time time = FromProto(proto);
  if (time < absl::UnixEpoch() || time > absl::UnixEpoch() + 10 * kLongest) {
    return BadField(field, "must be a time since 1970, such as ",
                    "\"2026-03-01T12:00:00Z\"");
  }
  return absl::ToUnixMillis(time);
}

}  // namespace

google::protobuf::Timestamp ToTimestamp(UnixMs time) {
  return ToProto(absl::FromUnixMillis(time));
}

absl::StatusOr<int64_t> ParseDurationMs(
    absl::string_view field, const google::protobuf::Duration& duration) {
  const absl::Duration length = FromProto(duration);
  if (length < absl::Milliseconds(1) || length > kLongest) {
    return BadField(field, "is ", absl::FormatDuration(length),
                    "; it must be from 1 ms to 100 years, such as \"900s\"");
  }
  return absl::ToInt64Milliseconds(length);
}

absl::StatusOr<Window> ParseWindow(const google::protobuf::Timestamp* start,
                                   const google::protobuf::Timestamp* end,
                                   const google::protobuf::Duration* length,
                                   absl::Duration default_length,
                                   absl::Time now) {
  if (start != nullptr && end != nullptr && length != nullptr) {
    return BadField("window",
                    "give at most two of start_time, end_time and window");
  }
  const UnixMs now_ms = absl::ToUnixMillis(now);
  int64_t length_ms = absl::ToInt64Milliseconds(default_length);
  if (length != nullptr) {
    ASSIGN_OR_RETURN(length_ms, ParseDurationMs("window", *length));
  }
  Window window{.end = now_ms};
  if (end != nullptr) {
    ASSIGN_OR_RETURN(window.end, ParseTime("end_time", *end));
  }
  window.start = std::max<UnixMs>(0, window.end - length_ms);
  if (start != nullptr) {
    ASSIGN_OR_RETURN(window.start, ParseTime("start_time", *start));
    if (length != nullptr) window.end = window.start + length_ms;
  }
  if (window.start >= now_ms) {
    return BadField(start != nullptr ? "start_time" : "end_time",
                    "the window must start in the past, and it is now ",
                    FormatUnixMs(now_ms));
  }
  if (window.start >= window.end) {
    return BadField("end_time", "must be after start_time");
  }
  window.end = std::min(window.end, now_ms);
  return window;
}

absl::StatusOr<size_t> ParseCount(absl::string_view field, int32_t count,
                                  size_t usual) {
  if (count < 0) {
    return BadField(field, "is ", count, "; it must be from 1 to ", kMaxCount,
                    ", or 0 for ", usual);
  }
  return count == 0 ? usual : std::min(count, kMaxCount);
}

absl::Status Page::Resume(const google::protobuf::Message& request,
                          const std::string& token) {
  fingerprint_ = static_cast<uint32_t>(std::hash<std::string>()(
      request.GetTypeName() + CanonicalBytes(request)));
  if (token.empty()) return absl::OkStatus();

  std::string bytes;
  const bool decoded = absl::WebSafeBase64Unescape(token, &bytes);
  absl::string_view rest = bytes;
  uint64_t fingerprint = 0;
  uint64_t start = 0;
  uint64_t end = 0;
  if (!decoded || !GetVarint(rest, fingerprint) || !GetVarint(rest, start) ||
      !GetVarint(rest, end) || fingerprint != fingerprint_ || start >= end ||
      end > static_cast<uint64_t>(window_.end)) {
    return BadField("page_token",
                    "must be the next_page_token of the same request, in which "
                    "only page_size may differ");
  }
  window_ = {static_cast<UnixMs>(start), static_cast<UnixMs>(end)};
  resumed_ = true;
  last_ = std::string(rest);
  return absl::OkStatus();
}

std::string Page::Token(const std::string& last) const {
  std::string bytes;
  PutVarint(fingerprint_, bytes);
  PutVarint(window_.start, bytes);
  PutVarint(window_.end, bytes);
  return absl::WebSafeBase64Escape(bytes + last);
}

SortKey& SortKey::Text(absl::string_view text) {
  // Two zeros end a part, so a zero within one must sort after that.
  for (size_t zero = 0; (zero = text.find('\0')) != text.npos;) {
    key_.append(text.data(), zero + 1) += '\1';
    text.remove_prefix(zero + 1);
  }
  key_.append(text.data(), text.size());
  key_ += '\0';
  key_ += '\0';
  return *this;
}

std::string SortKey::TakeText(absl::string_view& key) {
  std::string text;
  for (bool more = true; more;) {
    const size_t zero = key.find('\0');
    more = key[zero + 1] != '\0';
    text.append(key.data(), zero + more);
    key.remove_prefix(zero + 2);
  }
  return text;
}

SortKey& SortKey::Ascending(uint64_t number) {
  for (int shift = 56; shift >= 0; shift -= 8) {
    key_ += static_cast<char>(number >> shift);
  }
  return *this;
}

SortKey& SortKey::DescendingReal(double number) {
  return Descending(std::bit_cast<uint64_t>(number));
}

}  // namespace rdmascope
