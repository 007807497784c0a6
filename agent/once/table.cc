// The format for people. It shows all signals, but only the raw counters that
// are not zero; JSON has them all.

#include <algorithm>
#include <map>
#include <string>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "agent/once/render.h"
#include "agent/once/report.h"
#include "common/protocol.h"
#include "common/resource_types.h"

namespace rdmascope {
namespace {

using Row = std::vector<std::string>;

// Indented, with aligned columns. Empty if there is only the heading.
std::string Columns(const std::vector<Row>& rows) {
  if (rows.size() < 2) return "";
  std::vector<size_t> widths(rows[0].size());
  for (const Row& row : rows) {
    for (size_t i = 0; i < row.size(); ++i)
      widths[i] = std::max(widths[i], row[i].size());
  }
  std::string text = "\n";
  for (const Row& row : rows) {
    for (size_t i = 0; i < row.size(); ++i) {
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
  Row row = {PortCell(signal.port()), signal.name(),
             FormatNumber(signal.value()), signal.unit()};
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

std::string Readings(const v1::DeviceReport& report) {
  std::vector<Row> signals = {{"PORT", "SIGNAL", "VALUE", "UNIT"}};
  for (const v1::SignalReport& signal : report.signals())
    signals.push_back(SignalRow(signal));
  std::vector<Row> counters = {{"PORT", "COUNTER (NOT ZERO)", "VALUE", "UNIT"}};
  for (const v1::CounterReport& counter : report.counters()) {
    if (counter.value() == 0 || counter.scope() == scope::kStatus) continue;
    counters.push_back(
        {PortCell(counter.port()),
         absl::StrCat(counter.scope(), "/", counter.name()),
         absl::StrCat(counter.value()),
         Join({counter.unit(), counter.saturated() ? "(saturated)" : ""},
              " ")});
  }
  return Columns(signals) + Columns(counters);
}

Row CountsRow(Row row, const v1::ResourceCounts& counts) {
  for (const ResourceType& type : ResourceTypes()) {
    const std::optional<uint64_t> count = type.In(counts);
    const bool estimated =
        type.name == "ah" && counts.ah_method() != v1::AH_METHOD_EXACT;
    row.push_back(count ? absl::StrCat(estimated ? "~" : "", *count) : "?");
  }
  return row;
}

std::string Resources(const v1::DeviceReport& report) {
  if (!report.has_resources()) return "";
  std::vector<Row> rows = {{"TENANT", "JOB", "PID", "COMMAND"}};
  Row limits = {"(limit)", "", "", ""};
  for (const ResourceType& type : ResourceTypes()) {
    rows[0].push_back(absl::AsciiStrToUpper(type.name));
    const auto limit = report.device().limits().find(std::string(type.name));
    limits.push_back(limit == report.device().limits().end()
                         ? ""
                         : absl::StrCat(limit->second));
  }
  for (const v1::OwnerReport& owner : report.owners()) {
    const v1::Process& process = owner.process();
    rows.push_back(
        CountsRow({process.tenant(), process.job(),
                   process.pid() == 0 ? "" : absl::StrCat(process.pid()),
                   process.command()},
                  owner.counts()));
  }
  rows.push_back(CountsRow({"(total)", "", "", ""}, report.resources()));
  if (!report.device().limits().empty()) rows.push_back(limits);
  return Columns(rows) + "  ~ is an estimate; ? is not visible\n";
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
  return text + Readings(report) + Resources(report);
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
  if (!report.sources().empty()) text += "\nSources\n";
  for (const v1::SourceStatus& source : report.sources())
    text += Source(source);
  return text;
}

}  // namespace rdmascope
