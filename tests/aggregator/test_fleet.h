// A real store in a temporary folder, and made-up hosts that write to it.

#ifndef RDMASCOPE_TESTS_AGGREGATOR_TEST_FLEET_H_
#define RDMASCOPE_TESTS_AGGREGATOR_TEST_FLEET_H_

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "aggregator/query/context.h"
#include "aggregator/store/store.h"
#include "tests/support/assertions.h"
#include "tests/support/temp_dir.h"

namespace rdmascope {

// The start of a block. Tests give times in seconds after it.
inline constexpr UnixMs kEpochMs = 1'800'000'000'000;

inline UnixMs MsAt(double seconds) {
  return kEpochMs + static_cast<UnixMs>(seconds * 1000);
}

inline double SecondsOf(const google::protobuf::Timestamp& time) {
  return static_cast<double>(time.seconds() * 1000 - kEpochMs) / 1000 +
         time.nanos() / 1e9;
}

using Counters = std::map<std::string, uint64_t>;

struct TestSet {
  Counters counters;
  std::string scope = "port";
  uint32_t port = 1;
  uint32_t device = 0;
  std::string tenant;
  std::string job;
  std::string instance;
  // In the test's seconds, which may be 0.
  std::optional<double> start;
  bool whole_host = false;
};

// What one process holds on the first device.
struct TestOwner {
  std::string tenant;
  Counters counters;
  uint32_t pid = 100;
  std::string job;
};

// A batch, with the schema that it needs.
struct TestTick {
  v1::Schema schema;
  v1::Batch batch;
};

// A host with one single-port device, "dev0", that ticks every 10 seconds.
class TestHost {
 public:
  explicit TestHost(const std::string& name,
                    const std::string& driver = "mlx5");

  v1::Host& host() { return *schema_.mutable_host(); }
  v1::Device& device() { return *schema_.mutable_devices(0); }
  v1::Schema& schema() { return schema_; }

  // Tests often use one number as both the time and a counter's value.
  template <typename Number>
  TestTick Tick(Number seconds, const std::vector<TestSet>& sets,
                const std::vector<TestOwner>& owners = {}) {
    return TickAt(static_cast<double>(seconds), sets, owners);
  }

  void Reboot(double seconds);
  // From now on the wall clock reads this much more, against the monotonic.
  void StepClock(double seconds);

 private:
  TestTick TickAt(double seconds, const std::vector<TestSet>& sets,
                  const std::vector<TestOwner>& owners);

  v1::Schema schema_;
  uint64_t sequence_ = 0;
  UnixMs boot_ms_ = kEpochMs - 1'000'000'000;
};

class TestFleet {
 public:
  explicit TestFleet(StoreOptions options = {});

  Store& store() { return *store_; }
  const std::string& dir() const { return dir_.path(); }

  absl::Time now() const { return absl::FromUnixMillis(now_ms_); }
  void SetNow(double seconds) { now_ms_ = MsAt(seconds); }

  void SetThreads(size_t threads) { threads_ = threads; }

  // Moves the clock up to the tick. It is committed by the next other call.
  void Send(TestTick tick);

  // Commits what was sent, and returns the outcomes. The clock stays.
  std::vector<v1::ReportResponse> Commit(
      const std::vector<TestTick>& more = {});

  void Maintain();
  void Reopen();
  void Reopen(absl::Duration retention) {
    options_.retention = retention;
    Reopen();
  }

  // `request` is in Protobuf's text format.
  template <typename Request, typename Response>
  absl::StatusOr<Response> Try(
      absl::StatusOr<Response> (*question)(const QueryContext&, const Request&),
      const std::string& request) {
    Commit();
    return question({.store = *store_, .now = now(), .threads = threads_},
                    ParseProto<Request>(request));
  }

  template <typename Question>
  auto Ask(Question question, const std::string& request = "") {
    return Must(Try(question, request));
  }

 private:
  TempDir dir_;
  StoreOptions options_;
  std::unique_ptr<Store> store_;
  UnixMs now_ms_ = kEpochMs;
  size_t threads_ = 3;
  std::vector<TestTick> unsent_;
};

// The fields of a request for the window between two times.
std::string Between(double start_seconds, double end_seconds);

}  // namespace rdmascope

#endif  // RDMASCOPE_TESTS_AGGREGATOR_TEST_FLEET_H_
