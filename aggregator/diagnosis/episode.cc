#include "aggregator/diagnosis/episode.h"

#include <cmath>

namespace rdmascope {

std::optional<Episode> EpisodeTracker::Track(TimeRange span, double value,
                                             double threshold) {
  if (!current_) {
    current_ = std::make_unique<Tally>(
        Episode{.onset = span.first, .began_earlier = !quiet_before_});
  }
  quiet_before_ = !std::isnan(value);
  if (!std::isnan(value)) Extend(span, value, threshold);

  const Episode episode = current_->episode;
  const int64_t since_ms = span.last - episode.last;
  int64_t& lull_ms = current_->lull_ms;
  lull_ms = since_ms == 0 ? 0 : lull_ms + span.last - span.first;
  const bool over = episode.firm
                        ? since_ms > 0 && lull_ms >= patience_.clear_ms
                        : current_->surplus_ms < 0 ||
                              (since_ms > 0 && since_ms >= patience_.hold_ms);
  if (!over) return std::nullopt;
  current_.reset();
  stirred_before_ = false;
  return episode.firm ? std::optional(episode) : std::nullopt;
}

void EpisodeTracker::Extend(TimeRange span, double value, double threshold) {
  Tally& tally = *current_;
  Episode& episode = tally.episode;
  const int64_t length_ms = span.last - span.first;
  tally.known_ms += length_ms;
  tally.value_ms += value * static_cast<double>(length_ms);
  tally.surplus_ms += (value / threshold - 1) * static_cast<double>(length_ms);
  episode.calm = value < threshold / 2;
  if (episode.calm) {
    tally.streak_high_ms = 0;
    tally.streak_value_ms = 0;
    return;
  }
  tally.streak_value_ms += value * static_cast<double>(length_ms);

  episode.last = span.last;
  episode.mean = tally.value_ms / static_cast<double>(tally.known_ms);
  if (value * episode.peak_threshold >= episode.peak * threshold &&
      value != episode.peak) {
    episode.peak = value;
    episode.peak_threshold = threshold;
    episode.peak_time = span.last;
  }
  if (value < threshold) return;
  tally.high_ms += length_ms;
  tally.streak_high_ms += length_ms;
  episode.firm = episode.firm || HasHeld(length_ms);
}

bool EpisodeTracker::HasHeld(int64_t reading_ms) const {
  const Tally& tally = *current_;
  const int64_t hold_ms = patience_.hold_ms;
  // Within 1%, so that three ticks of 10 s make 30 s despite jitter.
  const auto reaches = [](int64_t length_ms, int64_t needed_ms) {
    return length_ms * 100 >= needed_ms * 99;
  };
  // A short, strong burst lifts every reading that it touches over the
  // threshold. Its sum tells how long it really was. Less will do if it showed
  // in the reading before the onset too, or is still growing.
  const bool growing = tally.episode.peak_time == tally.episode.last;
  const double fullness = stirred_before_ || growing ? 0.8 : 0.9;
  const bool full = tally.streak_value_ms >= fullness * tally.episode.peak *
                                                 static_cast<double>(hold_ms);
  return reaches(tally.streak_high_ms, full ? hold_ms : hold_ms + reading_ms) ||
         reaches(tally.high_ms, 2 * hold_ms + reading_ms);
}

}  // namespace rdmascope
