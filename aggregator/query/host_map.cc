#include "aggregator/query/host_map.h"

#include <algorithm>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <tuple>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "aggregator/query/evaluator.h"
#include "aggregator/store/store.h"

namespace rdmascope {
namespace {

constexpr int kMaxLabelNames = 200;

struct HostValue {
  std::optional<double> value;
  bool partial = false;
};

// By host id.
using Values = absl::flat_hash_map<std::string, HostValue>;

// States do not add up, so each port is a group, and the lowest stands for its
// host.
v1::RankRequest AsRank(const v1::MapHostsRequest& request) {
  v1::RankRequest rank;
  rank.set_signal(request.signal());
  rank.set_counter(request.counter());
  rank.set_function(request.function());
  rank.add_group_by("host");
  if (request.signal() == "port_state") {
    rank.add_group_by("device");
    rank.add_group_by("port");
  }
  return rank;
}

void Keep(const Evaluator& evaluator, const std::string& key,
          const Evaluator::Group& group, Values& values) {
  google::protobuf::Map<std::string, std::string> description;
  evaluator.Describe(key, description);
  auto id = description.find("host_id");
  if (id == description.end()) id = description.find("host");
  HostValue& kept = values[id->second];
  const std::optional<StepValue> total = evaluator.Total(group, 0);
  kept.partial |= !total || total->partial;
  if (total)
    kept.value = std::min(kept.value.value_or(total->value), total->value);
}

bool IsBlind(const HostView& view, const Needs& needs) {
  CoverageBuilder alone(view.window(), view.filter(), StoreStatus());
  alone.AddHost(view, needs);
  return alone.Finish().hosts_blind() > 0;
}

v1::MappedHost Mapped(const HostView& view, const Values& values,
                      const Needs& needs) {
  v1::MappedHost host;
  host.set_name(view.host().name());
  host.set_id(view.host().id());
  host.set_state(view.state());
  host.set_blind(IsBlind(view, needs));
  if (const auto found = values.find(host.id());
      found != values.end() && found->second.value) {
    host.set_value(*found->second.value);
    host.set_partial(found->second.partial);
  }
  return host;
}

}  // namespace

absl::StatusOr<v1::MapHostsResponse> MapHosts(
    const QueryContext& context, const v1::MapHostsRequest& request) {
  ASSIGN_OR_RETURN(const Window window,
                   ParseWindow(request, absl::Minutes(5), context.now));
  ASSIGN_OR_RETURN(
      Evaluator evaluator,
      Evaluator::Parse(AsRank(request), Steps(window, window.length_ms())));
  v1::MapHostsResponse response;
  Values values;
  const auto keep = [&](const std::string& key, const Evaluator::Group& group) {
    Keep(evaluator, key, group, values);
  };
  ASSIGN_OR_RETURN(*response.mutable_coverage(),
                   evaluator.Run(context, request.filter(), nullptr, keep));
  response.set_function(evaluator.FunctionName());
  response.set_unit(evaluator.Unit());

  // This pass finds the hosts that have no value too. It reads no counter,
  // unless events are all that put a tenant on a host.
  ASSIGN_OR_RETURN(const Measure measure,
                   Measure::Parse(request.signal(), request.counter()));
  const Needs needs = measure.Required();
  std::map<std::string, std::vector<v1::MappedHost>> groups;
  absl::flat_hash_map<std::string, int> namesakes;
  std::set<std::string> label_names;
  Needs read;
  if (context.tenant && measure.traced()) read.counter = needs.counter;
  FleetScan scan(context, request.filter(), window);
  RETURN_IF_ERROR(scan.Run(read, [&](const HostView& view) {
    const auto& labels = view.host().labels();
    const auto label = labels.find(request.label());
    groups[label == labels.end() ? "" : label->second].push_back(
        Mapped(view, values, needs));
    for (const auto& [name, value] : labels) label_names.insert(name);
    ++namesakes[view.host().name()];
    return absl::OkStatus();
  }));

  for (auto& [label_value, hosts] : groups) {
    std::ranges::sort(hosts, {}, [](const v1::MappedHost& host) {
      return std::tie(host.name(), host.id());
    });
    v1::HostGroup& group = *response.add_groups();
    group.set_label_value(label_value);
    for (v1::MappedHost& host : hosts) {
      if (namesakes[host.name()] == 1) host.clear_id();
      *group.add_hosts() = std::move(host);
    }
  }
  for (const std::string& name : label_names) {
    if (response.label_names_size() == kMaxLabelNames) break;
    response.add_label_names(name);
  }
  return response;
}

}  // namespace rdmascope
