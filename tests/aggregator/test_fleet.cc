#include "tests/aggregator/test_fleet.h"

#include <stdexcept>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "common/protocol.h"
#include "common/resource_types.h"

namespace rdmascope {
namespace {

void MustSucceed(const absl::Status& status) {
  if (!status.ok()) throw std::runtime_error(status.ToString());
}

void AddSet(const TestSet& set, TestTick& tick) {
  tick.batch.add_sets(tick.schema.sets_size());
  tick.batch.add_offsets_us(0);
  v1::CounterSet& added = *tick.schema.add_sets();
  added.set_device(set.device);
  added.set_port(set.port);
  added.set_layout(tick.schema.layouts_size());
  added.set_tenant(set.tenant);
  added.set_job(set.job);
  added.set_instance(set.instance);
  added.set_whole_host(set.whole_host);
  if (set.start) {
    added.set_start_us(tick.batch.monotonic_us() -
                       (tick.batch.unix_ms() - MsAt(*set.start)) * 1000);
  }
  v1::Layout& layout = *tick.schema.add_layouts();
  layout.set_scope(set.scope);
  for (const auto& [name, value] : set.counters) {
    layout.add_names(name);
    tick.batch.add_values(value);
  }
}

void AddCensus(const std::vector<TestOwner>& owners, TestTick& tick) {
  Counters total;
  std::map<std::pair<std::string, std::string>, Counters> by_job;
  for (const TestOwner& owner : owners) {
    v1::ProcessUsage& usage = *tick.batch.add_processes();
    usage.mutable_process()->set_pid(owner.pid);
    usage.mutable_process()->set_command("app");
    usage.mutable_process()->set_tenant(owner.tenant);
    usage.mutable_process()->set_job(owner.job);
    for (const auto& [name, value] : owner.counters) {
      SetResourceCounter(name, value, *usage.mutable_counts());
      total[name] += value;
      by_job[{owner.tenant, owner.job}][name] += value;
    }
  }
  AddSet({total, scope::kDeviceResources, 0}, tick);
  for (const auto& [user, counters] : by_job) {
    AddSet({counters, scope::kResources, 0, 0, user.first, user.second}, tick);
  }
}

}  // namespace

TestHost::TestHost(const std::string& name, const std::string& driver)
    : schema_(ParseProto<v1::Schema>(absl::StrFormat(
          R"(host { id: "%1$s" name: "%1$s" boot_id: "boot" interval { seconds: 10 } }
             run_id: 1
             devices { id: "pci0" name: "dev0" driver: "%2$s" ports { number: 1 } })",
          name, driver))) {}

TestTick TestHost::TickAt(double seconds, const std::vector<TestSet>& sets,
                          const std::vector<TestOwner>& owners) {
  TestTick tick{schema_};
  tick.batch.set_sequence(++sequence_);
  tick.batch.set_unix_ms(MsAt(seconds));
  tick.batch.set_monotonic_us((MsAt(seconds) - boot_ms_) * 1000);
  for (const TestSet& set : sets) AddSet(set, tick);
  if (!owners.empty()) AddCensus(owners, tick);
  return tick;
}

void TestHost::Reboot(double seconds) {
  boot_ms_ = MsAt(seconds);
  sequence_ = 0;
  schema_.set_run_id(schema_.run_id() + 1);
  host().set_boot_id(absl::StrCat("boot", schema_.run_id()));
}

void TestHost::StepClock(double seconds) {
  boot_ms_ += MsAt(seconds) - kEpochMs;
}

TestFleet::TestFleet(StoreOptions options) : options_(std::move(options)) {
  options_.dir = dir_.path();
  store_ = Must(Store::Open(options_));
}

void TestFleet::Send(TestTick tick) {
  now_ms_ = std::max(now_ms_, tick.batch.unix_ms());
  unsent_.push_back(std::move(tick));
}

std::vector<v1::ReportResponse> TestFleet::Commit(
    const std::vector<TestTick>& more) {
  unsent_.insert(unsent_.end(), more.begin(), more.end());
  std::vector<Delivery> deliveries(unsent_.size());
  for (size_t i = 0; i < unsent_.size(); ++i) {
    deliveries[i].schema = Must(store_->Prepare(unsent_[i].schema));
    *deliveries[i].batches.Add() = unsent_[i].batch;
  }
  unsent_.clear();
  MustSucceed(store_->Commit(deliveries, now()));
  std::vector<v1::ReportResponse> outcomes;
  outcomes.reserve(deliveries.size());
  for (const Delivery& delivery : deliveries) {
    outcomes.push_back(delivery.outcome);
  }
  return outcomes;
}

void TestFleet::Maintain() {
  Commit();
  MustSucceed(store_->Maintain(now()));
}

void TestFleet::Reopen() {
  Commit();
  store_.reset();
  store_ = Must(Store::Open(options_));
}

std::string Between(double start_seconds, double end_seconds) {
  const auto time = [](double seconds) {
    return absl::StrFormat("{ seconds: %d nanos: %d }", MsAt(seconds) / 1000,
                           MsAt(seconds) % 1000 * 1'000'000);
  };
  return absl::StrCat(" start_time ", time(start_seconds), " end_time ",
                      time(end_seconds), " ");
}

}  // namespace rdmascope
