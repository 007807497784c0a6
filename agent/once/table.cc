// The format for people. It shows all signals, but only the raw counters that
// are not zero; JSON has them all.

#include <algorithm>
#include <map>
#include <span>
#include <string>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "agent/once/render.h"
#include "agent/once/report.h"
#include "common/metrics/exposition.h"
#include "common/metrics/vocabulary.h"
#include "common/proto_time.h"
#include "common/protocol.h"
#include "common/resource_types.h"

namespace rdmascope {
namespace {

using Row = std::vector<std::string>;

// Indented, with aligned columns, less those that have only a heading.
std::string Columns(const std::vector<Row>& rows) {
  if (rows.size() < 2) return "";
  std::vector<size_t> widths(rows[0].size());
  for (const Row& row : std::span(rows).subspan(1)) {
    for (size_t i = 0; i < row.size(); ++i) {
      if (row[i].empty()) continue;
      widths[i] = std::max({widths[i], row[i].size(), rows[0][i].size()});
    }
  }
  std::string text = "\n";
  for (const Row& row : rows) {
    for (size_t i = 0; i < row.size(); ++i) {
      if (widths[i] == 0) continue;
      absl::StrAppendFormat(&text, "  %-*s", static_cast<int>(widths[i]),
                            row[i]);
    }
    text.erase(text.find_last_not_of(' ') + 1);
    text += '\n';
  }
  return text;
}

// The parts that are not empty.
std::string Join(Row parts, absl::string_view separator = ", ") {
  std::erase(parts, "");
  return absl::StrJoin(parts, separator);
}

std::string Named(absl::string_view name, const std::string& value) {
  return value.empty() ? "" : absl::StrCat(name, " ", value);
}

std::string PortCell(uint32_t port) {
  return port == 0 ? "all" : absl::StrCat(port);
}

Row SignalRow(const v1::SignalReport& signal) {
  constexpr const char* kStates[] = {"unknown", "down",   "initializing",
                                     "armed",   "active", "active, deferring"};
  Row row = {
      PortCell(signal.port()), signal.name(),   FormatNumber(signal.value()),
      signal.unit(),           signal.tenant(), signal.job(),
      signal.instance()};
  if (signal.saturated()) {
    row[2] = "unknown";
    row[3] = "(saturated)";
  } else if (signal.name() == "port_state" &&
             signal.value() < std::size(kStates)) {
    row[3] =
        absl::StrCat("(", kStates[static_cast<size_t>(signal.value())], ")");
  } else if (signal.name() == "link_rate") {
    absl::StrAppend(&row[3], " (", signal.value() * 8 / 1e9, " Gb/s)");
  }
  return row;
}

// Of a device or of the host.
template <typename Report>
std::string Readings(const Report& report) {
  std::vector<Row> signals = {
      {"PORT", "SIGNAL", "VALUE", "UNIT", "TENANT", "JOB", "INSTANCE"}};
  for (const v1::SignalReport& signal : report.signals())
    signals.push_back(SignalRow(signal));
  std::vector<Row> counters = {{"PORT", "COUNTER (NOT ZERO)", "VALUE", "UNIT",
                                "TENANT", "JOB", "INSTANCE"}};
  for (const v1::CounterReport& counter : report.counters()) {
    if (counter.value() == 0 || counter.scope() == scope::kStatus) continue;
    counters.push_back(
        {PortCell(counter.port()),
         absl::StrCat(counter.scope(), "/", counter.name()),
         absl::StrCat(counter.value()),
         Join({counter.unit(), counter.saturated() ? "(saturated)" : ""}, " "),
         counter.tenant(), counter.job(), counter.instance()});
  }
  return Columns(signals) + Columns(counters);
}

// Only EFA has slots.
bool Applies(const ResourceType& type, const v1::Device& device) {
  return type.name != "ah_slots" || device.driver() == "efa";
}

Row CountsRow(Row row, const v1::ResourceCounts& counts,
              const v1::Device& device) {
  for (const ResourceType& type : ResourceTypes()) {
    const std::optional<uint64_t> count = type.In(counts);
    const bool estimated =
        type.name == "ah" && counts.ah_method() != v1::AH_METHOD_EXACT;
    row.push_back(count ? absl::StrCat(estimated ? "~" : "", *count)
                  : Applies(type, device) ? "?"
                                          : "");
  }
  return row;
}

Row LimitsRow(const v1::Device& device) {
  Row row = {"(limit)", "", "", ""};
  // Where there are slots, the limit for AHs is on them.
  const bool slots = Applies(*FindResourceType("ah_slots"), device);
  const absl::string_view ah_column = slots ? "ah_slots" : "ah";
  for (const ResourceType& type : ResourceTypes()) {
    const auto limit = device.limits().find(
        type.name == ah_column ? "ah" : std::string(type.name));
    const bool shown =
        limit != device.limits().end() && !(slots && type.name == "ah");
    row.push_back(shown ? absl::StrCat(limit->second) : "");
  }
  return row;
}

Row ProcessCells(const v1::Process& process) {
  return {process.tenant(), process.job(),
          process.pid() == 0 ? "" : absl::StrCat(process.pid()),
          process.command()};
}

std::string Resources(const v1::DeviceReport& report) {
  if (!report.has_resources()) return "";
  const v1::Device& device = report.device();
  std::vector<Row> rows = {{"TENANT", "JOB", "PID", "COMMAND"}};
  for (const ResourceType& type : ResourceTypes()) {
    rows[0].push_back(absl::AsciiStrToUpper(type.name));
  }
  for (const v1::OwnerReport& owner : report.owners()) {
    rows.push_back(
        CountsRow(ProcessCells(owner.process()), owner.counts(), device));
  }
  rows.push_back(
      CountsRow({"(total)", "", "", ""}, report.resources(), device));
  if (!device.limits().empty()) rows.push_back(LimitsRow(device));
  return Columns(rows) + "  ~ is an estimate; ? is not visible\n";
}

// Such as ">=" before a lower bound.
std::string AtLeast(bool lower_bound, const absl::AlphaNum& value) {
  return absl::StrCat(lower_bound ? ">=" : "", value);
}

std::string AhDetails(const v1::DeviceReport& report) {
  std::vector<Row> rows = {{"TENANT", "JOB", "PID", "COMMAND", "AHS MADE",
                            "DESTROYED", "OLDEST", "DESTINATIONS", "FAILED"}};
  for (const v1::OwnerReport& owner : report.owners()) {
    const v1::AhDetail& detail = owner.ah_detail();
    if (!owner.has_ah_detail() ||
        (owner.counts().ah() == 0 && detail.creates() == 0 &&
         detail.failures().empty())) {
      continue;
    }
    Row& row = rows.emplace_back(ProcessCells(owner.process()));
    row.push_back(detail.has_creates() ? absl::StrCat(detail.creates()) : "?");
    row.push_back(detail.has_destroys() ? absl::StrCat(detail.destroys())
                                        : "?");
    row.push_back(
        detail.has_oldest_age()
            ? AtLeast(detail.older_than_tracing() > 0,
                      absl::FormatDuration(absl::Trunc(
                          FromProto(detail.oldest_age()), absl::Seconds(1))))
            : "");
    row.push_back(detail.has_distinct_destinations()
                      ? AtLeast(detail.unknown_destinations() > 0,
                                detail.distinct_destinations())
                      : "?");
    row.push_back(
        absl::StrJoin(std::map<std::string, uint64_t>(detail.failures().begin(),
                                                      detail.failures().end()),
                      ", ", absl::PairFormatter(" ")));
  }
  return Columns(rows);
}

std::string Device(const v1::DeviceReport& report) {
  const v1::Device& device = report.device();
  std::string text = absl::StrCat(
      "\nDevice ", device.name(), ": ",
      Join({Named("driver",
                  device.driver().empty() ? "unknown" : device.driver()),
            Named("firmware", device.firmware_version()),
            Named("PCI", device.pci_address()),
            device.virtual_function() ? "virtual function" : ""}),
      "\n");
  if (device.has_assignment()) {
    const v1::Assignment& to = device.assignment();
    absl::StrAppend(
        &text, "  ",
        Join({"assigned to another network namespace", to.network_namespace(),
              Named("tenant", to.tenant()), Named("job", to.job())}),
        "\n");
  }
  for (const v1::Port& port : device.ports()) {
    absl::StrAppend(&text, "  ",
                    Join({absl::StrCat("port ", port.number()),
                          Named("link layer", port.link_layer()),
                          Named("interface", port.netdev())}),
                    "\n");
  }
  return text + Readings(report) + Resources(report) + AhDetails(report);
}

std::string Source(const v1::SourceStatus& source) {
  std::string text = absl::StrCat("  ", source.source(), ": ",
                                  StateName(source.state()), "\n");
  for (const v1::Problem& problem : source.problems()) {
    const std::string where =
        Join({problem.device(),
              problem.port() == 0 ? "" : absl::StrCat("port ", problem.port()),
              Join({problem.scope(), problem.counter()}, "/")},
             " ");
    absl::StrAppend(&text, "    ", Join({where, problem.cause()}, ": "),
                    problem.recovered() ? " (read by another source)\n" : "\n");
  }
  return text;
}

}  // namespace

std::string RenderTable(const v1::Host& host, const Snapshot& snapshot) {
  const v1::HostReport report = MakeReport(host, snapshot);
  Row facts = {Named("id", host.id()), Named("kernel", host.kernel_release()),
               Named("tenant", host.tenant())};
  for (const auto& [key, value] : std::map<std::string, std::string>(
           host.labels().begin(), host.labels().end())) {
    facts.push_back(absl::StrCat(key, "=", value));
  }
  std::string text =
      absl::StrCat("Host ", host.name(), ": ", Join(facts), "\n");
  if (report.devices().empty()) text += "\nNo RDMA devices found.\n";
  for (const v1::DeviceReport& device : report.devices())
    text += Device(device);
  if (const std::string readings = Readings(report); !readings.empty()) {
    text += "\nWhole host\n" + readings;
  }
  if (!report.sources().empty()) text += "\nSources\n";
  for (const v1::SourceStatus& source : report.sources())
    text += Source(source);
  return text;
}

}  // namespace rdmascope
