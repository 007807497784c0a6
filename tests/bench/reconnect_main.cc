// A simulated fleet reconnects all at once, each host with a backlog, to a real
// aggregator on loopback. Meanwhile an operator asks, and a storm begins.

#include <sys/resource.h>

#include <algorithm>
#include <deque>
#include <future>
#include <random>

#include "absl/flags/flag.h"
#include "absl/strings/match.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_split.h"
#include "absl/time/clock.h"
#include "common/program.h"
#include "grpcpp/completion_queue.h"
#include "grpcpp/create_channel.h"
#include "rdmascope/v1/fleet.grpc.pb.h"
#include "rdmascope/v1/ingest.grpc.pb.h"
#include "tests/support/assertions.h"
#include "tests/support/running_aggregator.h"

ABSL_FLAG(int, hosts, 10'000,
          "Each has 8 ports of 40 counters, read every 10 s.");
ABSL_FLAG(absl::Duration, backlog, absl::Hours(24),
          "What each host has to send.");
ABSL_FLAG(absl::Duration, storm_at, absl::Seconds(60),
          "When one host's storm begins.");
ABSL_FLAG(absl::Duration, length, absl::Seconds(150), "How long it all lasts.");

namespace rdmascope {
namespace {

constexpr int kPorts = 8;
constexpr int kCounters = 40;
constexpr int kRising =
    6;  // The first are CNPs, bytes sent and bytes received.
constexpr int64_t kIntervalMs = 10'000;
constexpr int64_t kStormCnpsPerMs = 400;
// About 256 KiB, as an agent sends.
constexpr int kBatchesPerRequest = 400;

int64_t Now() { return absl::ToUnixMillis(absl::Now()); }

struct Run {
  int64_t start = Now();
  int64_t storm =
      start + absl::ToInt64Milliseconds(absl::GetFlag(FLAGS_storm_at));
  int64_t end = start + absl::ToInt64Milliseconds(absl::GetFlag(FLAGS_length));
  uint64_t backlog =
      absl::ToInt64Milliseconds(absl::GetFlag(FLAGS_backlog)) / kIntervalMs;
  grpc::CompletionQueue queue;

  // In milliseconds: from the start, and from a live batch's tick.
  std::vector<int64_t> connected;
  std::vector<int64_t> live_waits;
  uint64_t backlog_stored = 0;
  uint64_t sent_back = 0;
  uint64_t refused = 0;
  uint64_t streams_ended = 0;
};

// Speaks as an agent does: one request at a time, live batches first.
class Host {
 public:
  Host(Run& run, const std::string& address, int number, int64_t phase_ms)
      : run_(run),
        number_(number),
        origin_ms_(run.start + phase_ms -
                   static_cast<int64_t>(run.backlog + 1) * kIntervalMs),
        next_live_(run.backlog + 1) {
    grpc::ChannelArguments arguments;
    arguments.SetInt(GRPC_ARG_USE_LOCAL_SUBCHANNEL_POOL, 1);
    stub_ = v1::IngestService::NewStub(grpc::CreateCustomChannel(
        address, grpc::InsecureChannelCredentials(), arguments));
  }

  void Poll(int64_t now) {
    if (pending_ > 0) return;
    request_.Clear();
    if (stream_ == nullptr) {
      if (now >= resume_ms_) Connect();
    } else if (TimeOf(next_live_) <= now) {
      for (uint64_t i = next_live_; TimeOf(i) <= now; ++i) AddBatch(i);
      Send();
    } else if (next_old_ <= run_.backlog && now >= resume_ms_) {
      request_.set_backlog(true);
      const uint64_t last =
          std::min(run_.backlog, next_old_ + kBatchesPerRequest - 1);
      for (uint64_t i = next_old_; i <= last; ++i) AddBatch(i);
      Send();
    }
  }

  void OnEvent(bool ok) {
    broken_ |= !ok;
    if (--pending_ > 0) return;
    if (broken_) {
      ++run_.streams_ended;
      stream_.reset();
      resume_ms_ = Now() + 1000 + number_ % 2000;
    } else if (std::exchange(opening_, false)) {
      AddSchema();
      Send();
    } else {
      Settle();
    }
  }

  void Cancel() {
    if (context_ != nullptr) context_->TryCancel();
  }

 private:
  int64_t TimeOf(uint64_t sequence) const {
    return origin_ms_ + static_cast<int64_t>(sequence) * kIntervalMs;
  }

