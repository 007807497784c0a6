// The reference fleet's hour, in the aggregator and in general stores.

#include <algorithm>
#include <cmath>
#include <map>

#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "common/proto_time.h"
#include "tests/bench/parts/parts.h"
#include "tests/bench/rig/meters.h"
#include "tests/bench/rig/peer_store.h"

namespace rdmascope::bench {
namespace {

constexpr int kTop = 10;
constexpr double kBytesAWord = 4;

struct Question {
  const char* title;
  v1::RankRequest request;
  // Its labels are the request's groups, and its unit is 4 bytes.
  const char* promql;
};

struct Figures {
  double samples_a_cpu_second = 0;
  double bytes_a_sample = 0;
  double peak_mib = 0;
  std::vector<Timing> timings;
};

// By each measure apart.
Figures BestOf(const std::vector<Figures>& peers) {
  Figures best = peers.front();
  for (const Figures& peer : peers) {
    best.samples_a_cpu_second =
        std::max(best.samples_a_cpu_second, peer.samples_a_cpu_second);
    best.peak_mib = std::min(best.peak_mib, peer.peak_mib);
    for (size_t i = 0; i < best.timings.size(); ++i) {
      best.timings[i].median_ms =
          std::min(best.timings[i].median_ms, peer.timings[i].median_ms);
    }
  }
  return best;
}

std::vector<Question> Questions(int64_t end_ms) {
  v1::RankRequest racks;
  racks.set_signal("tx_bytes");
  racks.set_limit(kTop);
  *racks.mutable_end_time() = ToProto(absl::FromUnixMillis(end_ms));
  v1::RankRequest ports = racks;
  racks.add_group_by("label:rack");
  racks.mutable_window()->set_seconds(300);
  ports.set_function("increase");
  ports.mutable_window()->set_seconds(3600);
  return {{"top 10 racks by 5-minute rate", racks,
           "topk(10, sum by (rack) (rate(rdma_port_xmit_data[5m])))"},
          {"top 10 ports by 1-hour increase", ports,
           "topk(10, increase(rdma_port_xmit_data[1h]))"}};
}

// Prometheus extrapolates to the edges of a window, and so differs a little.
void RequireAgreement(const v1::RankResponse& ours,
                      const std::vector<PeerStore::Row>& theirs) {
  Require(ours.entries_size() == kTop && theirs.size() == kTop,
          "both answers have 10 rows");
  for (int i = 0; i < kTop; ++i) {
    const v1::RankEntry& entry = ours.entries(i);
    for (const auto& [name, value] : entry.group()) {
      Require(
          theirs[i].labels.at(name == "label:rack" ? "rack" : name) == value,
          "both answers have the same order");
    }
    Require(std::abs(theirs[i].value * kBytesAWord / entry.value() - 1) < 0.005,
            "both answers' values agree within 0.5%");
  }
}

class Comparison {
 public:
  explicit Comparison(const Settings& settings)
      : settings_(settings),
        // The last hour that the aggregator no longer waits for.
        end_ms_((NowMs() - 150'000) / kHourMs * kHourMs),
        fleet_{.shape = {.jitter = settings.jitter},
               .hosts = settings.quick ? 100 : 1000,
               .start_ms = end_ms_ - kHourMs,
               .end_ms = end_ms_},
        samples_(static_cast<double>(kHourMs * fleet_.hosts *
                                     MadeUpHost::SamplesABatch(fleet_.shape)) /
                 static_cast<double>(fleet_.shape.interval_ms)),
        questions_(Questions(end_ms_ - 1)) {}

  Figures MeasureOurs() {
    PrintHeading(absl::StrCat("rdmascope, ", fleet_.hosts,
                              " simulated hosts for an hour"));
    BenchAggregator aggregator(BenchAggregator::kClear);
    const pid_t pid = aggregator.pid();
    double query_cpu = 0;
    {
      // As an agent sends the past, in requests the size of the peers'.
      LoadOptions backlog = fleet_;
      backlog.start_ms = end_ms_;
      backlog.backlog_ms = kHourMs;
      backlog.backlog_batches_a_request = 30;
      Load load(aggregator, backlog);
      const int64_t start = NowMs();
      load.RunUntil([&] { return !load.HasBacklog(); });
      PrintFigure("time to acknowledge it all",
                  static_cast<double>(NowMs() - start) / 1000, "s");
      PrintFigure("CPU until then", CpuSeconds(pid), "s");
      query_cpu = CpuSeconds(pid);
      Ask(aggregator, ", partly in memory");
      query_cpu = CpuSeconds(pid) - query_cpu;
    }
    aggregator.AwaitSealing(/*merging=*/!settings_.quick);
    Figures figures{.samples_a_cpu_second =
                        samples_ / (CpuSeconds(pid) - query_cpu)};
    figures.timings = Ask(aggregator, "");
    figures.bytes_a_sample =
        static_cast<double>(FileBytes(aggregator.history_dir())) / samples_;
    figures.peak_mib = PeakResidentMib(pid);
    Print(figures);
    return figures;
  }

  // Without sealing, which costs the same.
  void MeasureOursUnbatched() const {
    BenchAggregator aggregator(BenchAggregator::kClear);
    LoadOptions fleet = fleet_;
    fleet.start_ms = fleet.end_ms - kHourMs / 4;
    Load load(aggregator, fleet);
    load.RunUntil([&] { return load.IsUpToDate(); });
    PrintFigure("samples a CPU second, one batch a request, unsealed",
                samples_ / 4 / CpuSeconds(aggregator.pid()) / 1e6, "million");
  }

  Figures MeasurePeer(PeerStore::Kind kind) {
    PeerStore peer(kind);
    PrintHeading(absl::StrCat(peer.name(), ": ", peer.version()));
    peer.Write(fleet_);
    Figures figures{.samples_a_cpu_second = samples_ / CpuSeconds(peer.pid())};
    absl::SleepFor(absl::Seconds(settings_.quick ? 3 : 30));  // For its merges.
    for (size_t i = 0; i < questions_.size(); ++i) {
      std::string answer;
      figures.timings.push_back(Time(peer.pid(), Repeats() / 4, [&] {
        answer = peer.Ask(questions_[i].promql, end_ms_ - 1);
      }));
      Print(questions_[i].title, figures.timings.back());
      RequireAgreement(answers_[i], PeerStore::RowsOf(answer));
    }
    figures.peak_mib = PeakResidentMib(peer.pid());
    figures.bytes_a_sample = static_cast<double>(peer.SealedBytes()) / samples_;
    Print(figures);
    return figures;
  }

  void PrintRatios(const Figures& ours, const Figures& best) const {
    PrintHeading("rdmascope against the better peer; all answers agree");
    PrintFigure("samples a CPU second",
                ours.samples_a_cpu_second / best.samples_a_cpu_second, "times",
                kAtLeast, 15);
    PrintFigure("disk a sample", ours.bytes_a_sample, "bytes", kAtMost, 0.55);
    for (size_t i = 0; i < questions_.size(); ++i) {
      PrintFigure(questions_[i].title,
                  best.timings[i].median_ms / ours.timings[i].median_ms,
                  "times", kAtLeast, 10);
    }
    PrintFigure("peak memory", ours.peak_mib, "MiB", kAtMost, best.peak_mib);
  }

 private:
  int Repeats() const { return settings_.quick ? 40 : 200; }

  std::vector<Timing> Ask(BenchAggregator& aggregator, absl::string_view when) {
    std::vector<Timing> timings;
    answers_.resize(questions_.size());
    for (size_t i = 0; i < questions_.size(); ++i) {
      timings.push_back(Time(aggregator.pid(), Repeats(), [&] {
        answers_[i] = aggregator.Ask(questions_[i].request);
      }));
      const v1::Coverage& coverage = answers_[i].coverage();
      Require(coverage.complete() &&
                  std::cmp_equal(coverage.hosts_reporting(), fleet_.hosts),
              "the answer is complete: " + coverage.summary());
      Print(absl::StrCat(questions_[i].title, when), timings.back());
    }
    return timings;
  }

  static void Print(absl::string_view title, const Timing& timing) {
    PrintFigure(absl::StrCat(title, ", median"), timing.median_ms, "ms");
    PrintFigure("  its CPU", timing.server_cpu_ms, "ms");
  }

  static void Print(const Figures& figures) {
    PrintFigure("samples a CPU second", figures.samples_a_cpu_second / 1e6,
                "million");
    PrintFigure("disk a sample", figures.bytes_a_sample, "bytes");
    PrintFigure("peak memory", figures.peak_mib, "MiB");
  }

  const Settings settings_;
  const int64_t end_ms_;
  const LoadOptions fleet_;
  const double samples_;
  const std::vector<Question> questions_;
  std::vector<v1::RankResponse> answers_;
};

}  // namespace

void CompareStores(const Settings& settings) {
  Comparison comparison(settings);
  const Figures ours = comparison.MeasureOurs();
  comparison.MeasureOursUnbatched();
  std::vector<Figures> peers;
  if (settings.victoria_metrics) {
    peers.push_back(comparison.MeasurePeer(PeerStore::kVictoriaMetrics));
  }
  if (settings.prometheus) {
    peers.push_back(comparison.MeasurePeer(PeerStore::kPrometheus));
  }
  if (!peers.empty()) comparison.PrintRatios(ours, BestOf(peers));
}

}  // namespace rdmascope::bench
