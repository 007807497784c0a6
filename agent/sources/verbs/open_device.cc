#include "agent/sources/verbs/open_device.h"

#include <infiniband/verbs.h>

#include <cerrno>
#include <span>
#include <string>

#include "absl/strings/str_cat.h"
#include "agent/sources/drivers.h"
#include "agent/sources/os/files.h"

namespace rdmascope {
namespace {

// libibverbs keeps the name that a device had when it first listed it.
std::string CurrentName(const ibv_device& device) {
  const std::string name =
      ReadAttribute(absl::StrCat(device.dev_path, "/ibdev"));
  return name.empty() ? device.name : name;
}

}  // namespace

void CloseVerbsDevice::operator()(ibv_context* context) const {
  ibv_close_device(context);
}

absl::StatusOr<VerbsContext> OpenVerbsDevice(const DeviceAddress& address) {
  if (!UverbsIsLoaded(address.sysfs_path)) {
    return absl::UnavailableError("the kernel module ib_uverbs is not loaded");
  }
  int count = 0;
  const std::unique_ptr<ibv_device*, decltype(&ibv_free_device_list)> devices(
      ibv_get_device_list(&count), ibv_free_device_list);
  if (devices == nullptr) {
    return absl::ErrnoToStatus(errno, "libibverbs cannot list devices");
  }
  for (ibv_device* device : std::span(devices.get(), count)) {
    if (CurrentName(*device) != address.name) continue;
    VerbsContext context(ibv_open_device(device));
    if (context != nullptr) return context;
    const int error = errno == 0 ? EIO : errno;
    return absl::ErrnoToStatus(
        error, absl::StrCat("cannot open /dev/infiniband/", device->dev_name));
  }
  return absl::NotFoundError(
      "libibverbs does not list the device: it needs the driver's provider "
      "library, and the device's node in /dev/infiniband");
}

}  // namespace rdmascope
