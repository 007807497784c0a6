#include "agent/uplink/batcher.h"

#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "common/protocol.h"
#include "tests/agent/snapshots.h"

namespace rdmascope {
namespace {

using testing::ElementsAre;

// Each set that was read, as "port scope tenant/job name=value...".
std::vector<std::string> Unpack(const Parcel& parcel) {
  std::vector<std::string> sets;
  int next = 0;
  for (const uint32_t index : parcel.batch.sets()) {
    const v1::CounterSet& set = parcel.schema->sets(static_cast<int>(index));
    const v1::Layout& layout =
        parcel.schema->layouts(static_cast<int>(set.layout()));
    sets.push_back(absl::StrCat(set.port(), " ", layout.scope(), " ",
                                set.tenant(), "/", set.job()));
    for (const std::string& name : layout.names()) {
      absl::StrAppend(&sets.back(), " ", name, "=",
                      parcel.batch.values(next++));
    }
  }
  EXPECT_EQ(next, parcel.batch.values_size());
  return sets;
}

class Batching : public testing::Test {
 protected:
  Batching() {
    snapshot_.devices.push_back(
        {ParseProto<v1::Device>("id: 'a' name: 'efa_0'")});
  }

  DeviceSnapshot& device() { return snapshot_.devices[0]; }
  Parcel Pack(std::shared_ptr<ResourceCensus> census = nullptr) {
    device().resources = std::move(census);
    return batcher_.Pack(snapshot_);
  }

