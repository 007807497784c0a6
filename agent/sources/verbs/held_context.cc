#include "agent/sources/verbs/held_context.h"

#include <fcntl.h>
#include <infiniband/verbs.h>
#include <linux/netlink.h>
#include <poll.h>
#include <sys/eventfd.h>
#include <sys/socket.h>

#include <cerrno>
#include <utility>
#include <vector>

#include "absl/strings/match.h"
#include "agent/sources/os/files.h"
#include "agent/sources/os/threads.h"
#include "common/status_macros.h"

namespace rdmascope {
namespace {

absl::Status Removed() {
  return absl::UnavailableError("the device is being removed");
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

HeldContext::HeldContext(VerbsContext context)
    : context_(std::move(context)),
      node_(context_->device->dev_name),
      node_path_(context_->device->dev_path),
      node_inode_(InodeOf(node_path_)) {}

absl::StatusOr<std::shared_ptr<HeldContext>> HeldContext::Open(
    const DeviceAddress& address) {
  ASSIGN_OR_RETURN(VerbsContext context, OpenVerbsDevice(address));
  if (fcntl(context->async_fd, F_SETFL, O_NONBLOCK) != 0) {
    return absl::ErrnoToStatus(errno, "cannot poll for events");
  }
  return std::shared_ptr<HeldContext>(new HeldContext(std::move(context)));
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
