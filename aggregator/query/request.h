// The parts that requests share: the window, paging, and how a bad field is
// reported.

#ifndef RDMASCOPE_AGGREGATOR_QUERY_REQUEST_H_
#define RDMASCOPE_AGGREGATOR_QUERY_REQUEST_H_

#include <algorithm>
#include <cstdint>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"
#include "absl/time/time.h"
#include "aggregator/store/history.h"
#include "common/status_macros.h"
#include "rdmascope/v1/query.pb.h"

namespace rdmascope {

// The times after `start`, up to and including `end`.
struct Window {
  UnixMs start = 0;
  UnixMs end = 0;

  int64_t length_ms() const { return end - start; }
  bool Contains(UnixMs time) const { return start < time && time <= end; }
};

template <typename... Parts>
absl::Status BadField(absl::string_view field, const Parts&... problem) {
  return absl::InvalidArgumentError(absl::StrCat(field, ": ", problem...));
}

google::protobuf::Timestamp ToTimestamp(UnixMs time);

// A positive duration in milliseconds.
absl::StatusOr<int64_t> ParseDurationMs(
    absl::string_view field, const google::protobuf::Duration& duration);

// A null field is unset. An end in the future becomes `now`.
absl::StatusOr<Window> ParseWindow(const google::protobuf::Timestamp* start,
                                   const google::protobuf::Timestamp* end,
                                   const google::protobuf::Duration* length,
                                   absl::Duration default_length,
                                   absl::Time now);

template <typename Request>
absl::StatusOr<Window> ParseWindow(const Request& request,
                                   absl::Duration default_length,
                                   absl::Time now) {
  return ParseWindow(request.has_start_time() ? &request.start_time() : nullptr,
                     request.has_end_time() ? &request.end_time() : nullptr,
                     request.has_window() ? &request.window() : nullptr,
                     default_length, now);
}

// A detector's min_duration, in milliseconds.
template <typename Request>
absl::StatusOr<int64_t> ParseMinDurationMs(const Request& request,
                                           absl::Duration usual,
                                           Window window) {
  if (!request.has_min_duration()) {
    return std::min(absl::ToInt64Milliseconds(usual), window.length_ms() / 2);
  }
  ASSIGN_OR_RETURN(const int64_t duration_ms,
                   ParseDurationMs("min_duration", request.min_duration()));
  if (duration_ms <= window.length_ms()) return duration_ms;
  return BadField("min_duration", "must not be longer than the window");
}

// 0 gives `usual`, and too many are clamped.
absl::StatusOr<size_t> ParseCount(absl::string_view field, int32_t count,
                                  size_t usual);

// One page of a list. Its token holds the first page's window, and the sort key
// of the last item so far: items that come or go meanwhile shift no others.
class Page {
 public:
  template <typename Request>
  static absl::StatusOr<Page> Parse(Request request,
                                    absl::Duration default_window,
                                    absl::Time now) {
    Page page;
    ASSIGN_OR_RETURN(page.window_, ParseWindow(request, default_window, now));
    ASSIGN_OR_RETURN(page.size_,
                     ParseCount("page_size", request.page_size(), 100));
    const std::string token = request.page_token();
    request.clear_page_size();
    request.clear_page_token();
    RETURN_IF_ERROR(page.Resume(request, token));
    return page;
  }

  Window window() const { return window_; }
  size_t size() const { return size_; }
  void Limit(size_t size) { size_ = std::min(size_, size); }

  // Whether an earlier page had the item with this key.
  bool Passed(const std::string& key) const { return resumed_ && key <= last_; }

  // Moves this page of `items`, a map from sort key to message, to `out`.
  // Returns next_page_token.
  template <typename Map, typename Message>
  std::string Fill(Map& items,
                   google::protobuf::RepeatedPtrField<Message>& out) const {
    auto item = resumed_ ? items.upper_bound(last_) : items.begin();
    size_t bytes = 0;
    for (size_t taken = 0; item != items.end(); ++item, ++taken) {
      bytes += item->second.ByteSizeLong();
      if (taken == size_ || (taken > 0 && bytes > kMaxBytes)) {
        return Token(std::prev(item)->first);
      }
      *out.Add() = std::move(item->second);
    }
    return "";
  }

 private:
  // Keeps a response under the 4 MiB that gRPC clients take by default.
  static constexpr size_t kMaxBytes = size_t{3} << 20;

  absl::Status Resume(const google::protobuf::Message& request,
                      const std::string& token);
  std::string Token(const std::string& last) const;

  Window window_;
  size_t size_ = 0;
  uint64_t fingerprint_ = 0;
  bool resumed_ = false;
  std::string last_;
};

// Builds a string that sorts as its parts do, in turn.
class SortKey {
 public:
  SortKey& Text(absl::string_view text);
  SortKey& Ascending(uint64_t number);
  SortKey& Descending(uint64_t number) { return Ascending(~number); }
  // For a number that is not negative.
  SortKey& DescendingReal(double number);

  // Consumes a part that Text() added from the start of `key`.
  static std::string TakeText(absl::string_view& key);

  const std::string& bytes() const { return key_; }
  void Clear() { key_.clear(); }
  std::string Take() { return std::move(key_); }

 private:
  std::string key_;
};

}  // namespace rdmascope

#endif  // RDMASCOPE_AGGREGATOR_QUERY_REQUEST_H_
