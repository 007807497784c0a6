#include <set>
#include <string>
#include <utility>

#include "absl/flags/flag.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_split.h"
#include "absl/time/clock.h"
#include "aggregator/access/access.h"
#include "aggregator/alerts/test_alert.h"
#include "aggregator/diagnosis/backtest.h"
#include "aggregator/enrolment/enrolments.h"
#include "aggregator/http/http_server.h"
#include "aggregator/recovery/backup.h"
#include "aggregator/recovery/verify.h"
#include "aggregator/rpc/grpc_server.h"
#include "aggregator/server/fleet_api.h"
#include "aggregator/server/monitor.h"
#include "aggregator/store/store.h"
#include "common/config/quantities.h"
#include "common/program.h"
#include "common/service_manager.h"
#include "common/status_macros.h"
#include "common/tls/loopback.h"
#include "common/tls/tls_flags.h"
#include "spdlog/spdlog.h"

ABSL_FLAG(
    std::string, data_dir, "",
    "The folder for history, incidents and alerts, made if need be. Required.");
ABSL_FLAG(std::string, grpc_listen, "127.0.0.1:7410",
          "HOST:PORT for agents and queries. Beyond loopback it needs "
          "--tls_cert or --insecure.");
ABSL_FLAG(std::string, http_listen, rdmascope::kUsualHttpAddress,
          "HOST:PORT for the HTTP API, under the same rules as --grpc_listen. "
          "Empty for none. If the default is taken, there is none.");
ABSL_FLAG(std::string, http_hosts, "",
          "NAME[,NAME] by which HTTP clients reach this server without TLS, "
          "besides localhost and IP addresses.");
ABSL_FLAG(std::string, retention, "30d",
          "How long history is kept, such as 30d or 12h. It is dropped a whole "
          "hour at a time.");
ABSL_FLAG(std::string, retention_size, "0",
          "The most disk that history may take, such as 50GB, or 0 for no "
          "limit. Past it the oldest hours go, with a warning.");
ABSL_FLAG(std::string, min_free_space, "512MiB",
          "While the disk of --data_dir has less than this free, no batch is "
          "stored or acknowledged.");
ABSL_FLAG(std::string, backup_dir, "",
          "The folder in which CreateBackup makes backups. Without it, none.");
ABSL_FLAG(bool, verify, false,
          "Read all of --data_dir, or of a backup given as that, say what is "
          "damaged, and exit. Nothing is changed.");
ABSL_FLAG(std::string, restore, "",
          "Verify this backup, copy it to --data_dir, which must be new or "
          "empty, and exit.");
ABSL_FLAG(std::string, config, "",
          "A YAML file of hooks, rules, access and remote write, read again on "
          "SIGHUP. Without it the detectors run with their defaults.");
ABSL_FLAG(std::string, alertmanager, "",
          "URL[,URL] of every Alertmanager instance, such as "
          "http://127.0.0.1:9093. They get warnings and critical incidents.");
ABSL_FLAG(std::string, remote_write, "",
          "The URL of a Prometheus-compatible store that gets this cell's "
          "signals, resource usage and findings, such as "
          "http://127.0.0.1:9090/api/v1/write.");
ABSL_FLAG(bool, check_config, false,
          "Check --config, --alertmanager, --remote_write and the TLS files, "
          "print what they come to, and exit.");
ABSL_FLAG(bool, test_alert, false,
          "Send a test alert to every hook, print what each answered, and "
          "exit.");
ABSL_FLAG(std::string, replay, "",
          "Run the detectors on this file of ReplayRecord messages, or - for "
          "standard input, write the incidents to standard output, and exit. "
          "Nothing is kept or sent.");

