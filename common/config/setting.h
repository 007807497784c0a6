// YAML config files, read the way people save them, with mistakes that name the
// file and line.

#ifndef RDMASCOPE_COMMON_CONFIG_SETTING_H_
#define RDMASCOPE_COMMON_CONFIG_SETTING_H_

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "absl/time/time.h"

namespace rdmascope {

// A file, or one value in it. Cheap to copy. Every error is an InvalidArgument
// that starts with "FILE:LINE: ".
class Setting {
 public:
  // One that is not there.
  Setting();

  static absl::StatusOr<Setting> Load(const std::string& path);
  static absl::StatusOr<Setting> Parse(const std::string& text,
                                       absl::string_view file_name);

  // Whether the file has it, even if with no value.
  explicit operator bool() const;
  // Whether it is not there, or has no value.
  bool is_empty() const;
  bool is_map() const;
  const std::string& key() const;

  // Its value as YAML, without comments or its own layout.
  std::string Dump() const;

  absl::Status Mistake(absl::string_view what) const;

  // That it is empty, or a map with only these keys. Call it before [].
  absl::Status CheckKeys(const std::vector<absl::string_view>& keys) const;
  // Need not be there.
  Setting operator[](absl::string_view key) const;
  // Of a map whose keys are the user's to choose. None if it is empty.
  absl::StatusOr<std::vector<Setting>> Entries() const;
  // None if it is empty. `noun` says what an item is, such as "rule".
  absl::StatusOr<std::vector<Setting>> List(absl::string_view noun) const;
  // A list of single values, or one such value. None if it is empty.
  absl::StatusOr<std::vector<Setting>> OneOrMore() const;

  // Single values, quoted or not. Bounds are included.
  absl::StatusOr<std::string> Text() const;
  absl::StatusOr<bool> Bool() const;
  // "20000", "20_000", "2e4", "0.2" or "20%".
  absl::StatusOr<double> Number(double least, double most) const;
  absl::StatusOr<int64_t> Integer(int64_t least, int64_t most) const;
  // "300s", "5m", "1h30m", "2d" or "0".
  absl::StatusOr<absl::Duration> Duration(absl::Duration least,
                                          absl::Duration most) const;
  // Its index in `valid`.
  absl::StatusOr<size_t> Choice(
      const std::vector<absl::string_view>& valid) const;

  struct Node;

 private:
  explicit Setting(std::shared_ptr<const Node> node);

  std::shared_ptr<const Node> node_;  // Not null.
};

}  // namespace rdmascope

#endif  // RDMASCOPE_COMMON_CONFIG_SETTING_H_
