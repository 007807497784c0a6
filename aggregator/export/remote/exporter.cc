#include "aggregator/export/remote/exporter.h"

#include <sys/resource.h>
#include <unistd.h>

#include <condition_variable>
#include <filesystem>
#include <utility>

#include "aggregator/export/remote/remote_writer.h"
#include "aggregator/store/data_folder.h"
#include "aggregator/store/store.h"
#include "common/status_macros.h"
#include "spdlog/spdlog.h"

namespace rdmascope {
namespace {

// When cores are short, a writer gets a third of what ingest does.
constexpr int kNiceness = 5;

}  // namespace

Exporter::Exporter(const Store& store, const IncidentLog& incidents,
                   std::function<bool()> judging,
                   std::function<absl::Time()> clock)
    : store_(store),
      incidents_(incidents),
      judging_(std::move(judging)),
      clock_(std::move(clock)) {}

Exporter::~Exporter() { StopAll(); }

void Exporter::StopAll() {
  for (std::jthread& thread : threads_) thread.request_stop();
  threads_.clear();
}

absl::Status Exporter::Configure(std::vector<RemoteTarget> targets) {
  const auto dir = std::filesystem::path(store_.options().dir) / kExportFolder;
  // A backup copies only a database that is open.
  if (std::error_code error;
      database_ == nullptr &&
      (!targets.empty() || std::filesystem::exists(dir, error))) {
    ASSIGN_OR_RETURN(auto database, Database::Open(dir));
    RETURN_IF_ERROR(database->CheckFormat(kDatabaseVersion));
    database_ = std::move(database);
  }
  StopAll();
  const std::lock_guard lock(mutex_);
  auto former = std::exchange(writers_, {});
  for (RemoteTarget& target : targets) {
    spdlog::info("{}", Describe(target));
    std::unique_ptr<RemoteWriter>& writer = writers_[target.name];
    writer = std::move(former[target.name]);
    if (writer != nullptr) {
      writer->Reconfigure(std::move(target));
    } else {
      writer = std::make_unique<RemoteWriter>(
          RemoteWriter::Sources{store_, incidents_, *database_, judging_},
          std::move(target));
    }
    threads_.emplace_back(
        [this, its = writer.get()](const std::stop_token& stop) {
          Run(*its, stop);
        });
  }
  return absl::OkStatus();
}

void Exporter::Run(RemoteWriter& writer, const std::stop_token& stop) const {
  setpriority(PRIO_PROCESS, gettid(), getpriority(PRIO_PROCESS, 0) + kNiceness);
  std::mutex mutex;
  std::unique_lock lock(mutex);
  std::condition_variable_any stopping;
  while (!stop.stop_requested()) {
    const absl::Duration rest =
        writer.Work(clock_(), [&] { return stop.stop_requested(); });
    if (rest == absl::ZeroDuration()) continue;
    stopping.wait_for(lock, stop, absl::ToChronoMilliseconds(rest),
                      [] { return false; });
  }
}

std::vector<RemoteTally> Exporter::Tallies() const {
  const std::lock_guard lock(mutex_);
  std::vector<RemoteTally> tallies;
  tallies.reserve(writers_.size());
  for (const auto& [name, writer] : writers_) {
    tallies.push_back(writer->tally());
  }
  return tallies;
}

}  // namespace rdmascope
