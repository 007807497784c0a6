#include <set>
#include <string>

#include "absl/flags/flag.h"
#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "aggregator/server/grpc_server.h"
#include "aggregator/store/store.h"
#include "common/config/quantities.h"
#include "common/program.h"
#include "common/status_macros.h"
#include "spdlog/spdlog.h"

ABSL_FLAG(std::string, data_dir, "",
          "The folder for history, made if need be. Required.");
ABSL_FLAG(std::string, grpc_listen, "127.0.0.1:7410",
          "HOST:PORT for agents and queries. There is no TLS and no access "
          "control: whoever can connect can read and write.");
ABSL_FLAG(std::string, retention, "30d",
          "How long history is kept, such as 30d or 12h. It is dropped a whole "
          "hour at a time.");
ABSL_FLAG(std::string, retention_size, "0",
          "The most disk that history may take, such as 50GB, or 0 for no "
          "limit. Past it the oldest hours go, with a warning.");

namespace rdmascope {
namespace {

constexpr absl::Duration kMaintenanceInterval = absl::Seconds(1);

template <typename T>
absl::StatusOr<T> OfFlag(absl::string_view flag, absl::StatusOr<T> value) {
  if (value.ok()) return value;
  return absl::Status(value.status().code(),
                      absl::StrCat(flag, ": ", value.status().message()));
}

absl::StatusOr<StoreOptions> StoreOptionsFromFlags() {
  StoreOptions options{.dir = absl::GetFlag(FLAGS_data_dir)};
  if (options.dir.empty()) {
    return absl::InvalidArgumentError(
        "--data_dir is required: the folder for history");
  }
  ASSIGN_OR_RETURN(
      options.retention,
      OfFlag("--retention", ParseLength(absl::GetFlag(FLAGS_retention))));
  ASSIGN_OR_RETURN(options.max_bytes,
                   OfFlag("--retention_size",
                          ParseBytes(absl::GetFlag(FLAGS_retention_size))));
  return options;
}

absl::Status Run() {
  BlockStopSignals();
  ASSIGN_OR_RETURN(const StoreOptions options, StoreOptionsFromFlags());
  ASSIGN_OR_RETURN(const auto store,
                   OfFlag("--data_dir", Store::Open(options)));
  ASSIGN_OR_RETURN(const auto server,
                   OfFlag("--grpc_listen",
                          GrpcServer::Start(absl::GetFlag(FLAGS_grpc_listen),
                                            *store, absl::Now)));
  spdlog::info("listening on {} with history in {}", server->address(),
               options.dir);

  std::set<std::string> logged;
  do {
    const bool storing = store->Maintain(absl::Now()).ok();
    const StoreStatus status = store->Status(absl::Now());
    for (const std::string& warning : status.warnings) {
      if (!logged.contains(warning)) spdlog::warn("{}", warning);
    }
    logged = {status.warnings.begin(), status.warnings.end()};
    if (!storing) server->ReportIngestDown();
  } while (!WaitForStopSignal(kMaintenanceInterval));
  spdlog::info("stopping");
  return absl::OkStatus();
}

}  // namespace
}  // namespace rdmascope

int main(int argc, char** argv) {
  return rdmascope::RunProgram(
      argc, argv,
      "keeps the history of a fleet's RDMA devices and answers questions about "
      "it.\n\n  rdmascope-aggregator --data_dir=/var/lib/rdmascope",
      rdmascope::Run);
}
