// A host as detectors see it: the latest rates and levels of each of its
// places.

#ifndef RDMASCOPE_AGGREGATOR_DIAGNOSIS_WATCH_HOST_STATE_H_
#define RDMASCOPE_AGGREGATOR_DIAGNOSIS_WATCH_HOST_STATE_H_

#include <cmath>
#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "aggregator/diagnosis/baseline.h"
#include "aggregator/diagnosis/watch/signal_table.h"
#include "aggregator/query/device_users.h"
#include "aggregator/store/history.h"

namespace rdmascope {

struct HostState;
struct Kind;
class Watcher;

// Values of Place::scope, besides the scopes of counter sets.
inline constexpr char kHostPlace[] = "(host)";
inline constexpr char kPortPlace[] = "(port)";

// Who holds QPs or CQs on one device.
struct DeviceUse {
  std::vector<User> users;
  // The job with the most QPs, or else such a tenant. Its tenant is empty if
  // there is none, or if none can be seen.
  User main;
  uint64_t main_qps = 0;
};

// Something that has readings: a host, a port with all of its counter sets, or
// one set of another scope, such as a job's objects on a device.
struct Place {
  Place(HostState& of, absl::string_view kind);
  Place(const Place&) = delete;
  Place& operator=(const Place&) = delete;
  ~Place();

  bool is_port() const { return scope == kPortPlace; }
  bool IsFreshAt(UnixMs time) const { return time - span.last <= max_gap_ms; }
  double operator[](Slot slot) const { return values[slot]; }

  HostState& host;
  const std::string scope;
  // Its id is empty where there is no device.
  std::shared_ptr<const v1::Device> device;
  const DeviceUse* use = nullptr;  // Not null.
  uint32_t port = 0;
  User owner;
  std::string instance;

  // What the latest reading covers, and its figures by slot.
  TimeRange span;
  std::vector<double> values;
  // The longest wait for the next.
  int64_t max_gap_ms = 0;
  // The host has just booted, or the device has just been registered.
  bool settling = false;
  // This reading is the first since then.
  bool new_epoch = false;
  // This reading is the first, or the first of a new job.
  bool new_load = false;

  struct Watch {
    const Kind* kind;
    std::unique_ptr<Watcher> watcher;
  };
  std::vector<Watch> watches;
  // Whether one of them has something to report.
  bool active = false;
};

struct HostChange {
  UnixMs time;
  std::string kind;
  std::string summary;
};

struct HostState {
  const v1::Host& host() const { return *inventory->host; }

  // Null if there is no such place, or it is no longer read. An empty `owner`
  // is the device's own.
  const Place* Find(absl::string_view scope, const v1::Device& device,
                    const User& owner = {}) const;

  bool IsReportingAt(UnixMs now) const {
    return inventory != nullptr && farewell == v1::FAREWELL_UNSPECIFIED &&
           places.front()->IsFreshAt(now);
  }

  // That of the device with the most QPs.
  const User& MainUser() const;

  // Null until its first batch is read.
  std::shared_ptr<const Inventory> inventory;
  v1::Farewell farewell = v1::FAREWELL_UNSPECIFIED;
  // Of the latest batch: its time, corrected if the host's clock is wrong; by
  // how much; and when it came.
  UnixMs time = 0;
  int64_t clock_error_ms = 0;
  UnixMs arrival = 0;
  // The latest batch, while detectors observe it.
  const v1::Batch* batch = nullptr;

  // The host's own comes first.
  std::vector<std::unique_ptr<Place>> places;
  // By device id.
  std::map<std::string, DeviceUse> uses;
  // The latest few, oldest first.
  std::vector<HostChange> changes;
};

// As ties and groups of peers spell a user.
inline std::string NameOf(const User& user) {
  return user.job.empty() ? user.tenant : user.tenant + "/" + user.job;
}

// Empty if the host has no such label.
const std::string& LabelOf(const v1::Host& host, const std::string& name);

// The sum of those that are known, if one is.
inline double SumOfKnown(double a, double b) {
  return std::isnan(a) ? b : std::isnan(b) ? a : a + b;
}

}  // namespace rdmascope

#endif  // RDMASCOPE_AGGREGATOR_DIAGNOSIS_WATCH_HOST_STATE_H_
