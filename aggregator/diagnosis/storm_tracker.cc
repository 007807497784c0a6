#include "aggregator/diagnosis/storm_tracker.h"

namespace rdmascope {

void StormTracker::Observe(int64_t start_ms, int64_t end_ms,
                           std::optional<double> rate) {
  if (!episode_ && rate >= settings_.min_rate) {
    episode_ = {
        .storm = {.onset_ms = start_ms, .began_earlier = !quiet_before_}};
  }
  quiet_before_ = rate.has_value();
  if (!episode_) return;
  if (rate) Extend(start_ms, end_ms, *rate);

  Episode& episode = *episode_;
  const bool fizzled =
      !episode.open &&
      episode.rate_times_ms <
          settings_.min_rate * static_cast<double>(episode.known_ms);
  const int64_t lull_ms = end_ms - episode.storm.last_ms;
  if (!fizzled && (lull_ms == 0 || lull_ms < settings_.min_duration_ms)) return;
  if (episode.open) {
    episode.storm.end =
        episode.quiet_since_last ? Storm::kCalmed : Storm::kUnknown;
    ended_.push_back(episode.storm);
  }
  episode_.reset();
}

void StormTracker::Extend(int64_t start_ms, int64_t end_ms, double rate) {
  Episode& episode = *episode_;
  const int64_t length_ms = end_ms - start_ms;
  episode.known_ms += length_ms;
  episode.rate_times_ms += rate * static_cast<double>(length_ms);
  episode.quiet_since_last = rate < settings_.min_rate / 2;
  if (episode.quiet_since_last) return;

  Storm& storm = episode.storm;
  storm.last_ms = end_ms;
  storm.mean_rate =
      episode.rate_times_ms / static_cast<double>(episode.known_ms);
  if (rate > storm.peak_rate) {
    storm.peak_rate = rate;
    storm.peak_ms = end_ms;
  }
  if (rate >= settings_.min_rate) episode.high_ms += length_ms;
  // Within 1%, so that three ticks of 10 s make 30 s despite jitter.
  episode.open |= episode.high_ms * 100 >= settings_.min_duration_ms * 99;
}

std::vector<Storm> StormTracker::storms() const {
  std::vector<Storm> storms = ended_;
  if (episode_ && episode_->open) storms.push_back(episode_->storm);
  return storms;
}

}  // namespace rdmascope
