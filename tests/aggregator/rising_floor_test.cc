// Seeded shapes of an hour of counts, read every 30 seconds.

#include "aggregator/diagnosis/rising_floor.h"

#include <algorithm>
#include <cmath>
#include <functional>
#include <random>
#include <vector>

#include "gtest/gtest.h"

namespace rdmascope {
namespace {

constexpr int kRounds = 500;

// The count at a minute.
using Shape = std::function<double(double)>;

FloorVerdict Judge(const Shape& shape, double minutes = 60) {
  std::vector<Level> levels;
  for (int i = 0; i <= minutes * 2; ++i) {
    levels.push_back({i * int64_t{30'000}, std::floor(shape(i / 2.0))});
  }
  return JudgeFloor(levels, {.min_duration_ms = 300'000, .min_growth = 10});
}

class RisingFloorTest : public testing::Test {
 protected:
  double Between(double low, double high) {
    return low + (high - low) * static_cast<double>(random_() >> 11) / 0x1p53;
  }
  double Magnitude(double low, double high) {
    return std::exp(Between(std::log(low), std::log(high)));
  }

  // How many of kRounds shapes are called leaks.
  int Leaks(const std::function<Shape()>& draw) {
    int leaks = 0;
    for (int round = 0; round < kRounds; ++round) {
      leaks += Judge(draw()).kind == FloorVerdict::kLeak;
    }
    return leaks;
  }

  std::mt19937_64 random_{1};
};

TEST_F(RisingFloorTest, ASteadyLeakGivesItsOnsetAndPace) {
  for (int round = 0; round < kRounds; ++round) {
    const double onset = Between(0, 50);
    const double per_minute = Magnitude(5, 5000);
    const FloorVerdict verdict = Judge(
        [&](double t) { return 200 + std::max(0.0, t - onset) * per_minute; });
    ASSERT_EQ(verdict.kind, FloorVerdict::kLeak) << onset << " " << per_minute;
    EXPECT_NEAR(verdict.onset_ms / 60e3, onset, 1);
    EXPECT_NEAR(verdict.growth_per_hour / 60 / per_minute, 1, 0.05);
  }
}

TEST_F(RisingFloorTest, ACachesLastFewEntriesBlurNeitherOnsetNorPace) {
  for (int round = 0; round < kRounds; ++round) {
    const double onset = Between(25, 50);
    const double per_minute = Magnitude(8, 100);
    const FloorVerdict verdict = Judge([&](double t) {
      return 500 * -std::expm1(-(t + 15) / 8) +
             std::max(0.0, t - onset) * per_minute;
    });
    ASSERT_EQ(verdict.kind, FloorVerdict::kLeak) << onset << " " << per_minute;
    EXPECT_NEAR(verdict.onset_ms / 60e3, onset, 2);
    EXPECT_NEAR(verdict.growth_per_hour / 60 / per_minute, 1, 0.05);
  }
}

TEST_F(RisingFloorTest, ALeakAfterAStartUpRampIsALeak) {
  EXPECT_EQ(Leaks([&] {
              return [size = Magnitude(100, 10'000), ramp = Between(0.5, 10),
                      pace = Magnitude(1, 100)](double t) {
                return size * std::min(1.0, t / ramp) + t * pace;
              };
            }),
            kRounds);
}

TEST_F(RisingFloorTest, NeitherAnEarlyHighNorAPassingPeakHidesALeak) {
  EXPECT_EQ(Judge([](double t) { return 4 * t + (t < 8 ? 500 : 0); }).kind,
            FloorVerdict::kLeak);
  for (int half_minutes = 1; half_minutes < 120; ++half_minutes) {
    const auto peaked = [&](double t) {
      return 4 * t + (t * 2 == half_minutes ? 100 : 0);
    };
    EXPECT_EQ(Judge(peaked).kind, FloorVerdict::kLeak) << half_minutes;
  }
}

TEST_F(RisingFloorTest, ALeakInBurstsIsALeak) {
  EXPECT_EQ(Leaks([&] {
              return [size = Magnitude(5, 1000), every = Between(1, 7),
                      phase = Between(0, 1)](double t) {
                return size * std::floor(t / every + phase);
              };
            }),
            kRounds);
}

TEST_F(RisingFloorTest, ALeakAtRandomMomentsIsALeak) {
  EXPECT_GE(Leaks([&] {
              return
                  [&, mean = Magnitude(1, 100), count = 0.0](double) mutable {
                    return count += -mean * std::log(Between(1e-9, 1));
                  };
            }),
            kRounds * 0.98);
}

TEST_F(RisingFloorTest, ALeakUnderChurnIsALeak) {
  EXPECT_GE(Leaks([&] {
              const double pace = Magnitude(1, 100);
              return [&, pace, churn = pace * Between(1, 30)](double t) {
                return t * pace + Between(0, churn);
              };
            }),
            kRounds * 0.98);
}

TEST_F(RisingFloorTest, AStartUpRampIsNoLeak) {
  EXPECT_EQ(Leaks([&] {
              const double length = Between(0.5, 40);
              return [length, start = Between(0, 57 - length),
                      size = Magnitude(100, 100'000)](double t) {
                return size * std::clamp((t - start) / length, 0.0, 1.0);
              };
            }),
            0);
}

TEST_F(RisingFloorTest, Case23ACacheThatLevelsOffIsNoLeak) {
  EXPECT_EQ(Leaks([&] {
              const double time_constant = Between(1, 30);
              // It began in the window, or before it.
              return [time_constant, start = Between(-60, 60 - time_constant),
                      size = Magnitude(300, 100'000)](double t) {
                return size *
                       -std::expm1(-std::max(0.0, t - start) / time_constant);
              };
            }),
            0);
}

TEST_F(RisingFloorTest, Case23ChurnIsNoLeak) {
  EXPECT_EQ(Leaks([&] {
              return [&, size = Magnitude(10, 100'000)](double) {
                return Between(0, size);
              };
            }),
            0);
}

TEST_F(RisingFloorTest, ACycleIsNoLeak) {
  EXPECT_EQ(Leaks([&] {
              return
                  [size = Magnitude(10, 100'000), period = Between(1, 25),
                   phase = Between(0, 1), saw = random_() % 2 == 0](double t) {
                    const double turn = t / period + phase;
                    return size * (saw ? turn - std::floor(turn)
                                       : 1 + std::sin(2 * M_PI * turn));
                  };
            }),
            0);
}

TEST_F(RisingFloorTest, AFewJumpsAreNoLeak) {
  EXPECT_EQ(Leaks([&] {
              return [a = Between(0, 60), b = Between(0, 60),
                      c = Between(0, 60)](double t) {
                return 500.0 * ((t > a) + (t > b) + (t > c));
              };
            }),
            0);
}

TEST_F(RisingFloorTest, AYoungRiseIsTooEarlyToJudge) {
  const auto rise = [](double t) { return 100 * t; };
  EXPECT_EQ(Judge(rise, 2).kind, FloorVerdict::kTooEarly);
  EXPECT_EQ(Judge(rise, 4.5).kind, FloorVerdict::kTooEarly);
  EXPECT_EQ(Judge(rise, 5).kind, FloorVerdict::kLeak);
  EXPECT_EQ(Judge([](double t) { return 100 * std::max(0.0, t - 57); }).kind,
            FloorVerdict::kTooEarly);
  EXPECT_EQ(Judge([](double) { return 100; }, 2).kind, FloorVerdict::kNoLeak);
}

}  // namespace
}  // namespace rdmascope
