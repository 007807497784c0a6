#include "agent/sim/scoring/replay.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <map>
#include <memory>
#include <utility>

#include "absl/strings/str_cat.h"
#include "agent/sim/model/simulated_host.h"
#include "agent/sim/scoring/baseline.h"
#include "common/proto_time.h"
#include "common/status_macros.h"
#include "common/unique_fd.h"
#include "google/protobuf/io/coded_stream.h"
#include "google/protobuf/io/zero_copy_stream_impl.h"
#include "google/protobuf/util/delimited_message_util.h"
#include "rdmascope/v1/incident.pb.h"

namespace rdmascope::sim {
namespace {

namespace io = google::protobuf::io;

// By this much the aggregator's judging trails its clock.
constexpr absl::Duration kJudgingLag = absl::Seconds(5);
constexpr int64_t kTransitMs = 20;
constexpr int kPipeBytes = 1 << 20;
constexpr int kWriteBytes = 1 << 17;

// One host's streams to the aggregator, and the thresholds that watch it.
struct Reporter {
  Reporter(const Plan& plan, size_t index, std::vector<Alert>& alerts)
      : host(plan, index), baseline(plan.start, alerts) {}

  SimulatedHost host;
  Baseline baseline;
  uint64_t stream = 0;
  uint32_t connection = 0;
  std::shared_ptr<const v1::Schema> schema;  // The stream's latest.
};

class RecordWriter {
 public:
  explicit RecordWriter(io::ZeroCopyOutputStream& out) : out_(&out) {
    out_.SetSerializationDeterministic(true);
  }

  bool ok() { return !out_.HadError(); }

  void Write(const Parcel& parcel, int64_t arrival_ms, Reporter& from) {
    if (from.stream == 0 || from.connection != from.host.connection()) {
      from.stream = ++streams_;
      from.connection = from.host.connection();
      from.schema = nullptr;
    }
    record_.set_stream(from.stream);
    record_.set_arrival_unix_ms(arrival_ms);
    v1::ReportRequest& request = *record_.mutable_request();
    if (from.schema != parcel.schema) {
      from.schema = parcel.schema;
      *request.mutable_schema() = *parcel.schema;
    }
    // Lent, as a copy would cost as much as all the rest. It is only read.
    request.mutable_batches()->UnsafeArenaAddAllocated(
        const_cast<v1::Batch*>(&parcel.batch));
    Write(record_);
    request.mutable_batches()->UnsafeArenaReleaseLast();
    request.clear_schema();
  }

  void PassTime(int64_t arrival_ms) {
    v1::ReplayRecord record;
    record.set_arrival_unix_ms(arrival_ms);
    Write(record);
  }

 private:
  void Write(const v1::ReplayRecord& record) {
    out_.WriteVarint64(record.ByteSizeLong());
    record.SerializeWithCachedSizes(&out_);
  }

  io::CodedOutputStream out_;
  v1::ReplayRecord record_;
  uint64_t streams_ = 0;
};

absl::StatusOr<pid_t> Spawn(std::vector<std::string>& command, int in,
                            int out) {
  std::vector<char*> argv;
  argv.reserve(command.size() + 1);
  for (std::string& word : command) argv.push_back(word.data());
  argv.push_back(nullptr);
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, in, STDIN_FILENO);
  posix_spawn_file_actions_adddup2(&actions, out, STDOUT_FILENO);
  pid_t pid = 0;
  const int error =
      posix_spawn(&pid, argv[0], &actions, nullptr, argv.data(), environ);
  posix_spawn_file_actions_destroy(&actions);
  if (error != 0) return absl::ErrnoToStatus(error, "cannot run " + command[0]);
  return pid;
}

}  // namespace

