#ifndef RDMASCOPE_TESTS_VM_SUPPORT_POD_H_
#define RDMASCOPE_TESTS_VM_SUPPORT_POD_H_

#include <string>
#include <vector>

#include "tests/support/subprocess.h"
#include "tests/vm/support/shell.h"

namespace rdmascope {

// Makes the cgroup and log folder that a kubelet would for a new pod in the
// namespace `tenant`. Returns a command that runs `argv` in it, as one process.
std::vector<std::string> InPod(const std::string& tenant,
                               const std::string& pod,
                               const std::vector<std::string>& argv);

// verbs-workload in a pod named "worker".
class Workload {
 public:
  // Returns once the objects that `flags` ask for exist.
  Workload(const std::string& tenant, std::vector<std::string> flags);

  uint32_t pid() const { return process_.pid(); }

  // What it held when it was ready, by type, and its children's pids.
  Numbers Ready() { return ParseNumbers(WaitFor("ready")); }

  // Ends leaking and churning. Returns what it holds, by type.
  Numbers Settle();

 private:
  // Returns the output from `word` on.
  std::string WaitFor(const std::string& word);

  Subprocess process_;
};

}  // namespace rdmascope

#endif  // RDMASCOPE_TESTS_VM_SUPPORT_POD_H_
