// What never reaches the real aggregator's history is counted in its answers.

#include <random>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "agent/uplink/report_stream.h"
#include "agent/uplink/uplink.h"
#include "tests/support/assertions.h"
#include "tests/support/environment.h"
#include "tests/support/running_aggregator.h"

namespace rdmascope {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

class LossesTest : public testing::Test {
 protected:
  v1::Coverage CoverageAfterACrash() {
    aggregator_.process().Stop(SIGKILL);
    aggregator_.Start();
    return Must(aggregator_.ListHosts("")).coverage();
  }

  // Of the host's one run, by what the aggregator says that it has.
  uint64_t CountHoles() {
    const auto stream = Must(ReportStream::Open({}, aggregator_.address()));
    v1::ReportRequest hello;
    *hello.mutable_schema() = *schema_;
    EXPECT_OK(stream->Write(hello, absl::Minutes(2)));
    const v1::ReportResponse greeting =
        Must(stream->Read(absl::Minutes(2))).value();
    uint64_t last = 0;
    uint64_t stored = 0;
    for (const v1::SequenceRange& range : greeting.stored()) {
      last = std::max(last, range.last());
      stored += range.last() - range.first() + 1;
    }
    return last - stored;
  }

  RunningAggregator aggregator_;
  const std::shared_ptr<const v1::Schema> schema_ =
      std::make_shared<v1::Schema>(ParseProto<v1::Schema>(R"(
          host { id: "a" name: "a" boot_id: "b" interval { seconds: 1 } }
          run_id: 7
          devices { id: "d" name: "d" }
          layouts { scope: "port" names: "x" }
          sets { port: 1 })"));
};

TEST_F(LossesTest, WhatARealAgentsSpoolDropsInAnOutage) {
  const TempDir dir;
  const std::string port = "sys/class/infiniband/nic0/ports/1/";
  dir.Write(port + "state", "4: ACTIVE\n");
  // Random values do not compress, so the spool is full in two seconds.
  std::mt19937_64 random(1);
  for (int i = 0; i < 400; ++i) {
    dir.Write(absl::StrCat(port, "hw_counters/c", i),
              absl::StrCat(random(), "\n"));
  }
  Subprocess agent(
      {ProgramPath("rdmascope-agent"), "--aggregator=" + aggregator_.address(),
       "--host=a", "--interval=100ms", "--sources=sysfs",
       "--sysfs_root=" + dir.Path("sys"), "--state_dir=" + dir.Path("state"),
       "--spool_size=64KiB", "--flush_timeout=2m"});
  ASSERT_TRUE(Eventually([&] { return aggregator_.GetHost("host: 'a'").ok(); }))
      << agent.err();
  aggregator_.process().Stop(SIGKILL);
  ASSERT_TRUE(Eventually([&] {
    return absl::StrContains(agent.err(), "the spool is full");
  })) << agent.err();
  aggregator_.Start();
  ASSERT_EQ(agent.Stop(), 0) << agent.err();

  const v1::Coverage coverage = CoverageAfterACrash();
  EXPECT_GT(coverage.batches_lost(), 0);
  EXPECT_EQ(coverage.batches_lost(), CountHoles());
  EXPECT_THAT(coverage.gaps(), ElementsAre(HasSubstr("as its spool was full")));
}

// No sound agent has its batches refused at will, so this is its uplink alone.
TEST_F(LossesTest, WhatTheAggregatorRefuses) {
  const auto uplink =
      Must(Uplink::Create({.aggregators = aggregator_.address()}));
  const int64_t start_ms = absl::ToUnixMillis(absl::Now()) - 10'000;
  for (int64_t sequence = 1; sequence <= 9; ++sequence) {
    Parcel parcel = {schema_,
                     ParseProto<v1::Batch>("sets: 0 offsets_us: 0 values: 1")};
    parcel.batch.set_sequence(sequence);
    parcel.batch.set_unix_ms(start_ms + 1000 * sequence);
    parcel.batch.set_monotonic_us(1'000'000 * sequence);
    if (sequence == 2 || sequence == 3 || sequence == 5)
      parcel.batch.add_values(2);
    uplink->Send(std::move(parcel));
  }
  ASSERT_OK(uplink->Flush(absl::Minutes(2)));

  const v1::Coverage coverage = CoverageAfterACrash();
  EXPECT_EQ(coverage.batches_lost(), 3);
  EXPECT_THAT(coverage.gaps(),
              ElementsAre("a: 3 batches were lost, as they were refused"));
  const std::string later =
      absl::StrCat("start_time { seconds: ", start_ms / 1000 + 7, " }");
  EXPECT_EQ(Must(aggregator_.ListHosts(later)).coverage().batches_lost(), 0);
}

}  // namespace
}  // namespace rdmascope