  Snapshot snapshot_ = {.time = absl::FromUnixSeconds(1000),
                        .monotonic_time = absl::Seconds(5)};
  Batcher batcher_{ParseProto<v1::Host>("id: 'h' interval {seconds: 10}"), 77,
                   absl::Seconds(30)};
};

TEST_F(Batching, SendsNamesOnceAndValuesWithTheirOwnTimes) {
  device().readings = {MakeReading(1, "port", {{"a", 1}, {"b", UINT64_MAX}}),
                       MakeReading(2, "port", {{"a", 3}, {"b", 4}})};
  device().readings[0].monotonic_time = absl::Milliseconds(4999);
  device().readings[1].monotonic_time = absl::Milliseconds(5002);
  const Parcel parcel = Pack();
  EXPECT_THAT(Unpack(parcel), ElementsAre("1 port / a=1 b=18446744073709551615",
                                          "2 port / a=3 b=4"));
  EXPECT_THAT(parcel.batch.offsets_us(), ElementsAre(-1000, 2000));
  EXPECT_EQ(parcel.schema->layouts_size(), 1);
  EXPECT_EQ(parcel.schema->run_id(), 77);
  EXPECT_EQ(parcel.batch.sequence(), 1);
  EXPECT_EQ(parcel.batch.unix_ms(), 1'000'000);
  EXPECT_EQ(parcel.batch.monotonic_us(), 5'000'000);
}

TEST_F(Batching, ChangesTheSchemaOnlyWhenSomethingChanged) {
  device().readings = {MakeReading(1, "port", {{"a", 1}, {"b", 2}})};
  std::shared_ptr<const v1::Schema> last = Pack().schema;
  const auto changed = [&] {
    return std::exchange(last, Pack().schema) != last;
  };

  device().readings = {MakeReading(1, "port", {{"a", 5}, {"b", 6}})};
  EXPECT_FALSE(changed());
  device().readings = {MakeReading(1, "port", {{"a", 7}})};
  EXPECT_TRUE(changed());
  device().device.set_name("renamed");
  EXPECT_TRUE(changed());
  snapshot_.sources.push_back(ParseProto<v1::SourceStatus>("source: 'sysfs'"));
  EXPECT_TRUE(changed());
  EXPECT_FALSE(changed());
  device().readings.clear();
  EXPECT_TRUE(changed());
  EXPECT_EQ(last->sets_size(), 0);
}

TEST_F(Batching, SumsJobsAndKeepsTheirSetsBetweenCensuses) {
  const auto census =
      MakeCensus("ah: 7 qp: 4 ah_method: AH_METHOD_ESTIMATED",
                 {{"pid: 1 tenant: 'red' job: 'j'",
                   "ah: 3 qp: 1 ah_method: AH_METHOD_ESTIMATED"},
                  {"pid: 2 tenant: 'red' job: 'j'",
                   "ah: 4 qp: 1 ah_method: AH_METHOD_ESTIMATED"},
                  {"", "qp: 2"}});
  const Parcel first = Pack(census);
  EXPECT_THAT(Unpack(first),
              ElementsAre("0 device_resources / ah_estimated=7 qp=4",
                          "0 resources (unknown)/ qp=2",
                          "0 resources red/j ah_estimated=7 qp=2"));
  EXPECT_EQ(first.batch.processes_size(), 3);
  for (const v1::CounterSet& set : first.schema->sets())
    EXPECT_EQ(set.interval_ms(), 30'000);

  const Parcel between = Pack();
  EXPECT_EQ(between.schema, first.schema);
  EXPECT_THAT(Unpack(between), ElementsAre());
  EXPECT_EQ(between.batch.processes_size(), 0);
  EXPECT_EQ(Pack(census).schema, first.schema);
}

TEST_F(Batching, EndsAJobWithZerosOfWhatCouldBeCounted) {
  Pack(MakeCensus("qp: 2 cq: 1", {{"tenant: 'red'", "qp: 2 cq: 1"}}));
  EXPECT_THAT(
      Unpack(Pack(MakeCensus("qp: 0", {}))),
      ElementsAre("0 device_resources / qp=0", "0 resources red/ qp=0"));
  const Parcel later = Pack(MakeCensus("qp: 0", {}));
  EXPECT_THAT(Unpack(later), ElementsAre("0 device_resources / qp=0"));
  EXPECT_EQ(later.schema->sets_size(), 1);
}

TEST_F(Batching, KeepsACensusWithItsDeviceWhenAnotherAppears) {
  Pack(MakeCensus("qp: 2", {}));
  snapshot_.devices.insert(snapshot_.devices.begin(),
                           {ParseProto<v1::Device>("id: '0'")});
  const Parcel parcel = batcher_.Pack(snapshot_);
  ASSERT_EQ(parcel.schema->sets_size(), 1);
  EXPECT_EQ(parcel.schema->sets(0).device(), 1);
  snapshot_.devices.pop_back();
  EXPECT_EQ(batcher_.Pack(snapshot_).schema->sets_size(), 0);
}

TEST_F(Batching, ListsTheLargestProcessesAndSumsThemAll) {
  std::vector<std::pair<std::string, std::string>> owners;
  for (int count = 1; count <= 1000; ++count)
    owners.emplace_back("tenant: 'red'", absl::StrCat("qp: ", count));
  const Parcel parcel = Pack(MakeCensus("qp: 500500", owners));
  EXPECT_EQ(Unpack(parcel).back(), "0 resources red/ qp=500500");
  EXPECT_EQ(parcel.batch.processes_size(), kMaxProcessRows);
  for (const v1::ProcessUsage& row : parcel.batch.processes())
    EXPECT_GT(row.counts().qp(), 1000 - kMaxProcessRows);
}

TEST_F(Batching, SaysFarewellEvenBeforeTheFirstSnapshot) {
  const Parcel parcel =
      batcher_.PackFarewell(v1::FAREWELL_HOST_REBOOTING, snapshot_.time, {});
  EXPECT_EQ(parcel.schema->host().id(), "h");
  EXPECT_EQ(parcel.batch.sequence(), 1);
  EXPECT_EQ(parcel.batch.farewell(), v1::FAREWELL_HOST_REBOOTING);
}

TEST_F(Batching, CleansEveryNameAndKeepsCountersApart) {
  const std::string long_name(kMaxNameBytes, 'x');
  device().device.set_board_id("bell\a");
  (*device().device.mutable_limits())["tab\t"] = 1;
  device().readings = {MakeReading(1, "port",
                                   {{"\xff", 1},
                                    {"\\xff", 2},
                                    {"", 3},
                                    {long_name + "a", 4},
                                    {long_name + "b", 5}})};
  device().readings[0].tenant = "caf\xe9";
  const auto census = MakeCensus("qp: 1", {{"pid: 1", "qp: 1"}});
  census->owners[0].process.set_command("\xc0\x80\n");
  census->owners[0].process.set_job(long_name + "!");

  const Parcel parcel = Pack(census);
  EXPECT_TRUE(v1::Schema().ParseFromString(parcel.schema->SerializeAsString()));
  EXPECT_EQ(parcel.schema->devices(0).board_id(), "bell\\x07");
  EXPECT_TRUE(parcel.schema->devices(0).limits().contains("tab\\x09"));
  EXPECT_EQ(parcel.schema->sets(0).tenant(), "caf\\xe9");
  EXPECT_THAT(parcel.schema->layouts(0).names(),
              ElementsAre("\\xff", "1:\\xff", "2:", long_name,
                          "4:" + long_name.substr(2)));
  const v1::Process& process = parcel.batch.processes(0).process();
  EXPECT_EQ(process.command(), "\\xc0\\x80\\x0a");
  EXPECT_EQ(process.job(), long_name);
}

TEST_F(Batching, ForgetsJobsThatHaveEnded) {
  for (int pod = 0; pod < 100; ++pod) {
    const Parcel parcel = Pack(MakeCensus(
        "qp: 1",
        {{absl::StrCat("tenant: 't' job: 'pod-", pod, "'"), "qp: 1"}}));
    // The device's, this pod's, and the zeros of the one before.
    ASSERT_LE(parcel.schema->sets_size(), 3);
  }
}

TEST_F(Batching, StatesTheStateIdOnceItIsKnown) {
  EXPECT_EQ(Pack().schema->state_id(), 0);
  batcher_.set_state_id(5);
  EXPECT_EQ(Pack().schema->state_id(), 5);
}

}  // namespace
}  // namespace rdmascope
