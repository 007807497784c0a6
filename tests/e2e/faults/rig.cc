#include "tests/e2e/faults/rig.h"

#include <cstdlib>
#include <filesystem>
#include <set>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "agent/spool/segment.h"
#include "aggregator/store/store.h"
#include "tests/e2e/faults/generated.h"
#include "tests/support/assertions.h"
#include "tests/support/environment.h"
#include "tests/support/running_aggregator.h"

namespace rdmascope {
namespace {

constexpr char kCounterPrefix[] = "generated_";
// Ten times what a spool leaves unsynced, which allows for a busy machine.
constexpr uint64_t kMaxNeverSpooled = 100;

// Programs that start while this lasts have the shim.
class ShimEnvironment {
 public:
  explicit ShimEnvironment(const VolatileFolder& folder) {
    Set("LD_PRELOAD", FAULT_SHIM);
    Set("FAULT_JOURNAL", folder.journal());
    const char* asan = std::getenv("ASAN_OPTIONS");
    Set("ASAN_OPTIONS",
        absl::StrCat(asan == nullptr ? "" : asan, ":verify_asan_link_order=0"));
  }
  ~ShimEnvironment() {
    for (const auto& [name, value] : before_)
      value ? setenv(name, value->c_str(), 1) : unsetenv(name);
  }

  void Set(const char* name, const std::string& value) {
    auto& before = before_[name];
    if (const char* old = std::getenv(name)) before = old;
    setenv(name, value.c_str(), 1);
  }

