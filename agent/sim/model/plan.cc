#include "agent/sim/model/plan.h"

#include "absl/strings/str_cat.h"

namespace rdmascope::sim {
namespace {

constexpr size_t kMaxNamesListed = 6;

std::string Names(const Plan& plan, const std::vector<DeviceRef>& devices) {
  std::string text;
  for (size_t i = 0; i < std::min(devices.size(), kMaxNamesListed); ++i)
    absl::StrAppend(&text, i > 0 ? ", " : "", plan.Name(devices[i]));
  if (devices.size() > kMaxNamesListed)
    absl::StrAppend(&text, " and ", devices.size() - kMaxNamesListed, " more");
  return text;
}

std::string Clock(const Plan& plan, Seconds time) {
  return absl::FormatTime("%Y-%m-%dT%H:%M:%SZ", plan.TimeAt(time),
                          absl::UTCTimeZone());
}

}  // namespace

std::string Plan::DeviceName(const DeviceRef& device) const {
  return absl::StrCat(hosts[device.host].machine.hardware->driver, "_",
                      device.device);
}

std::string Plan::Name(const DeviceRef& device) const {
  const std::string& host = hosts[device.host].name;
  return device.device == kEveryDevice
             ? host
             : absl::StrCat(host, " ", DeviceName(device));
}

double Plan::HostDays() const {
  Seconds total = 0;
  for (const HostPlan& host : hosts) total += host.life.Overlap({0, length});
  return total / kDay;
}

std::string Plan::Address(const DeviceRef& device) const {
  const uint32_t number = hosts[device.host].number;
  return absl::StrCat("10.", 2 * device.device + number / 50'000, ".",
                      number % 50'000 / 250, ".", number % 250 + 1);
}

std::string Describe(const Plan& plan, const Fault& fault) {
  const JobPlan& job = plan.jobs[fault.job];
  std::string text = absl::StrCat("Injected ", fault.kind, " since ",
                                  Clock(plan, fault.period.from));
  if (fault.period.until < plan.length)
    absl::StrAppend(&text, " until ", Clock(plan, fault.period.until));
  absl::StrAppend(&text, ": tenant ", job.tenant, ", job ", job.name, ", ",
                  fault.description, ". Sources: ", Names(plan, fault.sources));
  if (!fault.victims.empty())
    absl::StrAppend(&text, ". Victims: ", Names(plan, fault.victims));
  if (fault.duty == Fault::kMustNotPage) {
    absl::StrAppend(&text, ". Delivered late, and must not page");
  } else if (fault.duty == Fault::kMayOpen) {
    absl::StrAppend(&text, ". Need not be reported");
  } else if (fault.deadline < kForever) {
    absl::StrAppend(&text, ". Deadline: ", Clock(plan, fault.deadline));
  }
  return text;
}

std::string DescribeFaults(const Plan& plan) {
  std::string text;
  for (const Fault& fault : plan.faults)
    absl::StrAppend(&text, Describe(plan, fault), "\n");
  return text.empty() ? "Injected no fault\n" : text;
}

}  // namespace rdmascope::sim
