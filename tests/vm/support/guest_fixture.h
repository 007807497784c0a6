#ifndef RDMASCOPE_TESTS_VM_SUPPORT_GUEST_FIXTURE_H_
#define RDMASCOPE_TESTS_VM_SUPPORT_GUEST_FIXTURE_H_

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "absl/time/clock.h"
#include "gmock/gmock.h"
#include "rdmascope/v1/query.pb.h"
#include "tests/support/assertions.h"
#include "tests/support/environment.h"
#include "tests/support/running_aggregator.h"
#include "tests/vm/support/shell.h"

// ASSERT_THAT, with `expression` evaluated anew until it matches.
#define ASSERT_EVENTUALLY(expression, matcher)                             \
  ASSERT_THAT(::rdmascope::PollFor([&] { return (expression); }, matcher), \
              matcher)

namespace rdmascope {

// The first value that matches, or else the last one before the deadline.
template <typename Read, typename Matcher>
auto PollFor(Read read, const Matcher& matcher) {
  auto value = read();
  Eventually([&] {
    if (testing::Value(value, matcher)) return true;
    // Emulated queries are costly, and would starve the agent.
    absl::SleepFor(absl::Milliseconds(250));
    value = read();
    return false;
  });
  return value;
}

// A new aggregator, and an agent on the guest's devices. The queries give
// empty results until the agent has reported.
class GuestTest : public testing::Test {
 protected:
  static constexpr absl::Duration kInterval = absl::Seconds(1);

  // Both return once the aggregator has heard from the agent. Loading BPF
  // is slow here, so the first traces nothing unless `flags` has --sources.
  void StartAgent(const std::vector<std::string>& flags = {});
  void StartAgentAsNobody();

  // Expects a clean exit.
  void StopAgent();

  void TearDown() override;

  // By name.
  std::map<std::string, v1::Device> Devices();

  // The latest values in one of a device's scopes, by name.
  Numbers Counters(const std::string& device, const std::string& scope);

  // The causes of the problems that cost a device its port counters.
  std::vector<std::string> PortProblems(const std::string& device);

  // The counts by type of all owners on a device, or of one tenant.
  Numbers Held(const std::string& device, const std::string& tenant = "");

  RunningAggregator aggregator_;
  std::optional<Subprocess> agent_;

 private:
  void Launch(std::vector<std::string> argv,
              const std::vector<std::string>& flags);
  v1::GetHostResponse Host();

  TempDir agent_dir_;
};

}  // namespace rdmascope

#endif  // RDMASCOPE_TESTS_VM_SUPPORT_GUEST_FIXTURE_H_
