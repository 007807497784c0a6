#ifndef RDMASCOPE_TESTS_FUZZ_TICKS_H_
#define RDMASCOPE_TESTS_FUZZ_TICKS_H_

#include "tests/aggregator/test_fleet.h"

namespace rdmascope::fuzz {

// A batch with counters that rise, fall and stand still, a histogram and an
// owner.
inline TestTick VariedTick(TestHost& host, uint64_t seconds) {
  return host.Tick(seconds,
                   {{{{"np_cnp_sent", seconds * seconds * seconds},
                      {"out_of_buffer", 7},
                      {"rp_cnp_handled", seconds * 77 % 50}}},
                    {.counters = {{"attempts", seconds},
                                  {"connect_us<=8", seconds / 2},
                                  {"connect_us<=inf", seconds / 30}},
                     .scope = "cm",
                     .port = 0,
                     .tenant = "red",
                     .start = 0}},
                   {{"red", {{"qp", 2}, {"ah_exact", seconds}}, 100, "train"}});
}

}  // namespace rdmascope::fuzz

#endif  // RDMASCOPE_TESTS_FUZZ_TICKS_H_
