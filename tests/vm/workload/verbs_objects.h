#ifndef RDMASCOPE_TESTS_VM_WORKLOAD_VERBS_OBJECTS_H_
#define RDMASCOPE_TESTS_VM_WORKLOAD_VERBS_OBJECTS_H_

#include <infiniband/verbs.h>

#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"

namespace rdmascope {

absl::StatusOr<std::shared_ptr<ibv_context>> OpenDevice(
    const std::string& name);

// One protection domain and the objects made on it. The types are "ah", "qp"
// (UD), "srd_qp" (EFA's driver QP), "mr", "srq" and "cq".
class VerbsObjects {
 public:
  static constexpr size_t kMrBytes = 8192;

  // AHs go to `peers` destinations in turn.
  static absl::StatusOr<VerbsObjects> Create(
      const std::shared_ptr<ibv_context>& context, int peers);

  // QPs need a CQ to have been added first.
  absl::Status Add(const std::string& type, int count);

  // Destroys the newest objects of a type.
  void Remove(const std::string& type, int count);

  // The totals, such as "ah=100 cq=1".
  static std::string Counts(std::span<const VerbsObjects> pds);

 private:
  // Each handle keeps alive those that it was made from.
  using Handle = std::shared_ptr<void>;

  VerbsObjects(std::shared_ptr<ibv_pd> pd, int peers)
      : pd_(std::move(pd)), peers_(peers) {}

  absl::StatusOr<Handle> Make(const std::string& type);
  absl::StatusOr<Handle> MakeAh();
  absl::StatusOr<Handle> MakeQp(bool srd);
  absl::StatusOr<Handle> MakeMr();

  std::shared_ptr<ibv_pd> pd_;
  std::optional<ibv_gid_entry> source_;
  int peers_;
  int next_peer_ = 0;
  std::map<std::string, std::vector<Handle>> objects_;
};

}  // namespace rdmascope

#endif  // RDMASCOPE_TESTS_VM_WORKLOAD_VERBS_OBJECTS_H_
