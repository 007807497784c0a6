// A verbs context that gets out of the way when its device is removed.
//
// Unless a driver can take a context from its process, the kernel's removal of
// the device waits until the context is closed, and sends it no event. What the
// kernel does do first is remove the uverbs node, and announce that.

#ifndef RDMASCOPE_AGENT_SOURCES_VERBS_HELD_CONTEXT_H_
#define RDMASCOPE_AGENT_SOURCES_VERBS_HELD_CONTEXT_H_

#include <cstdint>
#include <memory>
#include <mutex>
#include <string>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "agent/sources/verbs/open_device.h"

struct ibv_async_event;
struct ibv_device_attr;

namespace rdmascope {

// Thread-safe.
class HeldContext {
 public:
  static absl::StatusOr<std::shared_ptr<HeldContext>> Open(
      const DeviceAddress& address);

  // Such as "uverbs0".
  const std::string& node() const { return node_; }

  absl::Status Query(ibv_device_attr& attributes);

  // Passes on the waiting events without blocking. Fails, and closes the
  // context, once the device is being removed.
  absl::Status Drain(absl::FunctionRef<void(const ibv_async_event&)> handle);

  void Close();

 private:
  explicit HeldContext(VerbsContext context);

  std::mutex mutex_;
  VerbsContext context_;
  const std::string node_;
  const std::string node_path_;
  const uint64_t node_inode_;
};

// Closes contexts as soon as the kernel announces that their node is removed.
// Where those announcements cannot be had, the next Drain() does. Thread-safe.
class RemovalWatch {
 public:
  RemovalWatch();
  RemovalWatch(const RemovalWatch&) = delete;
  RemovalWatch& operator=(const RemovalWatch&) = delete;
  ~RemovalWatch();

  // The first call starts a thread, which sleeps until a uevent comes.
  void Add(const std::shared_ptr<HeldContext>& context);

 private:
  struct State;

  std::once_flag started_;
  std::shared_ptr<State> state_;
};

}  // namespace rdmascope

#endif  // RDMASCOPE_AGENT_SOURCES_VERBS_HELD_CONTEXT_H_
