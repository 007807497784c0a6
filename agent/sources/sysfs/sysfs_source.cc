#include "agent/sources/sysfs/sysfs_source.h"

#include <algorithm>
#include <map>
#include <optional>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "agent/sources/os/files.h"
#include "agent/sources/reading_builder.h"
#include "agent/sources/sysfs/attribute.h"
#include "common/cm_scopes.h"
#include "common/protocol.h"
#include "common/text.h"

namespace rdmascope {
namespace {

struct PortDirectory {
  const char* name;
  const char* scope;
  bool has_traffic;
};

constexpr PortDirectory kPortDirectories[] = {
    {"hw_counters", scope::kPort, true},
    {"counters", scope::kCounters, true},
    {"counters_ext", scope::kCountersExt, true},
    {scope::kCmTxMsgs, scope::kCmTxMsgs, false},
    {scope::kCmTxRetries, scope::kCmTxRetries, false},
    {scope::kCmRxMsgs, scope::kCmRxMsgs, false},
    {scope::kCmRxDuplicates, scope::kCmRxDuplicates, false},
};

constexpr char kForeignSysfsHint[] =
    "the kernel shows counters only in the sysfs of the device's own network "
    "namespace; in a container, mount the host's /sys and set --sysfs_root";

// Files of one directory that make one reading.
class FileSet {
 public:
  using Parser = std::optional<uint64_t> (*)(absl::string_view);

  // `directory` is relative to the device's, and ends in a slash.
  FileSet(const std::string& device_path, std::string directory, uint32_t port,
          absl::string_view scope)
      : path_(absl::StrCat(device_path, "/", directory)),
        directory_(std::move(directory)),
        builder_(port, scope) {}

  const std::string& path() const { return path_; }
  uint32_t port() const { return builder_.port(); }
  const std::string& scope() const { return builder_.scope(); }

  void Clear() { files_.clear(); }
  void Add(const std::string& name, Parser parse) {
    files_.push_back({name, Attribute(path_ + name), parse});
  }

  void Read(const Tick& tick, DeviceReport& report) {
    const absl::Duration start = report.Now();
    std::vector<Failure> failures;
    Attribute::Buffer buffer;
    for (File& file : files_) {
      const auto text = file.attribute.Read(tick.monotonic_time, buffer);
      if (!text.ok()) {
        failures.push_back({file.name, std::string(text.status().message())});
      } else if (const std::optional<uint64_t> value = file.parse(*text)) {
        builder_.Add(file.name, *value);
        bad_texts_.erase(file.name);
      } else {
        const auto bad = bad_texts_.try_emplace(file.name, Quoted(*text)).first;
        failures.push_back({file.name, "unexpected text " + bad->second});
      }
    }
    builder_.Finish(start, report);
    ReportFailures(failures, report);
  }

 private:
  struct File {
    std::string name;
    Attribute attribute;
    Parser parse;
  };
  struct Failure {
    absl::string_view name;
    std::string cause;
  };

  void ReportFailures(const std::vector<Failure>& failures,
                      DeviceReport& report) const {
    const bool all_alike =
        failures.size() == files_.size() && failures.size() > 1 &&
        std::all_of(failures.begin(), failures.end(), [&](const Failure& each) {
          return each.cause == failures.front().cause;
        });
    if (all_alike) {
      report.AddProblem(port(), scope(), "",
                        absl::StrCat(directory_, "*: ", failures[0].cause));
      return;
    }
    for (const auto& [name, cause] : failures) {
      report.AddProblem(port(), scope(), name,
                        absl::StrCat(directory_, name, ": ", cause));
    }
  }

  std::string path_;
  std::string directory_;
  ReadingBuilder builder_;
  std::vector<File> files_;
  // Each file's first since it last parsed: a lasting problem keeps its words.
  std::map<std::string, std::string> bad_texts_;
};

// A directory in which every file is a counter. It need not exist.
class CounterDirectory {
 public:
  explicit CounterDirectory(FileSet files)
      : files_(std::move(files)), watch_(files_.path()) {}

  void Read(const Tick& tick, DeviceReport& report) {
    if (report.Has(files_.port(), files_.scope())) return;
    if (watch_.Changed() || !listed_.ok()) listed_ = List();
    if (listed_.ok()) {
      files_.Read(tick, report);
    } else {
      report.AddProblem(files_.port(), files_.scope(), "", listed_.message());
    }
  }

