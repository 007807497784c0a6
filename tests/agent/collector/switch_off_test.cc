#include <memory>
#include <string>
#include <utility>

#include "agent/collector/collector.h"
#include "agent/sources/host_reader.h"
#include "gmock/gmock.h"
#include "tests/agent/collector/fake_host.h"

namespace rdmascope {
namespace {

using ::testing::ElementsAre;
using ::testing::IsEmpty;

// Readers hold a copy of their source's token, and note when they retire.
using Token = std::shared_ptr<int>;

Source OnDevices(const std::string& name, const Token& opened) {
  struct Reader : DeviceReader {
    explicit Reader(Token held) : token(std::move(held)) { ++*token; }
    void Read(const Tick& /*tick*/, DeviceReport& report) override {
      report.AddProblem(0, "port", "", "read");
    }
    Token token;
  };
  return OnPlainFiles(
      {.name = name, .open = [weak = std::weak_ptr(opened)](const auto&) {
         return std::make_unique<Reader>(weak.lock());
       }});
}

Source OnHost(const std::string& name, const Token& retired) {
  struct Reader : HostReader {
    explicit Reader(Token held) : token(std::move(held)) {}
    absl::Status Read(const HostTick& /*tick*/,
                      HostFindings& /*findings*/) override {
      return absl::OkStatus();
    }
    void Retire() override { ++*token; }
    Token token;
  };
  return {.name = name,
          .reads_plain_files = true,
          .open_host = [weak = std::weak_ptr(retired)] {
            return std::make_unique<Reader>(weak.lock());
          }};
}

TEST(Collector, SwitchesSourcesOffAndOnWithoutDisturbingTheOthers) {
  const Token kept = std::make_shared<int>();
  const Token device = std::make_shared<int>();
  const Token tracer = std::make_shared<int>();
  FakeHost host;
  host.AddPort("mlx5_0");
  Collector::Options options = host.options();
  options.sources = {OnDevices("kept", kept), OnDevices("device", device),
                     OnHost("tracer", tracer)};
  options.find_device_index = [](const FoundDevice&) { return 1; };
  Collector collector(options);
  collector.Collect({});
  ASSERT_EQ(device.use_count(), 2);
  ASSERT_EQ(tracer.use_count(), 2);

  collector.SwitchOff({"device", "tracer"});
  const Snapshot& off = collector.Collect({});
  EXPECT_EQ(device.use_count(), 1);
  EXPECT_EQ(tracer.use_count(), 1);
  EXPECT_EQ(*tracer, 1) << "times retired";
  EXPECT_THAT(ProblemsOf(off, "device"), IsEmpty());
  for (const char* name : {"device", "tracer"}) {
    EXPECT_EQ(StatusOf(off, name).state(), v1::SOURCE_STATE_DISABLED) << name;
  }

  collector.SwitchOff({});
  const Snapshot& on = collector.Collect({});
  EXPECT_THAT(ProblemsOf(on, "device"), ElementsAre("mlx5_0/0/port/: read"));
  EXPECT_EQ(StatusOf(on, "tracer").state(), v1::SOURCE_STATE_WORKING);
  EXPECT_EQ(*device, 2) << "times opened";
  EXPECT_EQ(*kept, 1) << "times opened";
}

}  // namespace
}  // namespace rdmascope
