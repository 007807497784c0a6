#include "agent/flags.h"

#include <algorithm>
#include <cerrno>
#include <cmath>
#include <filesystem>
#include <system_error>

#include "absl/flags/flag.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "agent/identity/farewell.h"
#include "agent/metrics/flags.h"
#include "agent/sources/os/files.h"
#include "common/config/quantities.h"
#include "common/protocol.h"
#include "common/status_macros.h"
#include "common/text.h"

ABSL_FLAG(std::string, aggregator, "127.0.0.1:7410",
          "Where to report: HOST:PORT[,HOST:PORT]. Each gets every batch. "
          "With --metrics_listen it may be empty, for nowhere.");
ABSL_FLAG(std::string, host, "",
          "This host's id and name. By default, its instance or machine id and "
          "its hostname.");
ABSL_FLAG(std::string, labels, "", "Labels of this host: k=v,k=v.");
ABSL_FLAG(std::string, tenant, "",
          "The tenant of every process, on a host that one customer owns.");
ABSL_FLAG(std::string, config, "",
          "A YAML file of counter_sets, tenant_rules and disabled_sources. "
          "SIGHUP reads the last again.");
ABSL_FLAG(std::string, pod_log_dir, "/var/log/pods",
          "The kubelet's log folder, which gives pods their names.");
ABSL_FLAG(std::string, state_dir, "",
          "A folder for what the agent keeps across restarts, such as its "
          "spool of batches.");
ABSL_FLAG(std::string, spool_size, "256MiB",
          "The most that the spool in --state_dir may take, from 64KiB. When "
          "it is full, the oldest batches are dropped.");
ABSL_FLAG(absl::Duration, interval, absl::Seconds(10),
          "How often to read counters, from 100ms to 5m.");
ABSL_FLAG(absl::Duration, resource_interval, absl::ZeroDuration(),
          "How often to count QPs, AHs and other objects, which costs a "
          "firmware command for each QP. Rounded down to a multiple of "
          "--interval; at most 5m. 0 for three intervals.");
ABSL_FLAG(absl::Duration, device_timeout, absl::ZeroDuration(),
          "How long a tick waits for a device. 0 for half of --interval, but "
          "from 1s to 5s.");
ABSL_FLAG(std::string, sysfs_root, "/sys",
          "Where sysfs is mounted, or a tree of plain files laid out like it.");
ABSL_FLAG(std::vector<std::string>, sources, {},
          "What to read: any of netlink, sysfs, verbs, ethtool, resources, ah, "
          "cq, cm and sets. "
          "By default, all that work here.");
ABSL_FLAG(std::string, pin_dir, "/sys/fs/bpf/rdmascope",
          "A folder in bpffs, where AH tracing outlives the agent. Empty to "
          "leave nothing behind.");
ABSL_FLAG(bool, unpin, false,
          "Stop the tracing that an agent left in --pin_dir, and exit.");
ABSL_FLAG(uint32_t, max_traced_ahs, rdmascope::AhOptions().capacity,
          "The most AHs to count exactly on this host. Each live one takes "
          "about 200 bytes of the kernel's memory.");
ABSL_FLAG(double, trace_cpu_percent, 1,
          "How much of one core the probes on CQ polling may use, from 0 to "
          "100. Over it, they watch only part of the time.");
ABSL_FLAG(std::vector<std::string>, exclude_devices, {},
          "Devices to leave untouched, as shell patterns for their names or "
          "PCI addresses: mlx5_[4-7],0000:3b:*.");
ABSL_FLAG(std::string, farewell, "auto",
          "What to tell the aggregator on SIGTERM: agent (only the agent "
          "stops), reboot, departing, or auto, which asks systemd.");
ABSL_FLAG(absl::Duration, flush_timeout, absl::Seconds(5),
          "How long to keep sending after SIGTERM.");
ABSL_FLAG(std::string, heartbeat_file, "",
          "A file that is emptied at the start and written at every tick, for "
          "a container's probes.");
ABSL_FLAG(bool, check, false,
          "Try each source and each aggregator, say how to fix what fails, and "
          "exit. It enrols if need be, but sends no reading and changes no "
          "device.");
ABSL_FLAG(bool, check_config, false,
          "Check the flags and the files that they name, and exit.");