 private:
  absl::Status List() {
    files_.Clear();
    const auto names = ListDirectory(files_.path());
    if (absl::IsNotFound(names.status())) return absl::OkStatus();
    if (!names.ok()) return names.status();
    for (const std::string& name : *names) {
      // That one is a setting: how long the kernel caches the others.
      if (name != "lifespan") files_.Add(name, ParseCounter);
    }
    return absl::OkStatus();
  }

  FileSet files_;
  WatchedDirectory watch_;
  absl::Status listed_;
};

class PortReader {
 public:
  PortReader(const std::string& device_path, uint32_t port)
      : device_path_(device_path),
        directory_(absl::StrCat("ports/", port, "/")),
        status_(device_path, directory_, port, scope::kStatus),
        watch_(status_.path()) {}

  // As of the last Read().
  bool shows_counters() const { return shows_counters_; }

  void Read(const Tick& tick, DeviceReport& report) {
    if (watch_.Changed()) Survey();
    for (auto& [name, counters] : counters_) counters.Read(tick, report);
    status_.Read(tick, report);
    if (!shows_counters_) ReportBlindness(report);
  }

 private:
  void Survey() {
    status_.Clear();
    const auto add_status = [&](const char* name, FileSet::Parser parse) {
      if (Exists(status_.path() + name)) status_.Add(name, parse);
    };
    add_status("state", ParsePortState);
    add_status("phys_state", ParsePhysicalState);
    add_status("rate", ParseRate);

    shows_counters_ = false;
    for (const auto& [name, scope, has_traffic] : kPortDirectories) {
      if (Exists(status_.path() + name)) {
        counters_.try_emplace(
            name, FileSet(device_path_, absl::StrCat(directory_, name, "/"),
                          status_.port(), scope));
        shows_counters_ |= has_traffic;
      } else {
        counters_.erase(name);
      }
    }
  }

  void ReportBlindness(DeviceReport& report) const {
    const uint32_t port = status_.port();
    const std::string& driver = report.device().driver();
    if (!report.Has(port, scope::kPort)) {
      report.AddProblem(port, "", "",
                        absl::StrCat(directory_,
                                     " has no counters: either the driver has "
                                     "none, or they are hidden, as ",
                                     kForeignSysfsHint));
    } else if (driver == "efa" || driver == "mana") {
      report.AddProblem(0, scope::kDevice, "", kForeignSysfsHint);
    } else if (driver != "rxe") {
      report.AddProblem(port, scope::kCounters, "", kForeignSysfsHint);
    }
  }

  std::string device_path_;
  std::string directory_;
  FileSet status_;
  WatchedDirectory watch_;
  std::map<absl::string_view, CounterDirectory> counters_;
  bool shows_counters_ = false;
};

class SysfsReader : public DeviceReader {
 public:
  explicit SysfsReader(const DeviceAddress& address)
      : path_(address.sysfs_path),
        in_kernel_(address.in_kernel),
        device_counters_(FileSet(path_, "hw_counters/", 0, scope::kDevice)) {}

  void Read(const Tick& tick, DeviceReport& report) override {
    if (report.device().ports().empty()) {
      const absl::Status listed = ListDirectory(path_ + "/ports").status();
      report.AddProblem(0, "", "",
                        listed.ok() ? "ports/ is empty" : listed.message());
    }
    bool shows_port_counters = false;
    for (const v1::Port& port : report.device().ports()) {
      PortReader& reader =
          ports_.try_emplace(port.number(), path_, port.number()).first->second;
      reader.Read(tick, report);
      shows_port_counters |= reader.shows_counters();
    }
    // Before Linux 6.15, another namespace's sysfs hides the ports' counters
    // but shows the device's, and reading those there can crash the kernel.
    if (shows_port_counters || !in_kernel_) device_counters_.Read(tick, report);
  }

 private:
  std::string path_;
  bool in_kernel_;
  CounterDirectory device_counters_;
  std::map<uint32_t, PortReader> ports_;
};

}  // namespace

Source SysfsSource() {
  std::vector<std::string> scopes = {scope::kStatus, scope::kDevice};
  for (const PortDirectory& directory : kPortDirectories) {
    scopes.emplace_back(directory.scope);
  }
  return {.name = "sysfs",
          .scopes = std::move(scopes),
          .reads_plain_files = true,
          .open = [](const DeviceAddress& address) {
            return std::make_unique<SysfsReader>(address);
          }};
}

}  // namespace rdmascope