namespace rdmascope {
namespace {

constexpr absl::Duration kMaintenanceInterval = absl::Seconds(1);

template <typename T>
absl::StatusOr<T> OfFlag(absl::string_view flag, absl::StatusOr<T> value) {
  if (value.ok()) return value;
  return absl::Status(value.status().code(),
                      absl::StrCat(flag, ": ", value.status().message()));
}

absl::StatusOr<StoreOptions> OptionsBesideDataDir() {
  StoreOptions options;
  ASSIGN_OR_RETURN(
      options.retention,
      OfFlag("--retention", ParseLength(absl::GetFlag(FLAGS_retention))));
  ASSIGN_OR_RETURN(options.max_bytes,
                   OfFlag("--retention_size",
                          ParseBytes(absl::GetFlag(FLAGS_retention_size))));
  ASSIGN_OR_RETURN(options.min_free_bytes,
                   OfFlag("--min_free_space",
                          ParseBytes(absl::GetFlag(FLAGS_min_free_space))));
  options.backup_dir = absl::GetFlag(FLAGS_backup_dir);
  return options;
}

absl::StatusOr<StoreOptions> StoreOptionsFromFlags() {
  const std::string dir = absl::GetFlag(FLAGS_data_dir);
  if (dir.empty()) {
    return absl::InvalidArgumentError(
        "--data_dir is required: the folder for history");
  }
  ASSIGN_OR_RETURN(StoreOptions options, OptionsBesideDataDir());
  options.dir = dir;
  return options;
}

absl::Status VerifyDataDir() {
  ASSIGN_OR_RETURN(const StoreOptions options, StoreOptionsFromFlags());
  ASSIGN_OR_RETURN(const Verdict verdict, Verify(options.dir));
  for (const auto& [what, count] : verdict.sound) {
    absl::PrintF("sound: %s: %d\n", what, count);
  }
  for (const std::string& damage : verdict.damage) {
    absl::PrintF("damaged: %s\n", damage);
  }
  if (verdict.damaged == 0) return absl::OkStatus();
  return absl::DataLossError(
      absl::StrCat(options.dir, " is damaged; findings: ", verdict.damaged));
}

absl::Status RestoreDataDir(const std::string& backup) {
  ASSIGN_OR_RETURN(const StoreOptions options, StoreOptionsFromFlags());
  RETURN_IF_ERROR(Restore(backup, options.dir));
  absl::PrintF("restored %s to %s\n", backup, options.dir);
  return absl::OkStatus();
}

absl::Status CheckListeners() {
  const TlsOptions tls = TlsOptionsFromFlags();
  RETURN_IF_ERROR(
      CheckListen("--grpc_listen", absl::GetFlag(FLAGS_grpc_listen), tls));
  const std::string http = absl::GetFlag(FLAGS_http_listen);
  return http.empty() ? absl::OkStatus()
                      : CheckListen("--http_listen", http, tls);
}

absl::Status PrintConfig(const Config& config) {
  RETURN_IF_ERROR(OptionsBesideDataDir().status());
  RETURN_IF_ERROR(CheckListeners());
  RETURN_IF_ERROR(
      TlsFiles::Open(TlsOptionsFromFlags(), TlsFiles::kServer).status());
  for (const std::string& line : config.access.tokens.Describe()) {
    absl::PrintF("%s\n", line);
  }
  for (const Destination& destination : config.destinations) {
    absl::PrintF("%s\n", Describe(destination));
  }
  for (const RemoteTarget& target : config.remote_targets) {
    absl::PrintF("%s\n", Describe(target));
  }
  for (const std::string& line : config.rules.settings()) {
    absl::PrintF("%s\n", line);
  }
  return absl::OkStatus();
}

absl::Status TestHooks(const Config& config) {
  ASSIGN_OR_RETURN(const v1::SendTestAlertResponse response,
                   SendTestAlert(config.destinations, {}, absl::Now(), {}));
  absl::Status status;
  for (const v1::TestAlertResult& result : response.results()) {
    absl::PrintF("%s: %s\n", result.name(),
                 result.accepted() ? "accepted" : result.error());
    if (!result.accepted()) {
      status = absl::UnavailableError("not every hook took the test alert");
    }
  }
  return status;
}

// Null if there is to be none.
absl::StatusOr<std::unique_ptr<HttpServer>> StartHttp(const Store& store,
                                                      const FleetApi& api,
                                                      const Access& access) {
  const std::string address = absl::GetFlag(FLAGS_http_listen);
  if (address.empty()) return nullptr;
  auto server = HttpServer::Start(
      {.address = address,
       .tls = access.tls(),
       .identify = access.ForQueries(),
       .names = absl::StrSplit(absl::GetFlag(FLAGS_http_hosts), ',',
                               absl::SkipEmpty())},
      AggregatorRoutes(
          api, [&store] { return store.Status(absl::Now()).failure.ok(); }));
  if (server.ok()) {
    spdlog::info("serving HTTP on {}", (*server)->url());
  } else if (address == kUsualHttpAddress) {
    // A port that nobody asked for must not keep agents from reporting.
    spdlog::warn("no HTTP until --http_listen names a free port: {}",
                 std::string(server.status().message()));
    return nullptr;
  }
  return OfFlag("--http_listen", std::move(server));
}

absl::Status Serve(Config config) {
  GrpcServer::PrepareProcess();
  BlockStopSignals();
  BlockReloadSignal();
  ASSIGN_OR_RETURN(const StoreOptions options, StoreOptionsFromFlags());
  RETURN_IF_ERROR(CheckListeners());
  ASSIGN_OR_RETURN(const auto tls,
                   TlsFiles::Open(TlsOptionsFromFlags(), TlsFiles::kServer));
  ASSIGN_OR_RETURN(const auto store,
                   OfFlag("--data_dir", Store::Open(options)));
  ASSIGN_OR_RETURN(auto enrolments,
                   OfFlag("--data_dir", Enrolments::Open(options.dir)));
  Access access(tls, std::move(enrolments), config.access, absl::Now);
  ASSIGN_OR_RETURN(
      const auto monitor,
      OfFlag("--data_dir",
             Monitor::Start(*store, std::move(config), absl::Now)));
  FleetApi api(*store, *monitor, absl::Now);
  api.Include(access);
  ASSIGN_OR_RETURN(const auto server,
                   OfFlag("--grpc_listen",
                          GrpcServer::Start(absl::GetFlag(FLAGS_grpc_listen),
                                            *store, api, access, absl::Now)));
  ASSIGN_OR_RETURN(const auto http, StartHttp(*store, api, access));
  spdlog::info("listening on {} with history in {}", server->address(),
               options.dir);

  std::set<std::string> logged;
  bool was_storing = true;
  ServiceManager manager(kMaintenanceInterval);
  do {
    if (TakeReloadSignal()) {
      monitor->Reload(
          [&](const Config& next) { access.Configure(next.access); });
    }
    access.Maintain();
    monitor->Maintain();
    const bool storing = store->Maintain(absl::Now()).ok();
    const StoreStatus status = store->Status(absl::Now());
    for (const std::string& warning : status.warnings) {
      if (!logged.contains(warning)) spdlog::warn("{}", warning);
    }
    logged = {status.warnings.begin(), status.warnings.end()};
    if (storing && !was_storing) spdlog::info("storing again");
    was_storing = storing;
    server->SetStoring(storing);
    manager.Progress(storing ? "storing" : "not storing; the log says why");
  } while (!WaitForStopSignal(kMaintenanceInterval));
  spdlog::info("stopping");
  return absl::OkStatus();
}

absl::Status Run() {
  const bool check = absl::GetFlag(FLAGS_check_config);
  const bool test = absl::GetFlag(FLAGS_test_alert);
  const std::string replay = absl::GetFlag(FLAGS_replay);
  const bool verify = absl::GetFlag(FLAGS_verify);
  const std::string backup = absl::GetFlag(FLAGS_restore);
  if (check + test + !replay.empty() + verify + !backup.empty() > 1) {
    return absl::InvalidArgumentError(
        "give only one of --check_config, --test_alert, --replay, --verify and "
        "--restore");
  }
  if (verify) return VerifyDataDir();
  if (!backup.empty()) return RestoreDataDir(backup);
  const ConfigSource source{absl::GetFlag(FLAGS_config),
                            absl::GetFlag(FLAGS_alertmanager),
                            absl::GetFlag(FLAGS_remote_write)};
  ASSIGN_OR_RETURN(Config config, Config::Load(source));
  if (check) return PrintConfig(config);
  if (test) return TestHooks(config);
  if (!replay.empty()) return RunReplay(replay, config.rules);
  return Serve(std::move(config));
}

}  // namespace
}  // namespace rdmascope

int main(int argc, char** argv) {
  return rdmascope::RunProgram(
      argc, argv,
      "Keeps the history of a fleet's RDMA devices, answers questions about "
      "it,\nand alerts on faults.\n\n  rdmascope-aggregator "
      "--data_dir=/var/lib/rdmascope\n"
      "  rdmascope-aggregator --flagfile=/etc/rdmascope/aggregator.flags "
      "--check_config\n\n"
      "SIGHUP reads --config again. SIGTERM stops it.",
      rdmascope::Run);
}
