#include "aggregator/diagnosis/port_checks.h"

#include <algorithm>

#include "aggregator/query/counter_kind.h"
#include "aggregator/query/wording.h"

namespace rdmascope {
namespace {

constexpr const char* kSignals[] = {
    "port_state",          "link_downs",         "port_down_events",
    "device_fatal_events", "fatal_errors",       "symbol_errors",
    "physical_errors",     "icrc_errors",        "cnp_sent",
    "cnp_received",        "cnp_ignored",        "pause_sent",
    "pause_received",      "pause_sent_seconds", "pause_received_seconds",
    "xmit_wait",           "tx_drops",           "rx_drops",
    "retransmits",         "timeouts",           "out_of_sequence",
    "retries_exceeded",    "unresponsive_peers", "impaired_peers",
    "cm_timeouts"};

// What a port must show, by any one of some signals, to be called healthy.
struct Essential {
  absl::string_view link_layer;  // Empty for every port.
  absl::string_view what;
  absl::string_view signals[3];
};

constexpr Essential kEssentials[] = {
    {"", "The state of the link", {"port_state"}},
    {"", "Packet loss", {"retransmits", "timeouts", "retries_exceeded"}},
    {"Ethernet", "PFC pausing", {"pause_received", "pause_received_seconds"}},
    {"Ethernet", "Congestion (CNPs)", {"cnp_sent", "cnp_received"}},
    {"InfiniBand", "Waiting for credits", {"xmit_wait"}},
};

bool HasEthernet(const v1::Device& device) {
  return std::ranges::count(device.ports(), "Ethernet", &v1::Port::link_layer) >
         0;
}

}  // namespace

PortChecks::PortChecks() {
  for (const char* name : kSignals) {
    Sign sign{*Measure::Parse(name, "")};
    sign.check.set_signal(name);
    sign.check.set_unit(std::string(sign.measure.signal()->unit));
    needs_.Include(sign.measure.Required());
    signs_.push_back(std::move(sign));
  }
}

absl::Status PortChecks::Add(const HostView& view, const Footprint& footprint,
                             CoverageBuilder& coverage) {
  // The same host, seen only where and while it was used.
  const Window span =
      FiltersOwners(view.filter()) ? footprint.Span() : view.window();
  HostHistory history = view.history();
  std::erase_if(history.presence, [&](const Presence& stretch) {
    return stretch.time.first > span.end;
  });
  v1::Filter filter;
  *filter.mutable_ports() = view.filter().ports();
  for (const auto& [id, times] : footprint.devices) filter.add_devices(id);
  const HostView used(history, span, filter);

  std::map<std::string, const v1::Device*> devices;
  const auto list_devices = [&](const Inventory& inventory) {
    for (const auto& device : inventory.devices) {
      if (used.Wants(*device, 0)) devices[device->id()] = device.get();
    }
  };
  for (const Presence* stretch : used.presence())
    list_devices(*stretch->inventory);
  const bool ethernet = std::ranges::any_of(
      devices, [](const auto& entry) { return HasEthernet(*entry.second); });
  coverage.AddHost(
      used, {.counter = needs_.counter, .scope = [&](absl::string_view scope) {
               return needs_.scope(scope) &&
                      (ethernet || scope != scope::kEthtool);
             }});
  Seen seen;
  for (Sign& sign : signs_) {
    RETURN_IF_ERROR(Check(used, footprint, sign, coverage, seen));
  }
  for (const auto& [id, device] : devices) NoteLacks(used, *device, seen);
  return absl::OkStatus();
}

absl::Status PortChecks::Check(const HostView& view, const Footprint& footprint,
                               Sign& sign, CoverageBuilder& coverage,
                               Seen& seen) {
  ASSIGN_OR_RETURN(
      const auto feeds,
      sign.measure.Feeds(view, [&](const Chunk& chunk, const auto&) {
        return chunk.values.constant() &&
               chunk.time().first > view.window().start;
      }));
  v1::Check& check = sign.check;
  // A port's rate is the sum of its counters' at each reading.
  std::map<Seen::key_type, std::map<UnixMs, double>> rates;
  for (const Feed& feed : feeds) {
    const Seen::key_type port(feed.series.device_id(), feed.series.port());
    if (!CountsUp(feed.counter.kind)) {
      feed.Report(view, {}, coverage);
      seen[port].insert(sign.measure.signal()->name);
      continue;
    }
    const TimeSet& times = footprint.devices.at(port.first);
    std::vector<Interval> intervals = feed.OwnIntervals();
    std::erase_if(intervals, [&](const Interval& interval) {
      return !times.Overlaps({interval.start, interval.end});
    });
    feed.Report(view, intervals, coverage);
    for (const Interval& interval : intervals) {
      if (!CountsIn(interval, view.window())) continue;
      check.set_total(check.total() + static_cast<double>(interval.increase) *
                                          feed.counter.scale);
      rates[port][interval.end] += interval.rate() * feed.counter.scale;
    }
  }
  for (const auto& [port, by_time] : rates) {
    seen[port].insert(sign.measure.signal()->name);
    check.set_ports(check.ports() + 1);
    check.set_peak_rate(check.peak_rate());
    for (const auto& [time, rate] : by_time) {
      if (rate <= check.peak_rate()) continue;
      check.set_peak_rate(rate);
      check.set_peak_host(view.host().name());
      check.set_peak_device(view.DeviceName(port.first));
      *check.mutable_peak_time() = ToTimestamp(time);
    }
  }
  return absl::OkStatus();
}

void PortChecks::NoteLacks(const HostView& view, const v1::Device& device,
                           Seen& seen) {
  for (const v1::Port& port : device.ports()) {
    if (!view.Wants(device, port.number())) continue;
    ++ports_;
    const auto has = [&](absl::string_view signal) {
      return seen[{device.id(), port.number()}].contains(signal) ||
             seen[{device.id(), 0}].contains(signal);
    };
    for (const Essential& essential : kEssentials) {
      const bool applies = essential.link_layer.empty() ||
                           essential.link_layer == port.link_layer();
      if (!applies || std::ranges::any_of(essential.signals, has)) continue;
      Lack& lack = lacks_[essential.what];
      if (lack.ports++ > 0) continue;
      lack.example =
          absl::StrCat(view.host().name(), " ", view.DeviceName(device.id()),
                       " port ", port.number());
    }
  }
}

void PortChecks::Finish(v1::DiagnoseResponse& response) const {
  for (const Sign& sign : signs_) {
    if (sign.check.ports() > 0) *response.add_checks() = sign.check;
  }
  for (const auto& [what, lack] : lacks_) {
    response.add_blind_spots(absl::StrCat(
        what, " was not observed on ", lack.example,
        lack.ports > 1 ? " and " + Count(lack.ports - 1, "other port") : "",
        "."));
  }
}

}  // namespace rdmascope