  void Connect() {
    context_ = std::make_unique<grpc::ClientContext>();
    context_->set_wait_for_ready(true);
    stream_ = stub_->AsyncReport(context_.get(), &run_.queue, this);
    pending_ = 1;
    opening_ = true;
    broken_ = false;
  }

  void AddSchema() {
    v1::Schema& schema = *request_.mutable_schema() = ParseProto<
        v1::Schema>(absl::StrFormat(
        R"(host { id: "sim-%1$d" name: "sim-%1$d" boot_id: "b" simulated: true
                  interval { seconds: 10 } }
           run_id: 1
           layouts { scope: "port" names: ["np_cnp_sent", "tx_bytes", "rx_bytes"] })",
        number_));
    for (int i = schema.layouts(0).names_size(); i < kCounters; ++i) {
      schema.mutable_layouts(0)->add_names(absl::StrFormat("counter_%d", i));
    }
    for (int i = 0; i < kPorts; ++i) {
      *schema.add_devices() = ParseProto<v1::Device>(absl::StrFormat(
          R"(id: "d%1$d" name: "mlx5_%1$d" driver: "mlx5" ports { number: 1 })",
          i));
      v1::CounterSet& set = *schema.add_sets();
      set.set_device(i);
      set.set_port(1);
    }
  }

