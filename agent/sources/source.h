// What a source of readings is. To add one, write a function that returns a
// Source and list it in registry.cc.

#ifndef RDMASCOPE_AGENT_SOURCES_SOURCE_H_
#define RDMASCOPE_AGENT_SOURCES_SOURCE_H_

#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/strings/string_view.h"
#include "absl/time/time.h"
#include "agent/snapshot.h"
#include "agent/sources/os/threads.h"
#include "common/unique_fd.h"

namespace rdmascope {

// How to reach one device.
struct DeviceAddress {
  // As the kernel spells it, uncleaned.
  std::string name;
  // The device's directory. Empty if it is out of the agent's reach.
  std::string sysfs_path;
  // False in a tree of plain files, of which the kernel knows nothing.
  bool in_kernel = false;
  NetworkNamespace network_namespace;
  // Keeps `sysfs_path` valid, if it leads into another namespace's sysfs.
  std::shared_ptr<const UniqueFd> sysfs_mount;

  bool operator==(const DeviceAddress&) const = default;
};

struct Tick {
  absl::Duration monotonic_time;
  // Whether costly readings, taken every --resource_interval, are due.
  bool census_due = false;
};

// Takes what one source finds on one device in one tick. What has been added
// is delivered even if the reader then hangs.
class DeviceReport {
 public:
  // What is known of the device so far. Changes last from tick to tick.
  virtual const v1::Device& device() const = 0;
  virtual void Describe(absl::FunctionRef<void(v1::Device&)> change) = 0;

  // The time to stamp a reading with.
  virtual absl::Duration Now() const = 0;

  // Whether an earlier source took this reading in this tick. Those with an
  // owner or an instance are not meant.
  virtual bool Has(uint32_t port, absl::string_view scope) const = 0;
  virtual void Add(Reading reading) = 0;
  virtual void SetCensus(std::shared_ptr<const ResourceCensus> census) = 0;

  // The arguments are those of v1::Problem. Add it at each tick that it lasts.
  virtual void AddProblem(uint32_t port, absl::string_view scope,
                          absl::string_view counter,
                          absl::string_view cause) = 0;
  // The source can read nothing of this device.
  virtual void Fail(absl::string_view cause) = 0;

 protected:
  ~DeviceReport() = default;
};

// One source's hold on one device. It is made, called and destroyed on that
// device's own thread, where it may block, and is made anew when the device is
// renamed, moved or registered again.
class DeviceReader {
 public:
  virtual ~DeviceReader() = default;
  virtual void Read(const Tick& tick, DeviceReport& report) = 0;
};

class HostReader;

// Why a source that needs the kernel fails on a tree of plain files.
inline constexpr char kOnlyPlainFiles[] =
    "--sysfs_root is a tree of plain files, unknown to the kernel";

struct Source {
  // As in --sources.
  std::string name;
  std::vector<std::string> scopes;
  // The scope to report as lost when the source fails. Empty for any.
  std::string main_scope;
  // Whether it can read a device that is only a tree of plain files.
  bool reads_plain_files = false;
  // Called from many threads at once. Null if the source is switched off. A
  // source touches nothing before the first call, so that it costs nothing on
  // a host without RDMA.
  std::function<std::unique_ptr<DeviceReader>(const DeviceAddress&)> open;
  // In place of `open`, for a source that reads the whole host at once: see
  // host_reader.h.
  std::function<std::unique_ptr<HostReader>()> open_host;
  // Finds, after each tick, the problems that no one device's reader can see.
  // May be null.
  std::function<std::vector<v1::Problem>(std::span<const DeviceSnapshot>)>
      review;
};

}  // namespace rdmascope

#endif  // RDMASCOPE_AGENT_SOURCES_SOURCE_H_
