#include "agent/sources/verbs/held_context.h"

#include <fcntl.h>
#include <infiniband/verbs.h>
#include <linux/netlink.h>
#include <poll.h>
#include <sys/eventfd.h>
#include <sys/socket.h>

#include <cerrno>
#include <span>
#include <utility>
#include <vector>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "agent/sources/os/files.h"
#include "agent/sources/os/threads.h"

namespace rdmascope {
namespace {

absl::Status Removed() {
  return absl::UnavailableError("the device is being removed");
}

// libibverbs keeps the name that a device had when it first listed it.
std::string CurrentName(const ibv_device& device) {
  const std::string name =
      ReadAttribute(absl::StrCat(device.dev_path, "/ibdev"));
  return name.empty() ? device.name : name;
}

UniqueFd SubscribeToUevents() {
  UniqueFd fd(socket(AF_NETLINK, SOCK_DGRAM | SOCK_CLOEXEC | SOCK_NONBLOCK,
                     NETLINK_KOBJECT_UEVENT));
  const sockaddr_nl from_kernel = {.nl_family = AF_NETLINK, .nl_groups = 1};
  const bool bound =
      fd.valid() &&
      bind(fd.get(), reinterpret_cast<const sockaddr*>(&from_kernel),
           sizeof(from_kernel)) == 0;
  return bound ? std::move(fd) : UniqueFd();
}

}  // namespace

void HeldContext::CloseDevice::operator()(ibv_context* context) const {
  ibv_close_device(context);
}

HeldContext::HeldContext(ibv_context* context)
    : context_(context),
      node_(context->device->dev_name),
      node_path_(context->device->dev_path),
      node_inode_(InodeOf(node_path_)) {}

absl::StatusOr<std::shared_ptr<HeldContext>> HeldContext::Open(
    const std::string& device_name) {
  int count = 0;
  const std::unique_ptr<ibv_device*, decltype(&ibv_free_device_list)> devices(
      ibv_get_device_list(&count), ibv_free_device_list);
  if (devices == nullptr) {
    return absl::ErrnoToStatus(errno, "libibverbs cannot list devices");
  }
  for (ibv_device* device : std::span(devices.get(), count)) {
    if (CurrentName(*device) != device_name) continue;
    ibv_context* const context = ibv_open_device(device);
    if (context == nullptr) {
      const int error = errno == 0 ? EIO : errno;
      return absl::ErrnoToStatus(
          error,
          absl::StrCat("cannot open /dev/infiniband/", device->dev_name));
    }
    std::shared_ptr<HeldContext> held(new HeldContext(context));
    if (fcntl(context->async_fd, F_SETFL, O_NONBLOCK) != 0) {
      return absl::ErrnoToStatus(errno, "cannot poll for events");
    }
    return held;
  }
  return absl::NotFoundError(
      "libibverbs does not list the device: it needs the driver's provider "
      "library, and the device's node in /dev/infiniband");
}

absl::Status HeldContext::Query(ibv_device_attr& attributes) {
  const std::lock_guard lock(mutex_);
  if (context_ == nullptr) return Removed();
  return absl::ErrnoToStatus(ibv_query_device(context_.get(), &attributes),
                             "ibv_query_device");
}

absl::Status HeldContext::Drain(
    absl::FunctionRef<void(const ibv_async_event&)> handle) {
  const std::lock_guard lock(mutex_);
  if (context_ == nullptr) return Removed();
  ibv_async_event event;
  while (ibv_get_async_event(context_.get(), &event) == 0) {
    handle(event);
    ibv_ack_async_event(&event);
  }
  if (errno == EAGAIN && InodeOf(node_path_) == node_inode_) {
    return absl::OkStatus();
  }
  context_.reset();
  return Removed();
}

void HeldContext::Close() {
  const std::lock_guard lock(mutex_);
  context_.reset();
}

// Shared with the thread, which is never joined: closing a context may hang.
struct RemovalWatch::State {
  void Run() {
    pollfd waits[] = {{stop.get(), POLLIN}, {uevents.get(), POLLIN}};
    while (poll(waits, std::size(waits), -1) >= 0 || errno == EINTR) {
      if (waits[0].revents != 0) return;
      // It starts "remove@/devices/.../infiniband_verbs/uverbs0" and a NUL.
      char text[1024] = {};
      if (recv(uevents.get(), text, sizeof(text) - 1, 0) <= 0) continue;
      if (!absl::StartsWith(text, "remove@")) continue;
      for (const std::shared_ptr<HeldContext>& context : Live()) {
        if (absl::EndsWith(text, "/infiniband_verbs/" + context->node())) {
          context->Close();
        }
      }
    }
  }

  std::vector<std::shared_ptr<HeldContext>> Live() {
    const std::lock_guard lock(mutex);
    std::vector<std::shared_ptr<HeldContext>> live;
    for (const std::weak_ptr<HeldContext>& each : contexts) {
      if (auto context = each.lock()) live.push_back(std::move(context));
    }
    return live;
  }

  UniqueFd stop;
  UniqueFd uevents;
  std::mutex mutex;
  std::vector<std::weak_ptr<HeldContext>> contexts;
};

RemovalWatch::RemovalWatch() : state_(std::make_shared<State>()) {}

RemovalWatch::~RemovalWatch() {
  if (state_->stop.valid()) eventfd_write(state_->stop.get(), 1);
}

void RemovalWatch::Add(const std::shared_ptr<HeldContext>& context) {
  std::call_once(started_, [&] {
    state_->stop = UniqueFd(eventfd(0, EFD_CLOEXEC));
    state_->uevents = SubscribeToUevents();
    if (!state_->stop.valid() || !state_->uevents.valid()) return;
    auto thread = StartThread("uevents", [state = state_] { state->Run(); });
    if (thread.ok()) thread->detach();
  });
  const std::lock_guard lock(state_->mutex);
  std::erase_if(state_->contexts,
                [](const auto& each) { return each.expired(); });
  state_->contexts.push_back(context);
}

}  // namespace rdmascope
