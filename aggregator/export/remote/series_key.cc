#include "aggregator/export/remote/series_key.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "common/protocol.h"
#include "common/text.h"

namespace rdmascope {
namespace {

void AppendPart(absl::string_view part, std::string& key) {
  key.append(part.data(), part.size());
  key += '\0';
}

template <typename Labels>
void AppendLabels(const Labels& labels, std::string& key) {
  for (const auto& [name, value] : labels) {
    if (value.empty()) continue;
    AppendPart(name, key);
    if (value.size() <= kMaxNameBytes &&
        std::ranges::all_of(value, absl::ascii_isprint)) {
      AppendPart(value, key);
    } else {
      AppendPart(CleanName(value), key);
    }
  }
}

absl::string_view TakePart(absl::string_view& key) {
  const absl::string_view part = key.substr(0, key.find('\0'));
  key.remove_prefix(std::min(key.size(), part.size() + 1));
  return part;
}

}  // namespace

bool KeyMaker::Wants(absl::string_view metric) {
  const auto [entry, is_new] = wanted_.try_emplace(metric);
  if (is_new) entry->second = target_.WantsMetric(entry->first);
  return entry->second;
}

void KeyMaker::SetShared(const MetricLabels& labels) {
  shared_.clear();
  AppendLabels(labels, shared_);
  AppendLabels(target_.labels, shared_);
}

std::string KeyMaker::Key(absl::string_view metric,
                          const MetricLabels& labels) const {
  constexpr size_t kUsualOwnBytes = 128;
  std::string key;
  key.reserve(kUsualOwnBytes + shared_.size());
  AppendPart(metric, key);
  AppendLabels(labels, key);
  key += shared_;
  return key;
}

absl::string_view SplitKey(absl::string_view key,
                           std::vector<WriteRequestBuilder::Label>& labels) {
  const absl::string_view metric = TakePart(key);
  labels.clear();
  while (!key.empty()) {
    const absl::string_view name = TakePart(key);
    labels.emplace_back(name, TakePart(key));
  }
  return metric;
}

}  // namespace rdmascope