 private:
  std::map<const char*, std::optional<std::string>> before_;
};

// The counters that are stored for each tick. Wrong values are violations.
std::map<GeneratedTick, std::multiset<int>> ReadStored(const Store& store,
                                                       const std::string& host,
                                                       Verdict& verdict) {
  std::map<GeneratedTick, std::multiset<int>> stored;
  const Selection all = {
      .time = {0, int64_t{1} << 50},
      .wants_host = [&](const HostLife& life) { return life.WasCalled(host); },
      .wants_counter =
          [](auto, auto, absl::string_view name) {
            return absl::StartsWith(name, kCounterPrefix);
          }};
  EXPECT_OK(store.Scan(all, [&](const HostHistory& history) {
    for (const Chunk& chunk : history.chunks) {
      const int counter =
          std::stoi(chunk.name().substr(sizeof kCounterPrefix - 1));
      std::vector<uint64_t> values;
      EXPECT_OK(chunk.values.Decode(values));
      for (const uint64_t value : values) {
        ++verdict.values;
        stored[TickOf(value)].insert(counter);
        if (value != GeneratedValue(TickOf(value), counter))
          verdict.violations.push_back(absl::StrCat("wrong value ", value));
      }
    }
    return absl::OkStatus();
  }));
  return stored;
}

std::map<uint64_t, SequenceSet> ByRunNumber(
    const std::map<uint64_t, SequenceSet>& by_id,
    const std::map<uint64_t, uint64_t>& numbers) {
  std::map<uint64_t, SequenceSet> by_number;
  for (const auto& [id, batches] : by_id) {
    if (numbers.contains(id)) by_number[numbers.at(id)] = batches;
  }
  return by_number;
}

void JudgeHost(const Store& store, const RiggedAgent& agent, Acknowledged noted,
               Verdict& verdict) {
  auto stored = ReadStored(store, agent.host(), verdict);
  noted.run_numbers.insert(agent.run_numbers().begin(),
                           agent.run_numbers().end());
  auto acknowledged = ByRunNumber(noted.stored, noted.run_numbers);
  auto lost = ByRunNumber(noted.lost, noted.run_numbers);
  std::multiset<int> each_once;
  for (int i = 0; i < agent.counters(); ++i) each_once.insert(i);
  const auto violation = [&](GeneratedTick tick, const char* what) {
    verdict.violations.push_back(absl::StrCat(
        agent.host(), " run ", tick.run, " batch ", tick.sequence, " ", what));
  };

  for (const auto& [number, run] : agent.runs()) {
    for (GeneratedTick tick = {number, 1}; tick.sequence <= run.ticks;
         ++tick.sequence) {
      if (const auto found = stored.extract(tick)) {
        ++verdict.stored;
        if (found.mapped() != each_once)
          violation(tick, "has values that are doubled or missing");
      } else if (acknowledged[number].Contains(tick.sequence)) {
        violation(tick, "was acknowledged, and is missing");
      } else if (lost[number].Contains(tick.sequence)) {
        ++verdict.told_lost;
      } else if (tick.sequence > run.last_spooled &&
                 run.ticks - tick.sequence < kMaxNeverSpooled) {
        ++verdict.never_spooled;
      } else {
        violation(tick, "is missing, and no loss was told");
      }
    }
  }
  for (const auto& [tick, counters] : stored)
    violation(tick, "was never generated");
}

}  // namespace

RiggedAgent::RiggedAgent(std::string host, int counters,
                         std::vector<std::string> flags)
    : host_(std::move(host)), counters_(counters), flags_(std::move(flags)) {
  const std::string port = "class/infiniband/nic0/ports/1/";
  sysfs_.Write(port + "state", "4: ACTIVE\n");
  for (int i = 0; i < counters; ++i) {
    sysfs_.Write(absl::StrCat(port, "hw_counters/", kCounterPrefix, i),
                 absl::StrCat(kGeneratedMark, i));
  }
  Start();
}

void RiggedAgent::Start() {
  ShimEnvironment environment(state_);
  environment.Set("FAULT_RUN", absl::StrCat(current_run()));
  environment.Set("FAULT_TICKS", sysfs_.Write("ticks", ""));
  std::vector<std::string> command = {ProgramPath("rdmascope-agent"),
                                      "--host=" + host_,
                                      "--sysfs_root=" + sysfs_.path(),
                                      "--state_dir=" + state_.path(),
                                      "--interval=100ms",
                                      "--device_timeout=5m",
                                      "--flush_timeout=4m",
                                      "--farewell=agent"};
  command.insert(command.end(), flags_.begin(), flags_.end());
  process_.emplace(command);
}

int RiggedAgent::Finish() {
  // Before its first tick, the signal would kill it.
  Eventually([&] { return ticks() > 0 || !process_->Running(); });
  finished_ = true;
  return process_->Stop();
}

void RiggedAgent::NoteEnd() {
  std::map<uint64_t, uint64_t> last_on_disk;  // By run number.
  std::error_code no_spool;
  for (const auto& file : std::filesystem::directory_iterator(
           state_.path() + "/spool", no_spool)) {
    const BatchSpan span = SpanOf(FindRecords(FileContent(file.path())));
    if (span.empty()) continue;
    uint64_t& last =
        last_on_disk[run_numbers_.emplace(span.run_id, current_run())
                         .first->second];
    last = std::max(last, span.last);
  }
  runs_.emplace(current_run(), Run{.ticks = ticks()});
  // What a killed run left unsynced is at risk until another has opened the
  // spool, which it does before its first tick.
  for (auto run = runs_.rbegin(); run != runs_.rend(); ++run) {
    run->second.last_spooled =
        finished_ ? run->second.ticks : last_on_disk[run->first];
    if (run->second.ticks > 0) break;
  }
}

uint64_t RiggedAgent::ticks() const {
  return std::filesystem::file_size(sysfs_.Path("ticks"));
}

RiggedAggregator::RiggedAggregator(std::optional<std::string> ignored_syncs)
    : ignored_syncs_(std::move(ignored_syncs)) {
  Start();
  proxy_ = Proxy::Start(running_->address());
}

RiggedAggregator::~RiggedAggregator() = default;

void RiggedAggregator::Start() {
  ShimEnvironment environment(data_);
  if (ignored_syncs_) environment.Set("FAULT_IGNORED_SYNCS", *ignored_syncs_);
  if (running_ != nullptr) return running_->Start();
  running_ = std::make_unique<RunningAggregator>(
      std::vector<std::string>{"--data_dir=" + data_.path()});
}

void RiggedAggregator::Kill() {
  EXPECT_TRUE(running_->process().Running()) << running_->process().err();
  running_->process().Stop(SIGKILL);
}

Verdict RiggedAggregator::Judge(
    const std::vector<const RiggedAgent*>& agents) const {
  Verdict verdict = {.violations = proxy_->violations()};
  const auto store = Must(Store::Open({.dir = data_.path()}));
  for (const RiggedAgent* agent : agents)
    JudgeHost(*store, *agent, proxy_->Of(agent->host()), verdict);
  return verdict;
}

}  // namespace rdmascope
