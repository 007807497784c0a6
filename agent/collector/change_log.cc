#include "agent/collector/change_log.h"

#include "absl/algorithm/container.h"
#include "absl/strings/str_cat.h"

namespace rdmascope {
namespace {

std::string Describe(const std::string& source, const v1::Problem& problem) {
  std::string text = source;
  if (!problem.device().empty()) {
    absl::StrAppend(&text, " on ", problem.device());
  }
  if (problem.port() != 0) absl::StrAppend(&text, " port ", problem.port());
  if (!problem.counter().empty()) {
    absl::StrAppend(&text, " (", problem.counter(), ")");
  }
  absl::StrAppend(&text, ": ", problem.cause(),
                  problem.recovered() ? "; another source reads it" : "");
  return text;
}

}  // namespace

std::vector<ChangeLog::Line> ChangeLog::Update(const Snapshot& snapshot) {
  std::vector<Line> lines;
  UpdateDevices(snapshot, lines);
  UpdateProblems(snapshot, lines);
  return lines;
}

void ChangeLog::UpdateDevices(const Snapshot& snapshot,
                              std::vector<Line>& lines) {
  const auto say = [&](const std::string& id, const auto&... what) {
    lines.push_back({false, absl::StrCat("device ", id, " ", what...)});
  };
  for (const DeviceSnapshot& each : snapshot.devices) {
    const v1::Device& device = each.device;
    const auto [entry, added] = devices_.try_emplace(device.id());
    KnownDevice& known = entry->second;
    if (added) {
      say(device.id(), "found: ", device.name(), ", driver ",
          device.driver().empty() ? "unknown" : device.driver());
    } else if (known.incarnation != device.incarnation()) {
      say(device.id(), "was registered again, as ", device.name());
    } else if (known.name != device.name()) {
      say(device.id(), "was renamed from ", known.name, " to ", device.name());
    }
    if (known.assigned != device.has_assignment()) {
      say(device.id(), device.has_assignment()
                           ? "is in another network namespace"
                           : "is back in the host's network namespace");
    }
    known = {device.name(), device.incarnation(), device.has_assignment()};
  }
  if (devices_.size() == snapshot.devices.size()) return;
  std::erase_if(devices_, [&](const auto& known) {
    const bool gone =
        absl::c_none_of(snapshot.devices, [&](const DeviceSnapshot& each) {
          return each.device.id() == known.first;
        });
    if (gone) say(known.first, "is gone: ", known.second.name);
    return gone;
  });
}

void ChangeLog::UpdateProblems(const Snapshot& snapshot,
                               std::vector<Line>& lines) {
  for (const v1::SourceStatus& status : snapshot.sources) {
    for (const v1::Problem& problem : status.problems()) {
      const auto [entry, added] = problems_.insert_or_assign(
          Describe(status.source(), problem), snapshot.monotonic_time);
      if (added) lines.push_back({!problem.recovered(), entry->first});
    }
  }
  std::erase_if(problems_, [&](const auto& problem) {
    const bool over = snapshot.monotonic_time - problem.second >= kQuietPeriod;
    if (over) lines.push_back({false, "no longer: " + problem.first});
    return over;
  });
}

}  // namespace rdmascope
