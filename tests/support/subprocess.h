#ifndef RDMASCOPE_TESTS_SUPPORT_SUBPROCESS_H_
#define RDMASCOPE_TESTS_SUPPORT_SUBPROCESS_H_

#include <sys/types.h>

#include <csignal>
#include <optional>
#include <string>
#include <vector>

#include "tests/support/temp_dir.h"

namespace rdmascope {

// A child process whose output is kept. It is killed with this object, and
// with the thread that made it.
class Subprocess {
 public:
  // argv[0] is looked up in PATH.
  explicit Subprocess(const std::vector<std::string>& argv);
  Subprocess(const Subprocess&) = delete;
  Subprocess& operator=(const Subprocess&) = delete;
  ~Subprocess() { Stop(SIGKILL); }

  pid_t pid() const { return pid_; }
  bool Running();

  // Both return the exit code, or 128 plus the signal that ended it.
  int Wait();
  int Stop(int signal = SIGTERM);

  // What it has written so far.
  std::string out() const { return FileContent(dir_.Path("out")); }
  std::string err() const { return FileContent(dir_.Path("err")); }

 private:
  void Reap(int options);

  TempDir dir_;
  pid_t pid_;
  std::optional<int> exit_code_;
};

}  // namespace rdmascope

#endif  // RDMASCOPE_TESTS_SUPPORT_SUBPROCESS_H_
