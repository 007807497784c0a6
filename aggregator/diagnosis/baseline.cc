#include "aggregator/diagnosis/baseline.h"

#include <algorithm>
#include <cmath>
#include <utility>

namespace rdmascope {
namespace {

constexpr int64_t kPeriodMs = 5 * 60'000;
constexpr double kHalfLifeMs = 6 * 3'600'000;
constexpr double kLeap = 5;
constexpr double kLearningAllowance = 15;

}  // namespace

bool LoadWatch::Leaps(UnixMs time, double traffic) {
  if (std::isnan(traffic)) return false;
  if (time / kPeriodMs != period_) {
    period_ = time / kPeriodMs;
    earlier_peak_ = peak_;
    peak_ = kNoValue;
  }
  const bool leaps = traffic > kLeap * std::fmax(peak_, earlier_peak_);
  peak_ = std::fmax(peak_, traffic);
  return leaps;
}

void Baseline::Relearn(UnixMs time) {
  *this = Baseline();
  learning_until_ = time + kPeriodMs;
}

double Baseline::Threshold(const Bar& bar, UnixMs time, double peers) const {
  // A comparison with NaN is false, which leaves out what is unknown.
  double threshold = bar.floor;
  if (bar.ratio * peers > threshold) threshold = bar.ratio * peers;
  if (time <= learning_until_) return kLearningAllowance * threshold;
  return bar.ratio * usual_ > threshold ? bar.ratio * usual_ : threshold;
}

void Baseline::Learn(TimeRange span, double value, bool faulty) {
  if (std::isnan(value)) return;
  // A lesson that a reboot or an outage cut short has shown only a job's ramp.
  const UnixMs before = std::exchange(last_, span.last);
  if (before != 0 && before < learning_until_ &&
      span.first - before > kPeriodMs / 5) {
    learning_until_ = span.last + kPeriodMs;
  }
  if (faulty) {
    // The readings before it was firm were of the fault too.
    if (span.last <= learning_until_) usual_ = kNoValue;
    pending_ = recent_[0] = recent_[1] = kNoValue;
    sum_ = sustained_ = count_ = 0;
    return;
  }
  if (count_++ == 0) period_start_ = span.first;
  sum_ += value;
  if (!std::isnan(recent_[1])) {
    sustained_ =
        std::max(sustained_, std::min({value, recent_[0], recent_[1]}));
  }
  recent_[1] = recent_[0];
  recent_[0] = value;
  // Either a level that is kept up or a high mean would open an episode.
  const double mean = sum_ / count_;
  if (span.last <= learning_until_) {
    // So short a time may show only one of a bursty job's peaks.
    usual_ = std::fmax(usual_, std::max({sustained_, mean, value / 2}));
  }

  const int64_t length_ms = span.last - period_start_;
  if (length_ms < kPeriodMs) return;
  usual_ = std::fmax(
      usual_ * std::exp2(-static_cast<double>(length_ms) / kHalfLifeMs),
      pending_);
  // One burst lifts only one period's mean.
  pending_ = std::max(sustained_, std::fmin(mean, earlier_mean_));
  earlier_mean_ = mean;
  sum_ = sustained_ = count_ = 0;
}

double Baseline::typical() const {
  return std::isnan(usual_) ? recent_[0] : usual_;
}

}  // namespace rdmascope
