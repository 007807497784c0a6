#ifndef RDMASCOPE_COMMON_UNIQUE_FD_H_
#define RDMASCOPE_COMMON_UNIQUE_FD_H_

#include <unistd.h>

#include <utility>

namespace rdmascope {

// Owns a file descriptor, or nothing if given a negative number.
class UniqueFd {
 public:
  UniqueFd() = default;
  explicit UniqueFd(int fd) : fd_(fd) {}
  UniqueFd(UniqueFd&& other) noexcept : fd_(std::exchange(other.fd_, -1)) {}
  UniqueFd& operator=(UniqueFd other) noexcept {
    std::swap(fd_, other.fd_);
    return *this;
  }
  ~UniqueFd() {
    if (valid()) close(fd_);
  }

  bool valid() const { return fd_ >= 0; }
  int get() const { return fd_; }

 private:
  int fd_ = -1;
};

}  // namespace rdmascope

#endif  // RDMASCOPE_COMMON_UNIQUE_FD_H_
