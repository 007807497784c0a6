#include "agent/sources/os/threads.h"

#include <pthread.h>
#include <sched.h>
#include <sys/stat.h>

#include <cerrno>
#include <system_error>
#include <utility>

#include "agent/sources/os/files.h"
#include "common/status_macros.h"

namespace rdmascope {

absl::StatusOr<std::thread> StartThread(const std::string& name,
                                        std::function<void()> body) {
  constexpr size_t kMaxThreadName = 15;
  try {
    return std::thread(
        [name = name.substr(0, kMaxThreadName), body = std::move(body)] {
          pthread_setname_np(pthread_self(), name.c_str());
          body();
        });
  } catch (const std::system_error& error) {
    return absl::ErrnoToStatus(error.code().value(), "cannot start a thread");
  }
}

absl::Status NetworkNamespace::Run(
    absl::FunctionRef<absl::Status()> body) const {
  if (is_own()) return body();

  const UniqueFd fd = OpenForReading(path);
  struct stat opened;
  if (!fd.valid() || fstat(fd.get(), &opened) != 0) {
    return absl::ErrnoToStatus(errno, "cannot open the network namespace");
  }
  if (opened.st_ino != inode) {
    return absl::NotFoundError("the network namespace is gone");
  }
  absl::Status status;
  const auto visit = [&] {
    status = setns(fd.get(), CLONE_NEWNET) == 0
                 ? body()
                 : absl::ErrnoToStatus(errno, "cannot enter the namespace");
  };
  ASSIGN_OR_RETURN(std::thread visitor, StartThread("netns", visit));
  visitor.join();
  return status;
}

}  // namespace rdmascope
