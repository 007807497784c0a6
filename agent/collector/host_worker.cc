#include "agent/collector/host_worker.h"

#include <condition_variable>
#include <mutex>
#include <optional>
#include <utility>

#include "absl/strings/str_cat.h"
#include "agent/sources/host_reader.h"
#include "agent/sources/netlink/nldev.h"
#include "common/status_macros.h"
#include "common/text.h"

namespace rdmascope {
namespace {

v1::Problem& AddProblem(const std::string& scope, absl::string_view cause,
                        HostOutcome& outcome) {
  v1::Problem& problem = outcome.problems.emplace_back();
  problem.set_scope(scope);
  problem.set_cause(CleanName(cause));
  return problem;
}

HostOutcome Failure(const Source& source, absl::string_view cause) {
  HostOutcome outcome;
  AddProblem(source.main_scope, cause, outcome);
  outcome.failed = true;
  return outcome;
}

void Deliver(HostFindings findings,
             const std::map<uint32_t, const FoundDevice*>& devices,
             HostOutcome& outcome) {
  for (auto& [index, reading] : findings.readings) {
    if (!index) {
      outcome.host_readings.push_back(std::move(reading));
    } else if (devices.contains(*index)) {
      outcome.device_readings[devices.at(*index)->id].push_back(
          std::move(reading));
    }
  }
  for (const HostFindings::Problem& found : findings.problems) {
    if (found.device && !devices.contains(*found.device)) continue;
    v1::Problem& problem = AddProblem(found.scope, found.cause, outcome);
    problem.set_counter(found.counter);
    problem.set_recovered(found.recovered);
    if (found.device) {
      problem.set_device(CleanName(devices.at(*found.device)->address.name));
    }
  }
  for (auto& [index, census] : findings.exact_ahs) {
    if (devices.contains(index)) {
      outcome.exact_ahs[devices.at(index)->id] = std::move(census);
    }
  }
}

}  // namespace

// Owned by both the worker and its thread, as either may outlive the other.
class HostWorker::Shared : public std::enable_shared_from_this<Shared> {
 public:
  Shared(Source source, MonotonicClock clock, DeviceIndexLookup find_index)
      : source_(std::move(source)),
        clock_(std::move(clock)),
        find_index_(std::move(find_index)) {}

  void Start(const std::vector<FoundDevice>& devices, const Tick& tick) {
    const std::lock_guard lock(mutex_);
    current_ = !busy_;
    // A device that is new, or was moved, has its census at once.
    census_owed_ |= tick.census_due || devices != devices_;
    if (busy_) return;
    if (!running_) {
      if (devices.empty()) {
        done_.emplace();
        return;
      }
      if (!devices[0].address.in_kernel && !source_.reads_plain_files) {
        done_ = Failure(source_, kOnlyPlainFiles);
        return;
      }
      auto thread = StartThread(source_.name,
                                [self = shared_from_this()] { self->Run(); });
      if (!thread.ok()) {
        done_ = Failure(source_, thread.status().message());
        return;
      }
      thread->detach();
      running_ = true;
    }
    devices_ = devices;
    tick_ = {tick.monotonic_time, std::exchange(census_owed_, false)};
    busy_ = true;
    changed_.notify_all();
  }

  HostOutcome Finish(DeviceWorker::Deadline deadline) {
    std::unique_lock lock(mutex_);
    if (current_) changed_.wait_until(lock, deadline, [&] { return !busy_; });
    if (done_) return *std::exchange(done_, std::nullopt);
    return Failure(source_, has_read_
                                ? "it did not answer within --device_timeout"
                                : "it is still starting");
  }

  void Stop() {
    const std::lock_guard lock(mutex_);
    stopping_ = true;
    changed_.notify_all();
  }

 private:
  void Run() {
    std::unique_lock lock(mutex_);
    while (true) {
      changed_.wait(lock, [&] { return busy_ || stopping_; });
      if (stopping_) break;
      lock.unlock();
      HostOutcome outcome = Read();
      lock.lock();
      done_ = std::move(outcome);
      has_read_ = true;
      busy_ = false;
      changed_.notify_all();
    }
    lock.unlock();
    reader_ = nullptr;
  }

  HostOutcome Read() {
    HostOutcome outcome;
    if (devices_.empty()) {
      if (reader_ != nullptr) reader_->Retire();
      reader_ = nullptr;
      return outcome;
    }
    HostTick tick = {tick_, {}, clock_};
    std::map<uint32_t, const FoundDevice*> by_index;
    const auto known = std::exchange(indexes_, {});
    for (const FoundDevice& device : devices_) {
      const Registration registration = {device.id, device.incarnation};
      const absl::StatusOr<uint32_t> index = known.contains(registration)
                                                 ? known.at(registration)
                                                 : find_index_(device);
      if (!index.ok()) {
        AddProblem(source_.main_scope,
                   absl::StrCat("cannot learn the device's index: ",
                                index.status().message()),
                   outcome)
            .set_device(CleanName(device.address.name));
        continue;
      }
      indexes_[registration] = *index;
      by_index[*index] = &device;
      tick.devices.push_back({*index, device.address});
    }
    outcome.failed = tick.devices.empty();
    if (outcome.failed) return outcome;

    if (reader_ == nullptr) reader_ = source_.open_host();
    HostFindings findings;
    if (const absl::Status read = reader_->Read(tick, findings); !read.ok()) {
      return Failure(source_, read.message());
    }
    Deliver(std::move(findings), by_index, outcome);
    return outcome;
  }

  // A device's id and incarnation.
  using Registration = std::pair<std::string, uint64_t>;

  const Source source_;
  const MonotonicClock clock_;
  const DeviceIndexLookup find_index_;

  // The thread's own.
  std::unique_ptr<HostReader> reader_;
  std::map<Registration, uint32_t> indexes_;

  // Set by Start(), and constant while `busy_`.
  std::vector<FoundDevice> devices_;
  Tick tick_;

  std::mutex mutex_;
  std::condition_variable changed_;
  bool running_ = false;
  bool stopping_ = false;
  bool busy_ = false;
  bool has_read_ = false;
  bool census_owed_ = false;
  // Whether the last Start() began a read.
  bool current_ = false;
  // The latest read, until it is handed over.
  std::optional<HostOutcome> done_;
};

absl::StatusOr<uint32_t> FindDeviceIndex(const FoundDevice& device) {
  if (device.address.sysfs_path.empty()) {
    return absl::PermissionDeniedError("it is in another network namespace");
  }
  ASSIGN_OR_RETURN(
      const Nldev nldev,
      Nldev::Open(ConnectNetlink, device.address, device.node_guid));
  return nldev.index();
}

HostWorker::HostWorker(Source source, MonotonicClock clock,
                       DeviceIndexLookup find_index)
    : shared_(std::make_shared<Shared>(std::move(source), std::move(clock),
                                       std::move(find_index))) {}

HostWorker::~HostWorker() { shared_->Stop(); }

void HostWorker::Start(const std::vector<FoundDevice>& devices,
                       const Tick& tick) {
  shared_->Start(devices, tick);
}

HostOutcome HostWorker::Finish(DeviceWorker::Deadline deadline) {
  return shared_->Finish(deadline);
}

}  // namespace rdmascope
