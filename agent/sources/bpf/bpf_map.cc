#include "agent/sources/bpf/bpf_map.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <fcntl.h>

#include <algorithm>
#include <cerrno>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "common/status_macros.h"

namespace rdmascope {
namespace {

constexpr size_t kBatchBytes = 128 << 10;

bool IsPerCpu(uint32_t type) {
  return type == BPF_MAP_TYPE_PERCPU_ARRAY ||
         type == BPF_MAP_TYPE_PERCPU_HASH ||
         type == BPF_MAP_TYPE_LRU_PERCPU_HASH;
}

}  // namespace

UniqueFd Duplicate(int fd) { return UniqueFd(fcntl(fd, F_DUPFD_CLOEXEC, 0)); }

absl::StatusOr<BpfMap> BpfMap::FromFd(UniqueFd fd) {
  bpf_map_info info = {};
  uint32_t size = sizeof(info);
  if (const int result = bpf_obj_get_info_by_fd(fd.get(), &info, &size)) {
    return absl::ErrnoToStatus(-result, "cannot open a BPF map");
  }
  BpfMap map;
  map.fd_ = std::move(fd);
  map.name_ = info.name;
  map.key_size_ = info.key_size;
  map.value_size_ = info.value_size;
  map.capacity_ = info.max_entries;
  if (IsPerCpu(info.type)) {
    const int cpus = libbpf_num_possible_cpus();
    if (cpus < 0) return absl::ErrnoToStatus(-cpus, "cannot count the CPUs");
    map.cpus_ = cpus;
  }
  return map;
}

absl::Status BpfMap::ForEachRaw(
    size_t key_size, size_t value_size,
    absl::FunctionRef<void(const void*, const void*)> visit) const {
  RETURN_IF_ERROR(CheckSizes(key_size, value_size));
  const size_t copies = std::max(cpus_, 1U);
  const size_t stride = cpus_ == 0 ? value_size : (value_size + 7) / 8 * 8;
  size_t batch = std::clamp<size_t>(kBatchBytes / (key_size + copies * stride),
                                    1, capacity_);
  std::vector<std::byte> keys;
  std::vector<std::byte> values;
  // A bucket's number in a hash map, and an index in an array.
  uint32_t position = 0;
  for (uint32_t* from = nullptr;;) {
    keys.resize(batch * key_size);
    values.resize(batch * copies * stride);
    uint32_t count = batch;
    const int result = bpf_map_lookup_batch(fd(), from, &position, keys.data(),
                                            values.data(), &count, nullptr);
    if (result == -ENOSPC) {  // One bucket holds more than a batch.
      batch *= 2;
      continue;
    }
    if (result != -ENOENT) RETURN_IF_ERROR(Outcome(result, "read"));
    for (size_t i = 0; i < count * copies; ++i) {
      visit(&keys[i / copies * key_size], &values[i * stride]);
    }
    if (result == -ENOENT) return absl::OkStatus();
    from = &position;
  }
}

absl::Status BpfMap::GetRaw(Raw key, void* value, size_t value_size) const {
  RETURN_IF_ERROR(CheckSizes(key.size(), cpus_ == 0 ? value_size : 0));
  return Outcome(bpf_map_lookup_elem(fd(), key.data(), value), "read");
}

absl::Status BpfMap::SetRaw(Raw key, Raw value) const {
  RETURN_IF_ERROR(CheckSizes(key.size(), cpus_ == 0 ? value.size() : 0));
  return Outcome(bpf_map_update_elem(fd(), key.data(), value.data(), BPF_ANY),
                 "write to");
}

absl::Status BpfMap::EraseRaw(Raw key) const {
  RETURN_IF_ERROR(CheckSizes(key.size(), value_size_));
  return Outcome(bpf_map_delete_elem(fd(), key.data()), "erase from");
}

absl::Status BpfMap::CheckSizes(size_t key_size, size_t value_size) const {
  if (key_size == key_size_ && value_size == value_size_) {
    return absl::OkStatus();
  }
  return absl::InternalError(
      absl::StrCat("the BPF map ", name_, " has another layout"));
}

absl::Status BpfMap::Outcome(int result, const char* verb) const {
  if (result == 0) return absl::OkStatus();
  return absl::ErrnoToStatus(
      -result, absl::StrCat("cannot ", verb, " the BPF map ", name_));
}

}  // namespace rdmascope
