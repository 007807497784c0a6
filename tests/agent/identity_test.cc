#include <sys/stat.h>

#include <map>
#include <string>

#include "agent/identity/farewell.h"
#include "agent/identity/host_identity.h"
#include "tests/support/assertions.h"
#include "tests/support/temp_dir.h"

namespace rdmascope {
namespace {

using Labels = std::map<std::string, std::string>;

constexpr char kMachineId[] = "0123456789abcdef0123456789abcdef";
constexpr char kInstanceData[] = "run/cloud-init/instance-data.json";

class Identity : public testing::Test {
 protected:
  Identity() {
    root_.Write("etc/machine-id", std::string(kMachineId) + "\n");
    root_.Write("proc/sys/kernel/random/boot_id", "boot-a\n");
  }

  void Dmi(const std::string& file, const std::string& value) {
    root_.Write("sys/class/dmi/id/" + file, value + "\n");
  }
  v1::Host Host() { return Must(IdentifyHost(options_)); }
  Labels HostLabels() {
    const v1::Host host = Host();
    return {host.labels().begin(), host.labels().end()};
  }

  // With a stand-in for systemctl that runs `script`.
  v1::Farewell FarewellGiven(const std::string& script) {
    const std::string systemctl =
        root_.Write("it's systemctl", "#!/bin/sh\n" + script);
    chmod(systemctl.c_str(), 0700);
    return DetectFarewell(root_.path(), systemctl);
  }

  TempDir root_;
  IdentityOptions options_ = {.sysfs_root = root_.Path("sys"),
                              .proc_root = root_.Path("proc"),
                              .host_root = root_.path()};
};

TEST_F(Identity, IsTheMachineIdOutsideAnyCloud) {
  root_.Write(
      kInstanceData,
      R"({"v1": {"cloud_name": "unknown", "instance_id": "iid-local01"}})");
  EXPECT_EQ(Host().id(), kMachineId);
  EXPECT_EQ(Host().boot_id(), "boot-a");
  EXPECT_EQ(Host().interval().seconds(), 10);
  EXPECT_EQ(HostLabels(), Labels());

  root_.Write("etc/machine-id", "uninitialized\n");
  EXPECT_NE(Host().name(), "");
  EXPECT_EQ(Host().id(), Host().name());
}

TEST_F(Identity, ComesFromCloudInitOnEc2) {
  root_.Write(kInstanceData, R"({
      "ds": {"meta-data": {"instance-type": "p5.48xlarge"}},
      "v1": {"cloud_name": "aws", "instance_id": "i-0abc", "region": "us-east-2",
             "availability_zone": "us-east-2b", "distro": null}})");
  EXPECT_EQ(Host().id(), "i-0abc");
  EXPECT_EQ(HostLabels(), (Labels{{"cloud", "aws"},
                                  {"region", "us-east-2"},
                                  {"zone", "us-east-2b"},
                                  {"instance_type", "p5.48xlarge"}}));
}

TEST_F(Identity, DoesNotTakeAzuresFaultDomainForAZone) {
  root_.Write(kInstanceData, R"({
      "ds": {"meta_data": {"imds": {"compute": {"vmSize": "Standard_D8", "zone": ""}}}},
      "v1": {"cloud_name": "azure", "instance_id": "AB-12", "region": null, "availability_zone": "0"}})");
  EXPECT_EQ(Host().id(), "ab-12");
  EXPECT_EQ(HostLabels(),
            (Labels{{"cloud", "azure"}, {"instance_type", "Standard_D8"}}));
}

TEST_F(Identity, ComesFromDmiWhenCloudInitsFileIsTorn) {
  root_.Write(kInstanceData, R"({"v1": {"cloud_na)");
  Dmi("sys_vendor", "Amazon EC2");
  Dmi("board_asset_tag", "i-0abc");
  Dmi("product_name", "c7gn.16xlarge");
  EXPECT_EQ(Host().id(), "i-0abc");
  EXPECT_EQ(HostLabels(),
            (Labels{{"cloud", "aws"}, {"instance_type", "c7gn.16xlarge"}}));
}

TEST_F(Identity, YieldsToFlags) {
  root_.Write(
      kInstanceData,
      R"({"v1": {"cloud_name": "gce", "instance_id": "1", "region": "r"}})");
  options_.host = "node-7";
  options_.tenant = "acme";
  options_.labels = "cloud=mine, rack=r=1,region=,";
  EXPECT_EQ(Host().id(), "node-7");
  EXPECT_EQ(Host().name(), "node-7");
  EXPECT_EQ(Host().tenant(), "acme");
  EXPECT_EQ(HostLabels(), (Labels{{"cloud", "mine"}, {"rack", "r=1"}}));
}

TEST_F(Identity, RefusesBadFlagsByName) {
  const std::pair<IdentityOptions, std::string> mistakes[] = {
      {{.labels = "rack"}, R"(--labels: "rack" is not key=value)"},
      {{.labels = "my-rack=1"}, "a key of letters, digits and _"},
      {{.labels = "a=1,a=2"}, "given twice"},
      {{.host = std::string(600, 'x')}, "--host"},
      {{.tenant = "a\nb"}, "--tenant"},
      {{.interval = absl::Milliseconds(99)},
       "--interval: 99ms is not between 100ms and 5m"}};
  for (const auto& [options, message] : mistakes) {
    EXPECT_THAT(IdentifyHost(options).status(),
                IsError(absl::StatusCode::kInvalidArgument, message));
  }
}

TEST_F(Identity, FarewellFollowsSystemdsJobs) {
  const std::string reboot =
      "echo '9 a.service stop running'; echo ' 7 reboot.target  start waiting'";
  EXPECT_EQ(FarewellGiven(reboot), v1::FAREWELL_AGENT_STOPPING) << "no systemd";
  root_.Write("run/systemd/system/a", "");
  EXPECT_EQ(FarewellGiven(reboot), v1::FAREWELL_HOST_REBOOTING);
  EXPECT_EQ(FarewellGiven("echo '7 poweroff.target start waiting'"),
            v1::FAREWELL_HOST_DEPARTING);
  EXPECT_EQ(FarewellGiven("echo '9 a.service stop running'"),
            v1::FAREWELL_AGENT_STOPPING);
  EXPECT_EQ(FarewellGiven("sleep 60; " + reboot), v1::FAREWELL_AGENT_STOPPING);
}

TEST_F(Identity, FarewellCanBeGiven) {
  EXPECT_EQ(Must(ParseFarewell("auto")), v1::FAREWELL_UNSPECIFIED);
  EXPECT_EQ(Must(ParseFarewell("departing")), v1::FAREWELL_HOST_DEPARTING);
  EXPECT_THAT(
      ParseFarewell("rebot").status(),
      IsError(absl::StatusCode::kInvalidArgument, R"(did you mean "reboot")"));
}

}  // namespace
}  // namespace rdmascope
