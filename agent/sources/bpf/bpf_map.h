#ifndef RDMASCOPE_AGENT_SOURCES_BPF_BPF_MAP_H_
#define RDMASCOPE_AGENT_SOURCES_BPF_BPF_MAP_H_

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "common/unique_fd.h"

namespace rdmascope {

// Another descriptor for the same thing. Not valid if that fails.
UniqueFd Duplicate(int fd);

// A map in the kernel. A key or value of the wrong size is an error, and an
// absent key is NotFound.
class BpfMap {
 public:
  BpfMap() = default;
  static absl::StatusOr<BpfMap> FromFd(UniqueFd fd);

  int fd() const { return fd_.get(); }

  // Calls `visit(const Key&, const Value&)` for each entry, and in a per-CPU
  // map for each CPU's value of it. Reads in batches. An entry that is in the
  // map throughout is visited exactly once.
  template <typename Key, typename Value, typename Visit>
  absl::Status ForEach(Visit visit) const {
    return ForEachRaw(sizeof(Key), sizeof(Value),
                      [&](const void* key, const void* value) {
                        visit(*static_cast<const Key*>(key),
                              *static_cast<const Value*>(value));
                      });
  }

  // Get() and Set() are not for per-CPU maps.
  template <typename Value, typename Key>
  absl::StatusOr<Value> Get(const Key& key) const {
    Value value;
    absl::Status status = GetRaw(Bytes(key), &value, sizeof(value));
    if (!status.ok()) return status;
    return value;
  }

  template <typename Key, typename Value>
  absl::Status Set(const Key& key, const Value& value) const {
    return SetRaw(Bytes(key), Bytes(value));
  }

  template <typename Key>
  absl::Status Erase(const Key& key) const {
    return EraseRaw(Bytes(key));
  }

 private:
  using Raw = std::span<const std::byte>;

  template <typename T>
  static Raw Bytes(const T& value) {
    return std::as_bytes(std::span(&value, 1));
  }

  absl::Status ForEachRaw(
      size_t key_size, size_t value_size,
      absl::FunctionRef<void(const void*, const void*)> visit) const;
  absl::Status GetRaw(Raw key, void* value, size_t value_size) const;
  absl::Status SetRaw(Raw key, Raw value) const;
  absl::Status EraseRaw(Raw key) const;
  absl::Status CheckSizes(size_t key_size, size_t value_size) const;
  absl::Status Outcome(int result, const char* verb) const;

  UniqueFd fd_;
  std::string name_;
  uint32_t key_size_ = 0;
  uint32_t value_size_ = 0;
  uint32_t capacity_ = 0;
  // 0 unless it is a per-CPU map.
  uint32_t cpus_ = 0;
};

}  // namespace rdmascope

#endif  // RDMASCOPE_AGENT_SOURCES_BPF_BPF_MAP_H_
