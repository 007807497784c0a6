// The agent beside node_exporter, on one tree of plain files and at one pace.

#include <httplib.h>
#include <unistd.h>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "absl/time/clock.h"
#include "agent/collector/collector.h"
#include "agent/sources/sysfs/sysfs_source.h"
#include "tests/bench/parts/parts.h"
#include "tests/bench/rig/meters.h"
#include "tests/bench/rig/peer_store.h"
#include "tests/support/environment.h"

namespace rdmascope::bench {
namespace {

constexpr int kDevices = 9;
constexpr int kCounterFiles = 47;
constexpr int kWarmUpTicks = 3;
constexpr char kPeer[] = "prometheus-node-exporter";

// In counters/, beside those of the reference fleet.
constexpr const char* kMoreFiles[] = {
    "port_rcv_constraint_errors", "unicast_xmit_packets", "unicast_rcv_packets",
    "multicast_xmit_packets", "multicast_rcv_packets"};
// And in hw_counters/.
constexpr const char* kMoreDriverFiles[] = {"rx_dct_connect",
                                            "resp_remote_access_errors"};

void WriteTree(const TempDir& root) {
  const Shape shape;
  const v1::Schema schema = MadeUpHost(shape, 0, 0).Schema();
  for (int i = 0; i < kDevices; ++i) {
    const std::string device = absl::StrCat("class/infiniband/mlx5_", i, "/");
    const auto write = [&](absl::string_view file, absl::string_view text) {
      root.Write(absl::StrCat(device, file), absl::StrCat(text, "\n"));
    };
    write("board_id", "MT_0000000223");
    write("fw_ver", "20.31.1014");
    write("hca_type", "MT4123");
    write("node_guid", absl::StrCat("b83f:d203:0000:000", i));
    write("ports/1/link_layer", "Ethernet");
    write("ports/1/state", "4: ACTIVE");
    write("ports/1/phys_state", "5: LinkUp");
    write("ports/1/rate", "200 Gb/sec (4X HDR)");
    const auto counters = [&](absl::string_view folder, const auto& names) {
      for (const absl::string_view name : names) {
        write(absl::StrCat("ports/1/", folder, "/", name), "123");
      }
    };
    counters("hw_counters", schema.layouts(0).names());
    counters("hw_counters", kMoreDriverFiles);
    counters("counters", schema.layouts(1).names());
    counters("counters", kMoreFiles);
  }
}

class NodeExporter {
 public:
  explicit NodeExporter(const std::string& sysfs)
      : process_({kPeer, "--collector.disable-defaults",
                  "--collector.infiniband", "--web.disable-exporter-metrics",
                  "--path.sysfs=" + sysfs,
                  absl::StrCat("--web.listen-address=127.0.0.1:", port_)}) {
    client_.set_keep_alive(true);
    client_.set_default_headers({{"Accept-Encoding", "identity"}});
    Require(Eventually([&] { return static_cast<bool>(client_.Get("/")); }),
            "node_exporter starts");
  }

  pid_t pid() const { return process_.pid(); }

  // Returns how many values it gave.
  int Scrape() {
    const httplib::Result page = client_.Get("/metrics");
    Require(static_cast<bool>(page), "node_exporter answers");
    int values = 0;
    for (const absl::string_view line : absl::StrSplit(page->body, '\n')) {
      values += absl::StartsWith(line, "node_infiniband_") ? 1 : 0;
    }
    Require(values > kDevices, "node_exporter reads the tree");
    return values;
  }

 private:
  const int port_ = FreePort();
  Subprocess process_;
  httplib::Client client_{"127.0.0.1", port_};
};

// Returns how many values it read.
int Collect(Collector& collector) {
  size_t values = 0;
  for (const DeviceSnapshot& device : collector.Collect(absl::Now()).devices) {
    for (const Reading& reading : device.readings) {
      values += reading.values.size();
    }
  }
  Require(values >= size_t{kDevices} * kCounterFiles, "every file is read");
  return static_cast<int>(values);
}

}  // namespace

void CompareAgents(const Settings& settings) {
  const absl::Duration interval = absl::Seconds(settings.quick ? 1 : 10);
  const int ticks = settings.quick ? 10 : 18;
  PrintHeading(absl::StrCat("The agent and ", VersionOf(kPeer), ", every ",
                            absl::FormatDuration(interval)));
  const TempDir tree;
  WriteTree(tree);
  const TempDir state;
  BenchAggregator aggregator(BenchAggregator::kMutualTls);
  std::vector<std::string> command = aggregator.FlagsOfAgent("bench");
  command.insert(command.begin(),
                 {ProgramPath("rdmascope-agent"), "--sysfs_root=" + tree.path(),
                  "--state_dir=" + state.path(), "--farewell=agent",
                  "--interval=" + absl::FormatDuration(interval)});
  const Subprocess agent(command);
  NodeExporter peer(tree.path());
  Collector collector({.sysfs_root = tree.path(),
                       .sources = {SysfsSource()},
                       .interval = interval});

  // Each of the three works in a third of the interval of its own.
  const absl::Time start = absl::Now() + interval / 3;
  double agent_cpu = 0;
  double peer_cpu = 0;
  double collecting_cpu = 0;
  int our_values = 0;
  int peer_values = 0;
  for (int tick = -kWarmUpTicks;; ++tick) {
    absl::SleepFor(start + (tick + kWarmUpTicks) * interval - absl::Now());
    if (tick == ticks) break;
    if (tick == 0) {
      agent_cpu = -CpuSeconds(agent.pid());
      peer_cpu = -CpuSeconds(peer.pid());
      collecting_cpu = 0;
    }
    collecting_cpu -= CpuSeconds(getpid());
    our_values = Collect(collector);
    collecting_cpu += CpuSeconds(getpid());
    absl::SleepFor(interval / 3);
    peer_values = peer.Scrape();
  }
  agent_cpu += CpuSeconds(agent.pid());
  peer_cpu += CpuSeconds(peer.pid());

  v1::RankRequest request;
  request.set_signal("tx_bytes");
  Require(aggregator.Ask(request).groups_ranked() == kDevices,
          "the aggregator has every port");
  const double ms = 1000.0 / ticks;
  PrintFigure("values a collection", our_values, "", kAtLeast, peer_values);
  PrintFigure("node_exporter's CPU a scrape", peer_cpu * ms, "ms");
  PrintFigure("CPU to collect", collecting_cpu * ms, "ms", kAtMost,
              peer_cpu * ms / 3);
  PrintFigure("CPU of the whole agent, with spool and TLS", agent_cpu * ms,
              "ms", kAtMost, peer_cpu * ms);
  PrintFigure("node_exporter's peak memory", PeakResidentMib(peer.pid()),
              "MiB");
  PrintFigure("peak memory", PeakResidentMib(agent.pid()), "MiB", kAtMost, 25);
}

}  // namespace rdmascope::bench
