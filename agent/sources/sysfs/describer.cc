#include "agent/sources/sysfs/describer.h"

#include <limits>
#include <optional>
#include <set>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "agent/sources/drivers.h"
#include "agent/sources/os/ip_address.h"
#include "common/text.h"

namespace rdmascope {
namespace {

constexpr absl::Duration kSurveyInterval = absl::Minutes(1);

// A switch's port 0 is left out: that number stands for the whole device.
std::set<uint32_t> PortNumbers(const std::string& ports_path) {
  std::set<uint32_t> numbers;
  const auto names = ListDirectory(ports_path);
  if (!names.ok()) return numbers;
  for (const std::string& name : *names) {
    const uint64_t number = ParseCounter(name).value_or(0);
    if (number > 0 && number <= std::numeric_limits<uint32_t>::max()) {
      numbers.insert(number);
    }
  }
  return numbers;
}

// A RoCE v2 GID is an address of the port's interface or of one stacked on it.
// The kernel answers from its own copy of the table, which it fills from the
// front, so a long run of empty entries is taken for the end.
std::set<std::string> RoceAddresses(const std::string& port_path) {
  constexpr int kLongestGap = 16;
  constexpr size_t kMaxAddresses = 64;
  std::set<std::string> addresses;
  for (int index = 0, gap = 0;
       gap < kLongestGap && addresses.size() < kMaxAddresses; ++index) {
    const std::string type =
        ReadAttribute(absl::StrCat(port_path, "/gid_attrs/types/", index));
    gap = type.empty() ? gap + 1 : 0;
    if (type != "RoCE v2") continue;
    const std::string gid =
        ReadAttribute(absl::StrCat(port_path, "/gids/", index));
    in6_addr address;
    if (inet_pton(AF_INET6, gid.c_str(), &address) != 1 ||
        IN6_IS_ADDR_UNSPECIFIED(&address) || IN6_IS_ADDR_LINKLOCAL(&address)) {
      continue;
    }
    const std::string name = IpAddressName(address);
    if (!absl::StartsWith(name, "169.254.")) addresses.insert(name);
  }
  return addresses;
}

}  // namespace

Describer::Describer(const DeviceAddress& address)
    : path_(address.sysfs_path), ports_(path_ + "/ports") {}

void Describer::Read(const Tick& tick, DeviceReport& report) {
  if (ports_.Changed() || netdevs_.empty() ||
      tick.monotonic_time >= next_survey_time_) {
    Survey(report);
    next_survey_time_ = tick.monotonic_time + kSurveyInterval;
  }
  FollowNetdevs(tick, report);
}

void Describer::Survey(DeviceReport& report) {
  const auto attribute = [&](absl::string_view name) {
    return CleanName(ReadAttribute(absl::StrCat(path_, "/", name)));
  };
  v1::Device device = report.device();
  device.set_firmware_version(attribute("fw_ver"));
  device.set_board_id(attribute("board_id"));
  device.set_hca_type(attribute("hca_type"));
  device.set_virtual_function(Exists(path_ + "/device/physfn"));
  if (device.driver().empty()) {
    device.set_driver(
        std::string(DriverAbove(LinkName(path_ + "/device/driver"))));
  }
  device.clear_ports();
  netdevs_.clear();
  for (const uint32_t number : PortNumbers(ports_.path())) {
    v1::Port& port = *device.add_ports();
    port.set_number(number);
    port.set_link_layer(
        attribute(absl::StrCat("ports/", number, "/link_layer")));
    const std::set<std::string> addresses =
        RoceAddresses(absl::StrCat(ports_.path(), "/", number));
    port.mutable_addresses()->Add(addresses.begin(), addresses.end());
    netdevs_.emplace_back(
        absl::StrCat(ports_.path(), "/", number, "/gid_attrs/ndevs/0"));
  }
  report.Describe([&](v1::Device& known) { known.Swap(&device); });
}

void Describer::FollowNetdevs(const Tick& tick, DeviceReport& report) {
  Attribute::Buffer buffer;
  for (int i = 0; i < report.device().ports_size(); ++i) {
    const absl::string_view netdev =
        netdevs_[i].Read(tick.monotonic_time, buffer).value_or("");
    if (netdev == report.device().ports(i).netdev()) continue;
    report.Describe([&](v1::Device& device) {
      device.mutable_ports(i)->set_netdev(CleanName(netdev));
    });
  }
}

}  // namespace rdmascope
