#include "agent/collector/device_worker.h"

#include <condition_variable>
#include <mutex>
#include <optional>
#include <utility>

#include "absl/algorithm/container.h"
#include "absl/strings/str_cat.h"
#include "agent/sources/sets/sets_source.h"
#include "agent/sources/sysfs/describer.h"
#include "common/catalog/catalog.h"
#include "common/protocol.h"
#include "common/text.h"

namespace rdmascope {
namespace {

v1::Problem MakeProblem(uint32_t port, absl::string_view scope,
                        absl::string_view counter, absl::string_view cause) {
  v1::Problem problem;
  problem.set_port(port);
  problem.set_scope(std::string(scope));
  problem.set_counter(CleanName(counter));
  problem.set_cause(CleanName(cause));
  return problem;
}

void MarkFailed(const Source& source, absl::string_view cause,
                SourceOutcome& outcome) {
  outcome.problems.push_back(MakeProblem(0, source.main_scope, "", cause));
  outcome.failed = true;
}

bool MakesSettings(const Source& source) {
  return source.name == kSetsSource && source.open != nullptr;
}

// What was learnt of the device is kept if it has only been renamed or moved.
void Identify(const FoundDevice& found, v1::Device& device) {
  if (found.incarnation == 0 || found.incarnation != device.incarnation()) {
    device.Clear();
  }
  device.set_id(found.id);
  device.set_name(CleanName(found.address.name));
  device.set_incarnation(found.incarnation);
  device.set_pci_address(found.pci_address);
  device.set_node_guid(found.node_guid);
  device.clear_assignment();
  if (found.assignment) {
    v1::Assignment& assignment = *device.mutable_assignment();
    assignment.set_network_namespace(found.assignment->network_namespace);
    assignment.set_tenant(found.assignment->tenant);
    assignment.set_job(found.assignment->job);
  }
}

}  // namespace

bool HasReading(const std::vector<Reading>& readings, uint32_t port,
                absl::string_view scope) {
  return absl::c_any_of(readings, [&](const Reading& reading) {
    return reading.port == port && reading.scope == scope &&
           reading.tenant.empty() && reading.instance.empty();
  });
}

// Owned by both the worker and its thread, as either may outlive the other.
class DeviceWorker::Shared final : public DeviceReport,
                                   public std::enable_shared_from_this<Shared> {
 public:
  Shared(std::shared_ptr<const std::vector<Source>> sources,
         MonotonicClock clock)
      : sources_(std::move(sources)),
        clock_(std::move(clock)),
        readers_(sources_->size()) {}

  void Start(const FoundDevice& found, const Tick& tick,
             const std::set<std::string>& switched_off) {
    std::unique_lock lock(mutex_);
    current_ = !busy_;
    tick_time_ = tick.monotonic_time;
    if (busy_) return;
    if (found != found_) {
      reopen_ |= found.address != found_.address ||
                 found.incarnation != found_.incarnation ||
                 found.incarnation == 0;
      if (reopen_) census_ = nullptr;
      found_ = found;
      Identify(found, device_);
    }
    tick_ = tick;
    switched_off_ = switched_off;
    readings_.clear();
    outcomes_.assign(sources_->size(), {});
    reading_source_.reset();
    if (!running_) {
      auto thread = StartThread(device_.name(),
                                [self = shared_from_this()] { self->Run(); });
      if (!thread.ok()) return FailAll(thread.status().message());
      thread->detach();
      running_ = true;
    }
    busy_ = true;
    lock.unlock();
    changed_.notify_all();
  }

  void Finish(Deadline deadline, DeviceSnapshot& snapshot,
              std::vector<SourceOutcome>& outcomes) {
    std::unique_lock lock(mutex_);
    if (current_) changed_.wait_until(lock, deadline, [&] { return !busy_; });
    snapshot.device = device_;
    snapshot.readings.clear();
    outcomes.assign(sources_->size(), {});
    if (current_ && !busy_) {
      snapshot.readings.swap(readings_);
      outcomes.swap(outcomes_);
    } else {
      if (current_) {
        snapshot.readings = readings_;
        outcomes = outcomes_;
      }
      ReportStuck(outcomes);
    }
    // A slow census is still worth having a tick late.
    snapshot.resources = std::exchange(census_, nullptr);
    if (snapshot.resources != nullptr &&
        tick_time_ - snapshot.resources->monotonic_time > kMaxInterval) {
      snapshot.resources = nullptr;
    }
  }

  void Stop(Deadline deadline) {
    std::unique_lock lock(mutex_);
    stopping_ = true;
    changed_.notify_all();
    // A read in flight may be only slow, and settings outlive the process.
    if (busy_ && !absl::c_any_of(*sources_, MakesSettings)) return;
    changed_.wait_until(lock, deadline, [&] { return !running_; });
  }

  // While `busy_`, only the thread changes `device_` and `readings_`, so it may
  // look at them without the lock.
  const v1::Device& device() const override { return device_; }

  void Describe(absl::FunctionRef<void(v1::Device&)> change) override {
    const std::lock_guard lock(mutex_);
    change(device_);
  }

  absl::Duration Now() const override { return clock_(); }

  bool Has(uint32_t port, absl::string_view scope) const override {
    return HasReading(readings_, port, scope);
  }

  void Add(Reading reading) override {
    if (device_.driver().empty()) GuessDriverFrom(reading);
    const std::lock_guard lock(mutex_);
    readings_.push_back(std::move(reading));
  }

  void SetCensus(std::shared_ptr<const ResourceCensus> census) override {
    const std::lock_guard lock(mutex_);
    census_ = std::move(census);
  }

  void AddProblem(uint32_t port, absl::string_view scope,
                  absl::string_view counter, absl::string_view cause) override {
    v1::Problem problem = MakeProblem(port, scope, counter, cause);
    const std::lock_guard lock(mutex_);
    outcomes_[*reading_source_].problems.push_back(std::move(problem));
  }

  void Fail(absl::string_view cause) override {
    const std::lock_guard lock(mutex_);
    MarkFailed((*sources_)[*reading_source_], cause,
               outcomes_[*reading_source_]);
  }

 private:
  void Run() {
    std::unique_lock lock(mutex_);
    while (true) {
      changed_.wait(lock, [&] { return busy_ || stopping_; });
      if (stopping_) break;
      lock.unlock();
      Read();
      lock.lock();
      busy_ = false;
      changed_.notify_all();
    }
    lock.unlock();
    CloseReaders();
    lock.lock();
    running_ = false;
    changed_.notify_all();
  }

  void Read() {
    const DeviceAddress& address = found_.address;
    if (std::exchange(reopen_, false)) CloseReaders();
    if (address.sysfs_path.empty()) {
      const std::lock_guard lock(mutex_);
      return FailAll(
          "assigned to a network namespace that the agent cannot enter; that "
          "takes CAP_SYS_ADMIN, CAP_SYS_PTRACE and the host's pid namespace");
    }
    if (!describer_) describer_.emplace(address);
    describer_->Read(tick_, *this);

    for (size_t i = 0; i < sources_->size(); ++i) {
      const Source& source = (*sources_)[i];
      if (source.open == nullptr) continue;
      {
        const std::lock_guard lock(mutex_);
        reading_source_ = i;
      }
      if (switched_off_.contains(source.name)) {
        readers_[i] = nullptr;
        continue;
      }
      if (!address.in_kernel && !source.reads_plain_files) {
        Fail(kOnlyPlainFiles);
        continue;
      }
      if (readers_[i] == nullptr) readers_[i] = source.open(address);
      readers_[i]->Read(tick_, *this);
    }
  }

  void CloseReaders() {
    describer_.reset();
    guessed_from_ = nullptr;
    for (std::unique_ptr<DeviceReader>& reader : readers_) reader = nullptr;
  }

  void GuessDriverFrom(const Reading& reading) {
    if (reading.scope != scope::kPort || reading.names == guessed_from_ ||
        device_.ports().empty() || reading.port != device_.ports(0).number()) {
      return;
    }
    guessed_from_ = reading.names;
    const std::string driver(GuessDriver(*reading.names));
    Describe([&](v1::Device& device) { device.set_driver(driver); });
  }

  void FailAll(absl::string_view cause) {
    for (size_t i = 0; i < sources_->size(); ++i) {
      MarkFailed((*sources_)[i], cause, outcomes_[i]);
    }
  }

  // In the tick that the read began, the sources before the stuck one are done.
  void ReportStuck(std::vector<SourceOutcome>& outcomes) const {
    const std::string cause = absl::StrCat(
        "the device did not answer within --device_timeout, in a read by ",
        reading_source_ ? (*sources_)[*reading_source_].name : "sysfs");
    for (size_t i = current_ ? reading_source_.value_or(0) : 0;
         i < sources_->size(); ++i) {
      MarkFailed((*sources_)[i], cause, outcomes[i]);
    }
  }

  const std::shared_ptr<const std::vector<Source>> sources_;
  const MonotonicClock clock_;

  // The thread's own.
  std::optional<Describer> describer_;
  std::vector<std::unique_ptr<DeviceReader>> readers_;
  std::shared_ptr<const std::vector<std::string>> guessed_from_;

  // Set by Start(), and the thread's own while `busy_`.
  FoundDevice found_;
  Tick tick_;
  std::set<std::string> switched_off_;
  bool reopen_ = false;

  std::mutex mutex_;
  std::condition_variable changed_;
  bool running_ = false;
  bool stopping_ = false;
  bool busy_ = false;
  // Whether the last Start() began a read, and when it was called.
  bool current_ = false;
  absl::Duration tick_time_;
  std::optional<size_t> reading_source_;
  v1::Device device_;
  std::vector<Reading> readings_;
  std::shared_ptr<const ResourceCensus> census_;
  std::vector<SourceOutcome> outcomes_;
};

DeviceWorker::DeviceWorker(std::shared_ptr<const std::vector<Source>> sources,
                           MonotonicClock clock)
    : shared_(std::make_shared<Shared>(std::move(sources), std::move(clock))) {}

DeviceWorker::~DeviceWorker() { Stop(Deadline()); }

void DeviceWorker::Start(const FoundDevice& device, const Tick& tick,
                         const std::set<std::string>& switched_off) {
  shared_->Start(device, tick, switched_off);
}

void DeviceWorker::Finish(Deadline deadline, DeviceSnapshot& snapshot,
                          std::vector<SourceOutcome>& outcomes) {
  shared_->Finish(deadline, snapshot, outcomes);
}

void DeviceWorker::Stop(Deadline deadline) { shared_->Stop(deadline); }

}  // namespace rdmascope
