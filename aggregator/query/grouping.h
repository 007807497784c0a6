#ifndef RDMASCOPE_AGGREGATOR_QUERY_GROUPING_H_
#define RDMASCOPE_AGGREGATOR_QUERY_GROUPING_H_

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "aggregator/query/device_users.h"
#include "aggregator/query/fleet_scan.h"
#include "aggregator/query/host_view.h"

namespace rdmascope {

// Something to be put in a group.
struct Member {
  const HostView& view;
  // As they were at the time.
  const v1::Host& host;
  const v1::Device& device;
  uint32_t port = 0;
  const Users& users;
  absl::string_view instance;
};

// A request's group_by.
class Grouping {
 public:
  using Names = google::protobuf::RepeatedPtrField<std::string>;

  // `valid` lists the names that this request takes, besides "label:NAME".
  static absl::StatusOr<Grouping> Parse(
      const Names& names, std::span<const absl::string_view> usual,
      std::span<const absl::string_view> valid);

  bool Has(absl::string_view name) const;
  bool HasOwners() const { return Has("tenant") || Has("job"); }

  // Whether all that a host has, under one set of labels, is in one group.
  bool KeepsHostsWhole() const;

  // Equal within a group, and sorts groups by each name in turn.
  std::string Key(const Member& member) const;
  void AppendKey(const Member& member, SortKey& key) const;

  // `key` starts with a result of Key().
  void Describe(absl::string_view key,
                google::protobuf::Map<std::string, std::string>& group) const;

  // Has the scan warn of labels that no host has.
  void ExpectLabels(FleetScan& scan) const;

 private:
  // The first are in the order of kNames.
  enum Kind {
    kHost,
    kDevice,
    kPort,
    kDriver,
    kTenant,
    kJob,
    kInstance,
    kLabel,
    kOther
  };

  struct Part {
    std::string name;
    Kind kind = kOther;
    std::string label;
  };

  void Add(absl::string_view name);

  std::vector<Part> parts_;
};

}  // namespace rdmascope

#endif  // RDMASCOPE_AGGREGATOR_QUERY_GROUPING_H_
