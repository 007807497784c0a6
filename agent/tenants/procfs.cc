#include "agent/tenants/procfs.h"

#include <unistd.h>

#include <filesystem>
#include <fstream>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "common/small_file.h"
#include "common/status_macros.h"
#include "re2/re2.h"

namespace rdmascope {
namespace {

// Latin-1, because a command is any bytes.
const LazyRE2 kStatus = {R"((?ms)^Tgid:\s*(\d+)$.*^Uid:\s*(\d+))", RE2::Latin1};
// The command ends at the last ')'. The start time is field 22.
const LazyRE2 kStat = {R"((?s)^\d+ \((.*)\)(?: \S+){19} (\d+))", RE2::Latin1};
const LazyRE2 kBootTime = {R"((?m)^btime (\d+)$)"};

absl::Status Malformed(const std::string& path) {
  return absl::DataLossError(
      absl::StrCat(path, ": not in the kernel's format"));
}

}  // namespace

absl::StatusOr<ProcEntry> ReadProcEntry(const std::string& proc_root,
                                        uint32_t id) {
  ProcEntry entry;
  const std::string status_path = absl::StrCat(proc_root, "/", id, "/status");
  ASSIGN_OR_RETURN(const std::string status, ReadSmallFile(status_path));
  if (!RE2::PartialMatch(status, *kStatus, &entry.pid, &entry.uid)) {
    return Malformed(status_path);
  }

  // A thread has a name and start time of its own; we want the process's.
  const std::string folder = absl::StrCat(proc_root, "/", entry.pid);
  // This goes first: if the process ends meanwhile, reading stat says so.
  absl::StatusOr<std::string> cgroups = ReadSmallFile(folder + "/cgroup");
  if (!cgroups.ok() && !absl::IsNotFound(cgroups.status())) {
    return cgroups.status();
  }
  entry.cgroups = std::move(cgroups).value_or("");

  ASSIGN_OR_RETURN(const std::string stat, ReadSmallFile(folder + "/stat"));
  int64_t ticks = 0;
  if (!RE2::PartialMatch(stat, *kStat, &entry.command, &ticks)) {
    return Malformed(folder + "/stat");
  }
  entry.start_after_boot = absl::Seconds(ticks) / sysconf(_SC_CLK_TCK);
  return entry;
}

std::optional<absl::Time> ReadBootTime(const std::string& proc_root,
                                       const std::string& state_dir) {
  int64_t seconds = 0;
  if (!RE2::PartialMatch(ReadTrimmedOrEmpty(proc_root + "/stat"), *kBootTime,
                         &seconds)) {
    return std::nullopt;
  }
  const std::string boot_id =
      ReadTrimmedOrEmpty(proc_root + "/sys/kernel/random/boot_id");
  if (state_dir.empty() || boot_id.empty())
    return absl::FromUnixSeconds(seconds);

  // The id comes last, so that a torn file is not believed.
  const std::string path = state_dir + "/boot_time";
  const std::string kept = ReadTrimmedOrEmpty(path);
  absl::string_view number = kept;
  if (int64_t first = 0; absl::ConsumeSuffix(&number, boot_id) &&
                         absl::SimpleAtoi(number, &first)) {
    return absl::FromUnixSeconds(first);
  }
  // If it cannot be kept, only a restart after a clock step will notice.
  std::error_code ignored;
  std::filesystem::create_directories(state_dir, ignored);
  std::ofstream(path) << seconds << ' ' << boot_id << '\n';
  return absl::FromUnixSeconds(seconds);
}

}  // namespace rdmascope
