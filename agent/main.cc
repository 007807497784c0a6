#include <malloc.h>

#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <functional>
#include <iterator>
#include <memory>
#include <optional>
#include <utility>
#include <vector>

#include "absl/algorithm/container.h"
#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "agent/check/aggregators.h"
#include "agent/check/host.h"
#include "agent/collector/change_log.h"
#include "agent/collector/collector.h"
#include "agent/enrolment/flags.h"
#include "agent/flags.h"
#include "agent/identity/farewell.h"
#include "agent/metrics/endpoint.h"
#include "agent/metrics/page.h"
#include "agent/service/heartbeat.h"
#include "agent/sources/os/files.h"
#include "agent/sources/registry.h"
#include "agent/sources/sets/sets_source.h"
#include "agent/uplink/batcher.h"
#include "agent/uplink/uplink.h"
#include "common/program.h"
#include "common/protocol.h"
#include "common/status_macros.h"
#include "spdlog/spdlog.h"

namespace rdmascope {
namespace {

constexpr char kUsage[] =
    "Reads this host's RDMA devices and reports to an aggregator.\n\n"
    "  rdmascope-agent --aggregator=HOST:7410\n"
    "  rdmascope-agent --aggregator= --metrics_listen=7412\n"
    "  rdmascope-agent --once [--format=table|json|prometheus]\n"
    "  rdmascope-agent --flagfile=/etc/rdmascope/agent.flags --check\n"
    "  rdmascope-agent --unpin\n\n"
    "SIGHUP applies the config's disabled_sources. SIGTERM undoes counter "
    "sets,\n"
    "says farewell and stops.";

// --once has no later tick in which its BPF programs could be ready.
constexpr absl::Duration kOnceStartUpTime = absl::Seconds(30);

// Batches wait in memory only while the spool's disk fails.
constexpr size_t kQueueBytesBesideSpool = size_t{8} << 20;

absl::StatusOr<Collector::Options> CollectorOptions(
    const AgentSettings& settings) {
  const bool once = settings.render_once != nullptr || settings.check;
  ProcessResolver::Options tenants = settings.tenants;
  // A look by root must leave no file that the agent's own user cannot write.
  if (once || settings.check_config) tenants.state_dir.clear();
  const auto resolver = std::make_shared<ProcessResolver>(std::move(tenants));
  const OwnerLookup look_up_owner =
      std::bind_front(&ProcessResolver::ResolveTraced, resolver);
  const ProcessLookup look_up =
      [resolver](uint32_t thread,
                 absl::Duration now) -> std::optional<v1::Process> {
    absl::StatusOr<v1::Process> process = resolver->Resolve(thread, now);
    if (!process.ok()) return std::nullopt;
    return *std::move(process);
  };
  ASSIGN_OR_RETURN(std::vector<Source> sources,
                   MakeSources({.enabled = settings.sources,
                                .look_up_process = look_up,
                                .look_up_owner = look_up_owner,
                                .device_timeout = settings.device_timeout,
                                .once = once,
                                .trial = settings.check,
                                .counter_sets = settings.config.counter_sets,
                                .state_dir = settings.tenants.state_dir,
                                .trace_cpu_percent = settings.trace_cpu_percent,
                                .ah = settings.ah,
                                .cgroup_root = settings.tenants.cgroup_root}));
  return Collector::Options{
      .sysfs_root = settings.sysfs_root,
      .exclusions = {settings.excluded_devices},
      .sources = std::move(sources),
      .look_up_process = look_up,
      .interval = settings.interval,
      .census_interval = settings.resource_interval,
      .device_timeout = settings.device_timeout,
      .start_up_time = once ? kOnceStartUpTime : absl::ZeroDuration()};
}

// Closes standard output, so that a pipe ends even if a device hangs.
absl::Status Print(const std::string& text) {
  if (std::fwrite(text.data(), 1, text.size(), stdout) == text.size() &&
      std::fclose(stdout) == 0) {
    return absl::OkStatus();
  }
  return absl::ErrnoToStatus(errno, "cannot write to standard output");
}

bool IsOn(const AgentSettings& settings, const std::string& source) {
  return !settings.config.disabled_sources.contains(source) &&
         (settings.sources.empty() ||
          absl::c_linear_search(settings.sources, source));
}

// Of `collector`'s one look, or with --check_config of nothing but the flags.
absl::Status Check(const AgentSettings& settings, const v1::Host& host,
                   Collector& collector) {
  const std::string& state_dir = settings.tenants.state_dir;
  ASSIGN_OR_RETURN(const Dialer dialer, DialerFromFlags(host.id(), state_dir));
  std::vector<std::string> addresses;
  if (settings.reports()) {
    ASSIGN_OR_RETURN(addresses, ParseAggregators(settings.aggregators, dialer));
  }
  if (settings.check_config) return absl::OkStatus();

  spdlog::set_level(spdlog::level::warn);
  HostUnderCheck subject = {.host = host,
                            .snapshot = collector.Collect(absl::Now()),
                            .state_dir = state_dir,
                            .pin_dir = settings.ah.pin_dir,
                            .pod_log_dir = settings.tenants.pod_log_dir};
  if (IsOn(settings, kSetsSource)) {
    subject.counter_sets = settings.config.counter_sets;
  }
  Checklist items = CheckHost(subject);
  absl::c_move(CheckAggregators(addresses, dialer, host, state_dir),
               std::back_inserter(items));
  RETURN_IF_ERROR(Print(Render(items)));
  return Verdict(items);
}

// A source that is off costs nothing, whatever an earlier agent left running.
void UnpinIfSwitchedOff(const AgentSettings& settings) {
  if (IsOn(settings, kAhSourceName) || !IsSysfs(settings.sysfs_root)) return;
  if (const absl::Status unpinned = UnpinAhSource(settings.ah.pin_dir);
      !unpinned.ok()) {
    spdlog::info("AH tracing is left as it is: {}",
                 std::string(unpinned.message()));
  }
}

Uplink::Options UplinkOptions(const AgentSettings& settings,
                              const v1::Host& host, const Dialer& dialer) {
  Uplink::Options options = {.aggregators = settings.aggregators,
                             .dialer = dialer,
                             .spool = settings.spool};
  options.spool.host_id = host.id();
  if (!options.spool.state_dir.empty())
    options.max_queued_bytes = kQueueBytesBesideSpool;
  return options;
}

// Ticks keep to a grid. Those that were missed are skipped, not made up.
void TickUntilStopped(absl::Duration interval,
                      const std::function<void()>& tick) {
  const absl::Duration start = TimeSinceBoot();
  do {
    tick();
  } while (!WaitForStopSignal(interval - (TimeSinceBoot() - start) % interval));
}

// `collect` takes a tick from `collector`.
absl::Status ReportUntilStopped(
    const AgentSettings& settings, const v1::Host& host, Collector& collector,
    const std::function<const Snapshot&()>& collect) {
  ASSIGN_OR_RETURN(const Dialer dialer,
                   DialerFromFlags(host.id(), settings.tenants.state_dir));
  ASSIGN_OR_RETURN(const std::unique_ptr<Uplink> uplink,
                   Uplink::Create(UplinkOptions(settings, host, dialer)));
  Batcher batcher(host, NewRunId(), settings.resource_interval);
  spdlog::info("rdmascope-agent {} reports host {} to {} every {}",
               host.agent_version(), host.name(), settings.aggregators,
               absl::FormatDuration(settings.interval));

  absl::Duration last_tick;
  const auto tick = [&] {
    if (const Spool* spool = uplink->spool()) {
      collector.SetExtraStatus(spool->Status());
      batcher.set_state_id(spool->state_id());
    }
    const Snapshot& snapshot = collect();
    last_tick = snapshot.monotonic_time;
    uplink->Send(batcher.Pack(snapshot));
  };
  TickUntilStopped(settings.interval, tick);

  // A rate over a shorter time would be mostly noise.
  absl::SleepFor(last_tick + kMinInterval - TimeSinceBoot());
  tick();
  const v1::Farewell farewell = settings.farewell == v1::FAREWELL_UNSPECIFIED
                                    ? DetectFarewell()
                                    : settings.farewell;
  spdlog::info("stopping: {}", v1::Farewell_Name(farewell));
  uplink->Send(batcher.PackFarewell(farewell, absl::Now(), TimeSinceBoot()));
  if (const absl::Status flushed = uplink->Flush(settings.flush_timeout);
      !flushed.ok()) {
    spdlog::warn(std::string(flushed.message()));
  }
  return absl::OkStatus();
}

// Null if there is to be none.
absl::StatusOr<std::unique_ptr<MetricsEndpoint>> ServeMetrics(
    const std::string& address, MetricsPage& page) {
  if (address.empty()) return nullptr;
  auto endpoint = MetricsEndpoint::Start(
      address, [&page] { return page.Text(TimeSinceBoot()); });
  if (!endpoint.ok()) {
    return absl::Status(
        endpoint.status().code(),
        absl::StrCat("--metrics_listen: ", endpoint.status().message()));
  }
  spdlog::info("serving {}", (*endpoint)->url());
  return endpoint;
}

absl::Status RunUntilStopped(const AgentSettings& settings,
                             const v1::Host& host, Collector& collector) {
  BlockStopSignals();
  BlockReloadSignal();
  ConfigFile config = settings.config;
  ASSIGN_OR_RETURN(
      Heartbeat heartbeat,
      Heartbeat::Create(settings.heartbeat_file,
                        settings.interval + settings.device_timeout));
  // Each allows for one that is missed.
  const absl::Duration tick_lasts =
      2 * (settings.interval + settings.device_timeout);
  MetricsPage page({host, tick_lasts,
                    2 * settings.resource_interval + settings.device_timeout});
  ASSIGN_OR_RETURN(const auto endpoint,
                   ServeMetrics(settings.metrics_address, page));
  ChangeLog changes;
  const auto collect = [&]() -> const Snapshot& {
    if (TakeReloadSignal()) {
      config.Reload();
      collector.SwitchOff(config.disabled_sources);
    }
    const Snapshot& snapshot = collector.Collect(absl::Now());
    heartbeat.OnTick(snapshot);
    for (const auto& [warning, text] : changes.Update(snapshot)) {
      spdlog::log(warning ? spdlog::level::warn : spdlog::level::info, text);
    }
    if (endpoint != nullptr) page.Publish(snapshot);
    return snapshot;
  };
  if (settings.reports()) {
    return ReportUntilStopped(settings, host, collector, collect);
  }
  TickUntilStopped(settings.interval, collect);
  return absl::OkStatus();
}

absl::Status Run() {
  ASSIGN_OR_RETURN(const AgentSettings settings, SettingsFromFlags());
  if (settings.unpin) return UnpinAhSource(settings.ah.pin_dir);
  ASSIGN_OR_RETURN(const v1::Host host, IdentifyHost(settings.identity));
  ASSIGN_OR_RETURN(Collector::Options options, CollectorOptions(settings));
  // Each device has a thread, and each thread would get a heap of its own.
  mallopt(M_ARENA_MAX, 2);
  Collector collector(std::move(options));
  collector.SwitchOff(settings.config.disabled_sources);
  if (settings.check || settings.check_config) {
    return Check(settings, host, collector);
  }
  if (settings.render_once != nullptr) {
    return Print(settings.render_once(host, collector.Collect(absl::Now())));
  }
  UnpinIfSwitchedOff(settings);
  return RunUntilStopped(settings, host, collector);
}

}  // namespace
}  // namespace rdmascope

int main(int argc, char** argv) {
  // Without static destructors: the thread of a hung device may yet wake up.
  std::quick_exit(
      rdmascope::RunProgram(argc, argv, rdmascope::kUsage, rdmascope::Run));
}
