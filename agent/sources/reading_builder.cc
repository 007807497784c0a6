#include "agent/sources/reading_builder.h"

#include <utility>

#include "absl/algorithm/container.h"
#include "common/text.h"

namespace rdmascope {

void ReadingBuilder::Add(absl::string_view name, uint64_t value) {
  const size_t index = values_.size();
  if (index == raw_names_.size() || raw_names_[index] != name) {
    raw_names_.resize(index);
    raw_names_.emplace_back(name);
    names_ = nullptr;
  }
  values_.push_back(value);
}

void ReadingBuilder::Finish(absl::Duration monotonic_time,
                            DeviceReport& report) {
  if (values_.empty()) return;
  if (names_ == nullptr || raw_names_.size() != values_.size()) {
    raw_names_.resize(values_.size());
    CleanNames();
  }
  Reading reading{port_, scope_, names_, {}, monotonic_time};
  reading.values.reserve(kept_.size());
  for (const size_t index : kept_) reading.values.push_back(values_[index]);
  values_.clear();
  if (!kept_.empty()) report.Add(std::move(reading));
}

void ReadingBuilder::CleanNames() {
  std::vector<std::string> names;
  kept_.clear();
  for (size_t i = 0; i < raw_names_.size(); ++i) {
    std::string name = CleanName(raw_names_[i]);
    if (name.empty() || absl::c_linear_search(names, name)) continue;
    names.push_back(std::move(name));
    kept_.push_back(i);
  }
  names_ = std::make_shared<const std::vector<std::string>>(std::move(names));
}

}  // namespace rdmascope
