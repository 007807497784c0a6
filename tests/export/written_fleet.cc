#include "tests/export/written_fleet.h"

#include <snappy.h>

#include <bit>
#include <cmath>
#include <optional>
#include <utility>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "aggregator/store/data_folder.h"
#include "common/status_macros.h"
#include "re2/re2.h"

namespace rdmascope {

absl::StatusOr<std::vector<RemoteTarget>> ParseTargets(
    const std::string& yaml, const std::string& folder) {
  ASSIGN_OR_RETURN(const Setting file,
                   Setting::Parse("remote_write: " + yaml, "config.yaml"));
  return ParseRemoteTargets(file["remote_write"], folder, "c", "");
}

WrittenFleet::WrittenFleet(StoreOptions options)
    : TestFleet(std::move(options)),
      incidents_(Must(IncidentLog::Open(dir()))),
      database_(Must(Database::Open(dir() + "/" + kExportFolder))) {}

void WrittenFleet::StartWriter(const std::string& url,
                               const std::string& settings) {
  writer_ = std::make_unique<RemoteWriter>(
      RemoteWriter::Sources{store(), *incidents_, *database_,
                            [] { return true; }},
      Must(ParseTargets(absl::StrCat("[{name: far, replica: r, url: '", url,
                                     "', ", settings, "}]")))
          .front());
}

absl::Duration WrittenFleet::WorkAt(double seconds) {
  Commit();
  SetNow(seconds);
  absl::Duration rest;
  while (rest == absl::ZeroDuration()) {
    rest = writer_->Work(now(), [] { return false; });
  }
  return rest;
}

// A backlog is sent once it has paused from one step to the next.
void WrittenFleet::WorkOffBacklogs(double seconds) {
  for (const int later : {0, 60, 120}) WorkAt(seconds + later);
}

Received::Received(const std::vector<Post>& posts) {
  for (const Post& post : posts) {
    EXPECT_THAT(post.headers,
                testing::IsSupersetOf(std::map<std::string, std::string>{
                    {"Content-Encoding", "snappy"},
                    {"Content-Type", "application/x-protobuf"},
                    {"X-Prometheus-Remote-Write-Version", "0.1.0"}}));
    if (post.answer / 100 == 2) Add(post.body);
  }
}

void Received::Add(const std::string& body) {
  std::string plain;
  prometheus::v1::WriteRequest request;
  ASSERT_TRUE(snappy::Uncompress(body.data(), body.size(), &plain));
  ASSERT_TRUE(request.ParseFromString(plain));
  static const RE2 kName("[a-zA-Z_][a-zA-Z0-9_]*");
  for (const prometheus::v1::TimeSeries& series : request.timeseries()) {
    std::map<std::string, std::string> labels;
    for (const prometheus::v1::Label& label : series.labels()) {
      ASSERT_TRUE(labels.empty() || labels.rbegin()->first < label.name());
      ASSERT_TRUE(RE2::FullMatch(label.name(), kName)) << label.name();
      ASSERT_NE(label.value(), "");
      labels[label.name()] = label.value();
    }
    const std::string metric = labels.extract("__name__").mapped();
    const std::string name = absl::StrCat(
        metric, "{", absl::StrJoin(labels, ",", absl::PairFormatter("=")), "}");
    UnixMs last = 0;
    for (const prometheus::v1::Sample& sample : series.samples()) {
      ASSERT_GT(sample.timestamp(), std::exchange(last, sample.timestamp()));
      const bool stale =
          std::bit_cast<uint64_t>(sample.value()) == 0x7ff0000000000002;
      ASSERT_EQ(stale, std::isnan(sample.value()));
      const double seconds = static_cast<double>(last - kEpochMs) / 1000;
      const double value = stale ? kStale : sample.value();
      ASSERT_EQ(all_[name].try_emplace(seconds, value).first->second, value)
          << name << " at " << seconds;
    }
  }
}

Received::Samples Received::Of(const std::string& metric,
                               const std::string& labels) const {
  const Samples* found = nullptr;
  for (const auto& [name, samples] : all_) {
    if (!absl::StartsWith(name, metric + "{") ||
        !absl::StrContains(name, labels)) {
      continue;
    }
    EXPECT_EQ(found, nullptr) << "one of several: " << name;
    found = &samples;
  }
  return found == nullptr ? Samples() : *found;
}

double Received::Increase(const Samples& samples) {
  double increase = 0;
  std::optional<double> last;
  for (const auto& [time, value] : samples) {
    if (value == kStale) continue;
    if (last) increase += value >= *last ? value - *last : value;
    last = value;
  }
  return increase;
}

}  // namespace rdmascope