ABSL_FLAG(bool, once, false,
          "Print one look at this host and exit. Needs no aggregator.");
ABSL_FLAG(std::string, format, "table",
          "How --once prints: table, json or prometheus.");

namespace rdmascope {
namespace {

absl::Status CheckRange(absl::string_view flag, absl::Duration value,
                        absl::Duration least, absl::Duration most) {
  if (value >= least && value <= most) return absl::OkStatus();
  return absl::InvalidArgumentError(absl::StrCat(
      flag, " must be from ", absl::FormatDuration(least), " to ",
      absl::FormatDuration(most), ", not ", absl::FormatDuration(value)));
}

absl::Status ReadTiming(AgentSettings& settings) {
  const absl::Duration interval = absl::GetFlag(FLAGS_interval);
  RETURN_IF_ERROR(
      CheckRange("--interval", interval, kMinInterval, kMaxInterval));
  settings.interval = interval;

  absl::Duration census = absl::GetFlag(FLAGS_resource_interval);
  if (census == absl::ZeroDuration()) {
    census = std::min(3 * interval, kMaxInterval);
  }
  RETURN_IF_ERROR(
      CheckRange("--resource_interval", census, interval, kMaxInterval));
  settings.resource_interval = absl::Floor(census, interval);

  settings.device_timeout = absl::GetFlag(FLAGS_device_timeout);
  if (settings.device_timeout == absl::ZeroDuration()) {
    settings.device_timeout =
        std::clamp(interval / 2, absl::Seconds(1), absl::Seconds(5));
  }
  RETURN_IF_ERROR(CheckRange("--device_timeout", settings.device_timeout,
                             absl::Milliseconds(10), kMaxInterval));

  settings.flush_timeout = absl::GetFlag(FLAGS_flush_timeout);
  return CheckRange("--flush_timeout", settings.flush_timeout,
                    absl::ZeroDuration(), kMaxInterval);
}

absl::Status ReadSources(AgentSettings& settings) {
  settings.sysfs_root = absl::GetFlag(FLAGS_sysfs_root);
  if (const auto listed = ListDirectory(settings.sysfs_root); !listed.ok()) {
    return absl::InvalidArgumentError(
        absl::StrCat("--sysfs_root must be a folder that holds class/: ",
                     listed.status().message()));
  }
  const absl::string_view root = absl::StripSuffix(settings.sysfs_root, "/");
  if (absl::EndsWith(root, "class/infiniband")) {
    return absl::InvalidArgumentError(
        "--sysfs_root must be the folder that holds class/, two levels up");
  }
  const double percent = absl::GetFlag(FLAGS_trace_cpu_percent);
  if (std::isnan(percent) || percent < 0 || percent > 100) {
    return absl::InvalidArgumentError(absl::StrCat(
        "--trace_cpu_percent must be from 0 to 100, not ", percent));
  }
  settings.trace_cpu_percent = percent;
  settings.excluded_devices = absl::GetFlag(FLAGS_exclude_devices);
  settings.sources = absl::GetFlag(FLAGS_sources);
  if (settings.sources.empty() && !IsSysfs(settings.sysfs_root)) {
    settings.sources = {"sysfs"};
  }
  return absl::OkStatus();
}

absl::Status ReadAhTracing(AgentSettings& settings) {
  constexpr uint32_t kMostAhs = 1 << 24;
  settings.unpin = absl::GetFlag(FLAGS_unpin);
  settings.ah = {absl::GetFlag(FLAGS_pin_dir),
                 absl::GetFlag(FLAGS_max_traced_ahs)};
  if (settings.ah.capacity == 0 || settings.ah.capacity > kMostAhs) {
    return absl::InvalidArgumentError(
        absl::StrCat("--max_traced_ahs must be from 1 to ", kMostAhs, ", not ",
                     settings.ah.capacity));
  }
  if (settings.ah.pin_dir.empty() ? !settings.unpin
                                  : settings.ah.pin_dir.front() == '/') {
    return absl::OkStatus();
  }
  return absl::InvalidArgumentError(absl::StrCat(
      "--pin_dir must be an absolute path, not ", Quoted(settings.ah.pin_dir)));
}

absl::Status ReadMode(AgentSettings& settings) {
  settings.check = absl::GetFlag(FLAGS_check);
  settings.check_config = absl::GetFlag(FLAGS_check_config);
  settings.heartbeat_file = absl::GetFlag(FLAGS_heartbeat_file);
  if (settings.check + settings.check_config + absl::GetFlag(FLAGS_once) +
          absl::GetFlag(FLAGS_unpin) >
      1) {
    return absl::InvalidArgumentError(
        "give only one of --check, --check_config, --once and --unpin");
  }
  return absl::OkStatus();
}

absl::Status ReadConfig(AgentSettings& settings) {
  ASSIGN_OR_RETURN(settings.config,
                   ConfigFile::Load(absl::GetFlag(FLAGS_config)));
  settings.tenants.rules = settings.config.tenant_rules;
  return absl::OkStatus();
}

absl::Status ReadTenants(ProcessResolver::Options& options) {
  options.pod_log_dir = absl::GetFlag(FLAGS_pod_log_dir);
  options.host_tenant = absl::GetFlag(FLAGS_tenant);
  options.state_dir = absl::GetFlag(FLAGS_state_dir);
  if (options.state_dir.empty()) return absl::OkStatus();
  std::error_code error;
  std::filesystem::create_directories(options.state_dir, error);
  // A disk that fails is no mistake of the operator's, and may recover.
  if (!error || error == std::errc::no_space_on_device ||
      error == std::errc::read_only_file_system ||
      error == std::errc::io_error || error.value() == EDQUOT) {
    return absl::OkStatus();
  }
  return absl::InvalidArgumentError(absl::StrCat("--state_dir: cannot make ",
                                                 Quoted(options.state_dir),
                                                 ": ", error.message()));
}

absl::Status ReadSpool(AgentSettings& settings) {
  const std::string size = absl::GetFlag(FLAGS_spool_size);
  const absl::StatusOr<uint64_t> bytes = ParseBytes(size);
  if (!bytes.ok() || *bytes < SpoolOptions::kLeastBytes) {
    return absl::InvalidArgumentError(
        absl::StrCat("--spool_size must be a size of at least ",
                     SpoolOptions::kLeastBytes >> 10, "KiB, such as 1GiB, not ",
                     Quoted(size)));
  }
  SpoolOptions& spool = settings.spool;
  spool.max_bytes = *bytes;
  spool.state_dir = settings.tenants.state_dir;
  spool.machine_id = CleanName(
      ReadAttribute(settings.sysfs_root + "/class/dmi/id/product_uuid"));
  spool.sync_delay = std::min(spool.sync_delay, 10 * settings.interval);
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<AgentSettings> SettingsFromFlags() {
  AgentSettings settings;
  RETURN_IF_ERROR(ReadMode(settings));
  RETURN_IF_ERROR(ReadTiming(settings));
  RETURN_IF_ERROR(ReadSources(settings));
  RETURN_IF_ERROR(ReadAhTracing(settings));
  settings.tenants.cgroup_root = settings.sysfs_root + "/fs/cgroup";
  ASSIGN_OR_RETURN(settings.farewell,
                   ParseFarewell(absl::GetFlag(FLAGS_farewell)));
  const std::string format = absl::GetFlag(FLAGS_format);
  ASSIGN_OR_RETURN(const Renderer renderer, FindRenderer(format));
  if (absl::GetFlag(FLAGS_once)) {
    settings.render_once = renderer;
  } else if (format != "table") {
    return absl::InvalidArgumentError("--format has no use without --once");
  }
  settings.aggregators = absl::GetFlag(FLAGS_aggregator);
  ASSIGN_OR_RETURN(settings.metrics_address, MetricsAddressFromFlags());
  if (settings.render_once != nullptr && !settings.metrics_address.empty()) {
    return absl::InvalidArgumentError(
        "--metrics_listen has no use with --once: give --format=prometheus");
  }
  settings.identity.host = absl::GetFlag(FLAGS_host);
  settings.identity.labels = absl::GetFlag(FLAGS_labels);
  settings.identity.interval = settings.interval;
  settings.identity.tenant = absl::GetFlag(FLAGS_tenant);
  settings.identity.sysfs_root = settings.sysfs_root;
  RETURN_IF_ERROR(ReadConfig(settings));
  RETURN_IF_ERROR(ReadTenants(settings.tenants));
  RETURN_IF_ERROR(ReadSpool(settings));
  return settings;
}

}  // namespace rdmascope
