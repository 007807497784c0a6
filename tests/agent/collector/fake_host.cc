#include "tests/agent/collector/fake_host.h"

#include <filesystem>
#include <stdexcept>

#include "absl/strings/str_cat.h"
#include "agent/sources/sysfs/sysfs_source.h"

namespace rdmascope {

namespace fs = std::filesystem;

FakeHost::FakeHost() : seconds_(std::make_shared<std::atomic<int64_t>>(1000)) {
  options_.sysfs_root = root_.path();
  options_.sources = {SysfsSource()};
  options_.device_timeout = absl::Minutes(2);
  options_.clock = [seconds = seconds_] {
    return absl::Seconds(seconds->load());
  };
}

std::string FakeHost::Path(const std::string& path) const {
  return root_.Path("class/infiniband/" + path);
}

void FakeHost::Write(const std::string& path, const std::string& line) const {
  root_.Write("class/infiniband/" + path, line + "\n");
}

void FakeHost::Replace(const std::string& path, const std::string& line) const {
  fs::rename(root_.Write("replacement", line + "\n"), Path(path));
}

void FakeHost::Link(const std::string& path, const std::string& target) const {
  fs::create_directories(fs::path(Path(path)).parent_path());
  fs::remove(Path(path));
  fs::create_symlink(target, Path(path));
}

void FakeHost::WriteRefusing(const std::string& path) const {
  Link(path, "/sys/class/net/lo/speed");
}

void FakeHost::Remove(const std::string& path) const {
  fs::remove_all(Path(path));
}

void FakeHost::AddPort(const std::string& device, int port,
                       const std::string& link_layer) const {
  const std::string path = absl::StrCat(device, "/ports/", port, "/");
  Write(path + "state", "4: ACTIVE");
  Write(path + "phys_state", "5: LinkUp");
  Write(path + "rate", "100 Gb/sec (4X EDR)");
  Write(path + "link_layer", link_layer);
  Write(path + "counters/port_xmit_data", "1");
}

const Snapshot& FakeHost::Collect() {
  if (!collector_) collector_.emplace(options_);
  *seconds_ += absl::ToInt64Seconds(options_.interval);
  return collector_->Collect(absl::FromUnixSeconds(*seconds_));
}

const DeviceSnapshot& DeviceNamed(const Snapshot& snapshot,
                                  const std::string& name) {
  for (const DeviceSnapshot& device : snapshot.devices) {
    if (device.device.name() == name) return device;
  }
  throw std::out_of_range("no device " + name);
}

const v1::SourceStatus& StatusOf(const Snapshot& snapshot,
                                 const std::string& source) {
  for (const v1::SourceStatus& status : snapshot.sources) {
    if (status.source() == source) return status;
  }
  throw std::out_of_range("no source " + source);
}

std::vector<std::string> DeviceNames(const Snapshot& snapshot) {
  std::vector<std::string> names;
  names.reserve(snapshot.devices.size());
  for (const DeviceSnapshot& device : snapshot.devices) {
    names.push_back(device.device.name());
  }
  return names;
}

Counters CountersOf(const Snapshot& snapshot, const std::string& device,
                    uint32_t port, const std::string& scope) {
  Counters counters;
  for (const Reading& reading : DeviceNamed(snapshot, device).readings) {
    if (reading.port != port || reading.scope != scope) continue;
    if (!counters.empty()) throw std::logic_error("two readings of " + scope);
    for (size_t i = 0; i < reading.names->size(); ++i) {
      counters[(*reading.names)[i]] = reading.values.at(i);
    }
  }
  return counters;
}

std::vector<std::string> ProblemsOf(const Snapshot& snapshot,
                                    const std::string& source) {
  std::vector<std::string> lines;
  for (const v1::Problem& problem : StatusOf(snapshot, source).problems()) {
    lines.push_back(absl::StrCat(problem.device(), "/", problem.port(), "/",
                                 problem.scope(), "/", problem.counter(), ": ",
                                 problem.cause(),
                                 problem.recovered() ? " (recovered)" : ""));
  }
  return lines;
}

Source OnPlainFiles(Source source) {
  source.reads_plain_files = true;
  return source;
}

}  // namespace rdmascope