  void AddBatch(uint64_t sequence) {
    v1::Batch& batch = *request_.add_batches();
    batch.set_sequence(sequence);
    batch.set_unix_ms(TimeOf(sequence));
    batch.set_monotonic_us((TimeOf(sequence) - origin_ms_) * 1000);
    const int64_t storm_ms = number_ == 0 ? TimeOf(sequence) - run_.storm : 0;
    std::minstd_rand noise(sequence * 100'003 + number_);
    for (int port = 0; port < kPorts; ++port) {
      batch.add_sets(port);
      batch.add_offsets_us(0);
      batch.add_values(sequence * 100 +
                       std::max<int64_t>(storm_ms, 0) * kStormCnpsPerMs);
      for (int i = 1; i < kCounters; ++i) {
        batch.add_values(i < kRising ? sequence * 20'000'000'000 + noise() : i);
      }
    }
  }

  void Send() {
    request_.set_sent_unix_ms(Now());
    pending_ = 2;
    stream_->Write(request_, this);
    stream_->Read(&response_, this);
    first_ = request_.has_schema();
    backlog_ = request_.backlog();
    request_ = v1::ReportRequest();
  }

  void Settle() {
    const int64_t now = Now();
    run_.refused += response_.refused_size();
    if (first_ || backlog_) resume_ms_ = now + response_.backlog_pause_ms();
    if (first_) {
      if (!std::exchange(was_connected_, true))
        run_.connected.push_back(now - run_.start);
    } else if (response_.stored().empty()) {
      ++run_.sent_back;
    } else if (backlog_) {
      run_.backlog_stored += response_.stored(0).last() + 1 - next_old_;
      next_old_ = response_.stored(0).last() + 1;
    } else {
      for (; next_live_ <= response_.stored(0).last(); ++next_live_) {
        run_.live_waits.push_back(now - TimeOf(next_live_));
      }
    }
  }

  Run& run_;
  const int number_;
  const int64_t origin_ms_;
  uint64_t next_live_;
  uint64_t next_old_ = 1;
  int64_t resume_ms_ = 0;

  std::unique_ptr<v1::IngestService::Stub> stub_;
  std::unique_ptr<grpc::ClientContext> context_;
  std::unique_ptr<
      grpc::ClientAsyncReaderWriter<v1::ReportRequest, v1::ReportResponse>>
      stream_;
  v1::ReportRequest request_;
  v1::ReportResponse response_;
  int pending_ = 0;
  bool opening_ = false;
  bool broken_ = false;
  bool was_connected_ = false;
  // Of the request in flight.
  bool first_ = false;
  bool backlog_ = false;
};

struct Answers {
  std::vector<int64_t> rank_waits;
  int failed = 0;
  // From the storm's start until ListIncidents had it.
  std::optional<int64_t> storm_seen_ms;
};

Answers Operate(const std::string& address, const Run& run) {
  const auto fleet = v1::FleetService::NewStub(
      grpc::CreateChannel(address, grpc::InsecureChannelCredentials()));
  const auto ask = [&](auto method, const auto& request, auto& response) {
    grpc::ClientContext context;
    context.set_deadline(absl::ToChronoTime(absl::Now() + absl::Seconds(20)));
    return ((*fleet).*method)(&context, request, &response).ok();
  };
  Answers answers;
  for (int64_t next_rank = 0; Now() < run.end;
       absl::SleepFor(absl::Seconds(1))) {
    if (const int64_t asked = Now(); asked >= next_rank) {
      v1::RankResponse rank;
      answers.failed += !ask(&v1::FleetService::Stub::Rank,
                             ParseProto<v1::RankRequest>(
                                 "counter: 'tx_bytes' window { seconds: 300 }"),
                             rank);
      answers.rank_waits.push_back(Now() - asked);
      next_rank = Now() + 5000;
    }
    v1::ListIncidentsResponse list;
    answers.failed += !ask(&v1::FleetService::Stub::ListIncidents,
                           v1::ListIncidentsRequest(), list);
    for (const v1::Incident& incident : list.incidents()) {
      if (incident.kind() == "cnp_storm" && !answers.storm_seen_ms) {
        answers.storm_seen_ms = Now() - run.storm;
      }
    }
  }
  return answers;
}

void PrintWaits(absl::string_view what, std::vector<int64_t> ms) {
  std::ranges::sort(ms);
  absl::PrintF("%s: %d", what, ms.size());
  if (!ms.empty()) {
    absl::PrintF(", in %d ms (median), %d ms (99%%), %d ms (most)",
                 ms[ms.size() / 2], ms[ms.size() * 99 / 100], ms.back());
  }
  absl::PrintF("\n");
}

absl::Status Main() {
  const int count = absl::GetFlag(FLAGS_hosts);
  rlimit files{};
  getrlimit(RLIMIT_NOFILE, &files);
  files.rlim_cur = files.rlim_max;
  if (count < 1 || files.rlim_max < static_cast<rlim_t>(count) + 500 ||
      setrlimit(RLIMIT_NOFILE, &files) != 0) {
    return absl::InvalidArgumentError(
        "--hosts must be from 1 to `ulimit -Hn` less 500");
  }
  RunningAggregator aggregator;
  Run run;
  std::deque<Host> hosts;
  for (int i = 0; i < count; ++i) {
    hosts.emplace_back(run, aggregator.address(), i, i * kIntervalMs / count);
  }
  auto operating = std::async(std::launch::async, Operate, aggregator.address(),
                              std::cref(run));

  void* tag = nullptr;
  bool ok = false;
  for (int64_t now = Now(); now < run.end; now = Now()) {
    for (Host& host : hosts) host.Poll(now);
    const auto until = absl::ToChronoTime(absl::Now() + absl::Milliseconds(20));
    while (run.queue.AsyncNext(&tag, &ok, until) ==
           grpc::CompletionQueue::GOT_EVENT) {
      static_cast<Host*>(tag)->OnEvent(ok);
    }
  }
  const Answers answers = operating.get();

  PrintWaits("simulated hosts connected", run.connected);
  PrintWaits("live batches acknowledged", run.live_waits);
  absl::PrintF("backlog batches stored: %d of %d; requests sent back: %d\n",
               run.backlog_stored, run.backlog * count, run.sent_back);
  absl::PrintF("batches refused: %d; streams ended: %d\n", run.refused,
               run.streams_ended);
  PrintWaits("fleet-wide rankings", answers.rank_waits);
  absl::PrintF("queries failed: %d\n", answers.failed);
  const std::string status = FileContent(
      absl::StrFormat("/proc/%d/status", aggregator.process().pid()));
  for (const absl::string_view line : absl::StrSplit(status, '\n')) {
    if (absl::StartsWith(line, "VmHWM"))
      absl::PrintF("aggregator's %s\n", line);
  }
  absl::PrintF("load average: %s", FileContent("/proc/loadavg"));

  for (Host& host : hosts) host.Cancel();
  run.queue.Shutdown();
  while (run.queue.Next(&tag, &ok)) {
  }
  if (!answers.storm_seen_ms)
    return absl::InternalError("the storm did not open");
  absl::PrintF("storm listed after: %d ms\n", *answers.storm_seen_ms);
  return absl::OkStatus();
}

}  // namespace
}  // namespace rdmascope

int main(int argc, char** argv) {
  return rdmascope::RunProgram(
      argc, argv,
      "measures an aggregator whose simulated fleet reconnects with backlogs.",
      rdmascope::Main);
}
