#include "tests/vm/support/guest_fixture.h"

#include <filesystem>
#include <iostream>
#include <stdexcept>

#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "common/protocol.h"
#include "common/resource_types.h"

namespace rdmascope {

void GuestTest::StartAgent(const std::vector<std::string>& flags) {
  Launch({ProgramPath("rdmascope-agent"),
          "--sources=netlink,sysfs,verbs,ethtool,resources,sets"},
         flags);
}

void GuestTest::StartAgentAsNobody() {
  // The checkout may be in a folder that only its owner can enter.
  const std::string program = agent_dir_.Path("rdmascope-agent");
  std::filesystem::copy_file(ProgramPath("rdmascope-agent"), program);
  Shell("chown -R 65534 " + agent_dir_.path());
  Launch(
      {"setpriv", "--reuid=65534", "--regid=65534", "--clear-groups", program},
      {});
}

void GuestTest::Launch(std::vector<std::string> argv,
                       const std::vector<std::string>& flags) {
  const std::string interval = absl::FormatDuration(kInterval);
  argv.insert(argv.end(),
              {"--aggregator=" + aggregator_.address(), "--host=guest",
               "--state_dir=" + agent_dir_.Path("state"),
               "--interval=" + interval, "--resource_interval=" + interval});
  argv.insert(argv.end(), flags.begin(), flags.end());
  agent_.emplace(argv);
  PollFor([&] { return !Devices().empty() || !agent_->Running(); }, true);
  if (Devices().empty()) throw std::runtime_error("the agent did not report");
}

void GuestTest::StopAgent() { EXPECT_EQ(agent_->Stop(), 0); }

void GuestTest::TearDown() {
  if (!agent_) return;
  StopAgent();
  if (HasFailure()) {
    std::cerr << "Agent's log:\n"
              << agent_->err() << "Aggregator's log:\n"
              << aggregator_.process().err();
  }
}

v1::GetHostResponse GuestTest::Host() {
  auto host = aggregator_.GetHost("host: 'guest'");
  if (absl::IsNotFound(host.status())) return {};
  return Must(std::move(host));
}

std::map<std::string, v1::Device> GuestTest::Devices() {
  const v1::GetHostResponse host = Host();
  std::map<std::string, v1::Device> devices;
  for (const v1::Device& device : host.summary().devices()) {
    devices[device.name()] = device;
  }
  return devices;
}

Numbers GuestTest::Counters(const std::string& device,
                            const std::string& scope) {
  const v1::GetHostResponse host = Host();
  Numbers values;
  for (const v1::CounterValue& counter : host.counters()) {
    absl::string_view name = counter.counter();
    if (counter.device() == device && counter.has_value() &&
        absl::ConsumePrefix(&name, scope + "/")) {
      values[std::string(name)] = counter.value();
    }
  }
  return values;
}

std::vector<std::string> GuestTest::PortProblems(const std::string& device) {
  const v1::GetHostResponse host = Host();
  std::vector<std::string> causes;
  for (const v1::SourceStatus& source : host.summary().sources()) {
    for (const v1::Problem& problem : source.problems()) {
      if (problem.device() == device &&
          (problem.scope().empty() || problem.scope() == scope::kPort)) {
        causes.push_back(problem.cause());
      }
    }
  }
  return causes;
}

Numbers GuestTest::Held(const std::string& device, const std::string& tenant) {
  const v1::ListResourceUsageResponse response =
      Must(aggregator_.ListResourceUsage(absl::StrCat(
          "group_by: 'fleet' filter { devices: '", device, "' ",
          tenant.empty() ? "" : "tenants: '" + tenant + "'", " }")));
  Numbers held;
  for (const v1::ResourceUsage& usage : response.usage()) {
    for (const ResourceType& type : ResourceTypes()) {
      if (const auto count = type.In(usage.counts())) {
        held[std::string(type.name)] += *count;
      }
    }
  }
  return held;
}

}  // namespace rdmascope
