#include "tests/support/subprocess.h"

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <system_error>

#include "absl/strings/match.h"
#include "gtest/gtest.h"

namespace rdmascope {

Subprocess::Subprocess(const std::vector<std::string>& argv) {
  std::vector<char*> arguments;
  arguments.reserve(argv.size() + 1);
  for (const std::string& argument : argv) {
    arguments.push_back(const_cast<char*>(argument.c_str()));
  }
  arguments.push_back(nullptr);
  const std::string out = dir_.Write("out", "");
  const std::string err = dir_.Write("err", "");

  pid_ = fork();
  if (pid_ < 0) throw std::system_error(errno, std::generic_category(), "fork");
  if (pid_ > 0) return;
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  dup2(open("/dev/null", O_RDONLY | O_CLOEXEC), STDIN_FILENO);
  dup2(open(out.c_str(), O_WRONLY | O_CLOEXEC), STDOUT_FILENO);
  dup2(open(err.c_str(), O_WRONLY | O_CLOEXEC), STDERR_FILENO);
  execvp(arguments[0], arguments.data());
  _exit(127);
}

bool Subprocess::Running() {
  Reap(WNOHANG);
  return !exit_code_;
}

int Subprocess::Wait() {
  while (!exit_code_) Reap(0);
  return *exit_code_;
}

int Subprocess::Stop(int signal) {
  if (Running()) kill(pid_, signal);
  return Wait();
}

void Subprocess::Reap(int options) {
  int status = 0;
  if (exit_code_ || waitpid(pid_, &status, options) != pid_) return;
  exit_code_ = WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
  // Most tests would not notice that a program which they kill had died before.
  const std::string log = err();
  if (absl::StrContains(log, "Sanitizer: ") ||
      absl::StrContains(log, ": runtime error: ")) {
    ADD_FAILURE() << "a sanitizer stopped a program:\n" << log;
  }
}

}  // namespace rdmascope
