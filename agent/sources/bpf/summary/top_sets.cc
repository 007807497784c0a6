#include "agent/sources/bpf/summary/top_sets.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <optional>
#include <utility>

namespace rdmascope {
namespace {

constexpr absl::Duration kHalfLife = absl::Minutes(1);
// What is left of one event after five minutes.
constexpr double kLeastWeight = 1.0 / 32;
constexpr size_t kCandidatesPerDevice = 1024;

}  // namespace

TopSets::TopSets(std::string scope, std::vector<std::string> names,
                 absl::Duration start, size_t sets_per_device)
    : sets_per_device_(sets_per_device),
      last_report_(start),
      sets_(std::move(scope), std::move(names), start,
            std::numeric_limits<uint32_t>::max()) {}

void TopSets::Add(const Key& key, std::span<const uint64_t> increases,
                  uint64_t weight) {
  if (weight == 0 && !candidates_.contains(key)) return;
  Candidate& candidate = candidates_[key];
  candidate.weight += static_cast<double>(weight);
  candidate.increases.resize(increases.size());
  for (size_t i = 0; i < increases.size(); ++i) {
    candidate.increases[i] += increases[i];
  }
}

void TopSets::Finish(const Key& key) {
  if (candidates_.contains(key)) candidates_.at(key).finished = true;
}

void TopSets::Restart(absl::Duration start) {
  candidates_.clear();
  sets_.Restart(start);
  last_report_ = start;
}

void TopSets::Report(absl::Duration now, HostFindings& findings) {
  Choose();
  sets_.End([&](const Key& key) {
    return !candidates_.contains(key) || !candidates_.at(key).listed;
  });
  const double decay = std::exp2(
      -absl::FDivDuration(now - std::exchange(last_report_, now), kHalfLife));
  for (auto& [key, candidate] : candidates_) {
    if (candidate.listed) sets_.Add(key, candidate.increases);
    candidate.increases.clear();
    candidate.weight *= decay;
  }
  sets_.Report(now, findings);
  std::erase_if(candidates_, [](const auto& entry) {
    return entry.second.finished || entry.second.weight < kLeastWeight;
  });
}

void TopSets::Choose() {
  std::map<std::optional<uint32_t>, std::vector<Candidate*>> by_device;
  for (auto& [key, candidate] : candidates_) {
    by_device[key.device].push_back(&candidate);
  }
  for (auto& [device, ranking] : by_device) {
    std::ranges::stable_sort(ranking, std::greater(), [](Candidate* each) {
      return each->weight * (each->listed ? 2 : 1);
    });
    for (size_t rank = 0; rank < ranking.size(); ++rank) {
      ranking[rank]->listed = rank < sets_per_device_;
      if (rank >= kCandidatesPerDevice) ranking[rank]->finished = true;
    }
  }
}

}  // namespace rdmascope
