// systemd's notification protocol: readiness, the watchdog and a line of
// status.

#ifndef RDMASCOPE_COMMON_SERVICE_MANAGER_H_
#define RDMASCOPE_COMMON_SERVICE_MANAGER_H_

#include <string>

#include "absl/strings/string_view.h"
#include "absl/time/time.h"

namespace rdmascope {

// Does nothing unless $NOTIFY_SOCKET is set. It never waits, and does not use
// libsystemd, whose own libraries would cost every host memory.
class ServiceManager {
 public:
  // `period` is how long a healthy program may take from one Progress() to the
  // next. It is added to the unit's WatchdogSec, which so suits any interval.
  explicit ServiceManager(absl::Duration period);

  // A round of the program's work is done. The first says that it is ready.
  // `status` is for `systemctl status`.
  void Progress(absl::string_view status);

 private:
  bool Send(const std::string& message) const;

  std::string address_;
  // Sent with each Progress() until it has got through.
  std::string greeting_ = "READY=1\n";
};

}  // namespace rdmascope

#endif  // RDMASCOPE_COMMON_SERVICE_MANAGER_H_
