#include "aggregator/diagnosis/detectors/knobs.h"

#include <algorithm>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "common/status_macros.h"

namespace rdmascope {

template <typename T>
T Knobs::Or(const Setting& setting, const absl::StatusOr<T>& value, T usual) {
  if (setting) status_.Update(value.status());
  return setting && value.ok() ? *value : usual;
}

Setting Knobs::Raw(absl::string_view key) {
  keys_.push_back(key);
  return section_[key];
}

double Knobs::Number(absl::string_view key, double usual, double most,
                     double least) {
  const Setting setting = Raw(key);
  const double number = Or(setting, setting.Number(least, most), usual);
  settings_.push_back(absl::StrCat(key, ": ", number));
  return number;
}

double Knobs::Ratio(double usual) { return Number("ratio", usual, 1e6, 2); }

size_t Knobs::Count(absl::string_view key, size_t usual) {
  const Setting setting = Raw(key);
  const int64_t count =
      Or(setting, setting.Integer(1, 1'000'000), static_cast<int64_t>(usual));
  settings_.push_back(absl::StrCat(key, ": ", count));
  return count;
}

bool Knobs::Switch(absl::string_view key, bool usual) {
  const Setting setting = Raw(key);
  const bool on = Or(setting, setting.Bool(), usual);
  settings_.push_back(absl::StrCat(key, ": ", on ? "true" : "false"));
  return on;
}

int64_t Knobs::Ms(absl::string_view key, absl::Duration usual,
                  absl::Duration least, absl::Duration most) {
  const Setting setting = Raw(key);
  const absl::Duration length =
      Or(setting, setting.Duration(least, most), usual);
  settings_.push_back(absl::StrCat(key, ": ", absl::FormatDuration(length)));
  const int64_t length_ms = absl::ToInt64Milliseconds(length);
  if (absl::EndsWith(key, "hold") || key == "clear") {
    patience_ms_ = std::max(patience_ms_, length_ms);
  }
  return length_ms;
}

Patience Knobs::Wait(absl::Duration hold, absl::Duration clear) {
  return {Ms("hold", hold), Ms("clear", clear)};
}

Slot Knobs::Signal(absl::string_view name) {
  return signals_.Signal(*FindSignal(name));
}

Slot Knobs::Counter(absl::string_view scope, absl::string_view name) {
  return signals_.Counter(scope, name);
}

absl::Status Knobs::Finish() const {
  RETURN_IF_ERROR(section_.CheckKeys(keys_));
  return status_;
}

}  // namespace rdmascope
