// What the tests of CQ and CM tracing share.

#ifndef RDMASCOPE_TESTS_VM_SUPPORT_TRACING_H_
#define RDMASCOPE_TESTS_VM_SUPPORT_TRACING_H_

#include <map>
#include <string>
#include <vector>

#include "rdmascope/v1/trace.pb.h"
#include "tests/vm/support/guest_fixture.h"

namespace rdmascope {

// The kernel's own record of every event in some trace systems, from now on.
class Ftrace {
 public:
  // For each of the systems' events, the text of each time that it came.
  using Events = std::map<std::string, std::vector<std::string>>;

  explicit Ftrace(std::vector<std::string> systems);
  Ftrace(const Ftrace&) = delete;
  Ftrace& operator=(const Ftrace&) = delete;
  ~Ftrace();

  // Throws if any were lost.
  Events Read() const;

 private:
  std::vector<std::string> systems_;
};

// /dev/nvme0n1, by NVMe over Fabrics on rxe0.
class NvmeLoop {
 public:
  NvmeLoop();
  NvmeLoop(const NvmeLoop&) = delete;
  NvmeLoop& operator=(const NvmeLoop&) = delete;
  ~NvmeLoop();
};

class TracingTest : public GuestTest {
 protected:
  // `filter` is a v1::Filter in text format.
  v1::GetTraceSummaryResponse Summary(const std::string& filter = "");

  // Each as "scope: cause".
  std::vector<std::string> Problems(const std::string& source);
};

}  // namespace rdmascope

#endif  // RDMASCOPE_TESTS_VM_SUPPORT_TRACING_H_