std::vector<Alert> WriteRecords(const Plan& plan,
                                io::ZeroCopyOutputStream& out) {
  std::vector<Alert> alerts;
  std::vector<std::unique_ptr<Reporter>> reporters;
  reporters.reserve(plan.hosts.size());
  for (size_t index = 0; index < plan.hosts.size(); ++index)
    reporters.push_back(std::make_unique<Reporter>(plan, index, alerts));
  std::ranges::sort(reporters, {}, [](const std::unique_ptr<Reporter>& one) {
    return one->host.next_tick();
  });

  const int64_t start_ms = absl::ToUnixMillis(plan.start) + kTransitMs;
  const auto arrival_ms = [&](Seconds time) {
    return start_ms + static_cast<int64_t>(time * 1e3);
  };
  RecordWriter writer(out);
  const Seconds interval = absl::ToDoubleSeconds(plan.interval);
  for (int64_t round = 1; writer.ok(); ++round) {
    const Seconds end = static_cast<double>(round) * interval;
    for (const auto& reporter : reporters) {
      const Seconds now = reporter->host.next_tick();
      const Parcel* live = reporter->host.Tick();
      if (live == nullptr) {
        reporter->baseline.SeeNothing(now);
        continue;
      }
      reporter->baseline.See(*live, now);
      writer.Write(*live, arrival_ms(now), *reporter);
      for (const Parcel& held : reporter->host.TakeBacklog())
        writer.Write(held, arrival_ms(now), *reporter);
    }
    writer.PassTime(arrival_ms(end));
    if (end >= plan.length) break;
  }
  return alerts;
}

absl::StatusOr<std::vector<Alert>> ReadIncidents(io::ZeroCopyInputStream& in) {
  std::vector<Alert> alerts;
  std::map<std::string, size_t> by_id;
  std::map<std::string, bool> began_as_info;
  while (true) {
    v1::Incident incident;
    bool ended = false;
    if (!google::protobuf::util::ParseDelimitedFromZeroCopyStream(
            &incident, &in, &ended)) {
      if (ended) return alerts;
      return absl::DataLossError("the aggregator's output is not incidents");
    }
    const bool is_info = incident.severity() < v1::SEVERITY_WARNING;
    const bool was_raised =
        began_as_info.try_emplace(incident.id(), is_info).first->second;
    if (is_info) continue;
    Alert::Suspect suspect;
    if (!incident.findings().empty())
      suspect = {incident.findings(0).host(), incident.findings(0).device()};
    const auto [entry, is_new] =
        by_id.try_emplace(incident.id(), alerts.size());
    if (is_new) {
      alerts.push_back(
          {.kind = incident.kind(),
           .opened = kJudgingLag + FromProto(was_raised ? incident.update_time()
                                                        : incident.open_time()),
           .hosts = {incident.hosts().begin(), incident.hosts().end()},
           .summary = incident.summary(),
           .first_suspect = suspect});
    }
    Alert& alert = alerts[entry->second];
    alert.pages |= incident.severity() == v1::SEVERITY_CRITICAL;
    alert.last_suspect = std::move(suspect);
  }
}

absl::StatusOr<ReplayResult> Replay(const Plan& plan,
                                    std::vector<std::string> command) {
  // Its output goes to a file in memory, so that neither side waits for both.
  const UniqueFd incidents(memfd_create("incidents", MFD_CLOEXEC));
  int ends[2];
  if (!incidents.valid() || pipe2(ends, O_CLOEXEC) != 0)
    return absl::ErrnoToStatus(errno, "cannot connect to the aggregator");
  UniqueFd reading(ends[0]);
  UniqueFd writing(ends[1]);
  fcntl(writing.get(), F_SETPIPE_SZ, kPipeBytes);  // Only for speed.
  ASSIGN_OR_RETURN(const pid_t pid,
                   Spawn(command, reading.get(), incidents.get()));
  reading = {};

  ReplayResult result;
  bool took_all = false;
  {
    io::FileOutputStream records(writing.get(), kWriteBytes);
    result.baseline = WriteRecords(plan, records);
    took_all = records.Flush();
  }
  writing = {};
  int status = 0;
  if (waitpid(pid, &status, 0) != pid)
    return absl::ErrnoToStatus(errno, "cannot wait for " + command[0]);
  if (status != 0 || !took_all) {
    return absl::InternalError(
        absl::StrCat(command[0], took_all ? "" : " stopped reading, and",
                     WIFSIGNALED(status)
                         ? absl::StrCat(" ended with signal ", WTERMSIG(status))
                         : absl::StrCat(" exited with ", WEXITSTATUS(status))));
  }
  lseek(incidents.get(), 0, SEEK_SET);
  io::FileInputStream in(incidents.get());
  ASSIGN_OR_RETURN(result.detectors, ReadIncidents(in));
  return result;
}

}  // namespace rdmascope::sim
