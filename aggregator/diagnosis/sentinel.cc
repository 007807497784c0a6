#include "aggregator/diagnosis/sentinel.h"

#include <algorithm>
#include <atomic>
#include <condition_variable>
#include <map>
#include <mutex>
#include <set>
#include <thread>
#include <utility>

#include "aggregator/diagnosis/correlation/correlator.h"
#include "aggregator/diagnosis/rulebook.h"
#include "aggregator/diagnosis/watch/recollection.h"
#include "aggregator/incidents/incident.h"
#include "aggregator/query/queries.h"
#include "aggregator/query/wording.h"
#include "aggregator/store/store.h"
#include "common/proto_time.h"
#include "common/text.h"
#include "spdlog/spdlog.h"

namespace rdmascope {
namespace {

// Past this many batches, commits wait for the detectors.
constexpr size_t kMaxQueued = 5'000;
// The thread is woken for this many, or else for the next evaluation.
constexpr size_t kWakeAt = 1'000;
// In case the clock steps.
constexpr absl::Duration kLongestSleep = absl::Seconds(1);
// This far from its next evaluation, the aggregator has been stopped or its
// clock has stepped, and the detectors start afresh.
constexpr int64_t kClockStepMs = 3 * 60'000;
constexpr absl::Duration kStalledAfter = absl::Seconds(30);

Plotter PlotterOf(const Store& store) {
  return [&store](const std::string& name, const v1::Filter& filter,
                  Window window) {
    v1::QueryRangeRequest request;
    (FindSignal(name) != nullptr ? *request.mutable_signal()
                                 : *request.mutable_counter()) = name;
    *request.mutable_filter() = filter;
    request.add_group_by("fleet");
    *request.mutable_start_time() = ToTimestamp(window.start);
    *request.mutable_end_time() = ToTimestamp(window.end);
    const auto answer =
        QueryRange({store, absl::FromUnixMillis(window.end)}, request);
    if (!answer.ok() || answer->series().empty())
      return std::vector<v1::Point>();
    const auto& points = answer->series(0).points();
    return std::vector<v1::Point>(points.begin(), points.end());
  };
}

void Log(const v1::Incident& incident) {
  if (!IsOpen(incident)) {
    spdlog::info("incident {} cleared", incident.id());
  } else if (FromProto(incident.update_time()) ==
             FromProto(incident.open_time())) {
    spdlog::info("incident {} opened: {}", incident.id(),
                 CleanName(incident.summary()));
  }
}

// An incident's later version replaces its earlier one, unless that is all that
// shows that it was open.
std::vector<v1::Incident> Condensed(std::vector<v1::Incident> versions) {
  std::vector<v1::Incident> kept;
  std::map<std::string, size_t> places;
  for (v1::Incident& version : versions) {
    const auto [place, is_new] = places.try_emplace(version.id());
    if (is_new || IsOpen(kept[place->second]) != IsOpen(version)) {
      place->second = kept.size();
      kept.emplace_back();
    }
    kept[place->second] = std::move(version);
  }
  return kept;
}

}  // namespace

class Sentinel::Impl {
 public:
  Impl(Store& store, Rules rules, std::vector<v1::Incident> open,
       Publish publish, std::function<absl::Time()> clock)
      : store_(store),
        publish_(std::move(publish)),
        clock_(std::move(clock)),
        correlator_(rules.book().kinds, std::move(open), PlotterOf(store)),
        rules_(std::move(rules)) {
    store_.SetObserver(std::bind_front(&Impl::Take, this));
    thread_ = std::thread([this] {
      while (!stopping_) Watch();
    });
  }

  ~Impl() {
    {
      const std::lock_guard lock(mutex_);
      stopping_ = interrupted_ = true;
      listening_ = false;
    }
    changed_.notify_all();
    store_.SetObserver(nullptr);
    thread_.join();
  }

  void SetRules(Rules rules) {
    const std::lock_guard lock(mutex_);
    if (rules == rules_) return;
    rules_ = std::move(rules);
    interrupted_ = true;
    changed_.notify_all();
  }

  Rules rules() const {
    const std::lock_guard lock(mutex_);
    return rules_;
  }

  std::optional<absl::Time> judged_time() const {
    const std::lock_guard lock(mutex_);
    return judged_time_;
  }

  std::string Trouble(absl::Time now) const {
    const std::lock_guard lock(mutex_);
    if (!publishing_.ok()) {
      return absl::StrCat("incidents cannot be stored: ",
                          publishing_.message());
    }
    if (!judged_time_) return "the detectors are still reading history";
    if (now - *judged_time_ <= rules_.lag() + kStalledAfter) return "";
    return absl::StrCat("the detectors are ",
                        FormatRoughly(now - *judged_time_), " behind");
  }

 private:
  struct Arrival {
    HostBatch tick;
    UnixMs time;
  };

  UnixMs Now() const { return absl::ToUnixMillis(clock_()); }

  void Take(const std::shared_ptr<const HostSchema>& schema, v1::Batch& batch,
            absl::Time now) {
    std::unique_lock lock(mutex_);
    changed_.wait(lock,
                  [&] { return !listening_ || queue_.size() < kMaxQueued; });
    if (!listening_) return;
    queue_.push_back({{schema, std::move(batch)}, absl::ToUnixMillis(now)});
    if (queue_.size() == kWakeAt) changed_.notify_all();
  }

  // Runs one set of rules, until they change, time leaps or it is time to stop.
  void Watch() {
    std::unique_lock lock(mutex_);
    if (stopping_) return;
    const Rules rules = rules_;
    interrupted_ = listening_ = false;
    judged_time_.reset();
    queue_.clear();
    lock.unlock();
    changed_.notify_all();

    const Rules::Book& book = rules.book();
    Engine engine(book.lookout, book.cadence, Now());
    CatchUp(book, engine);
    correlator_.Restart(book.kinds,
                        engine.next_due() + 2 * book.cadence.survey_ms());
    const auto correlate = [&](UnixMs time,
                               const std::vector<Finding>& findings) {
      correlator_.Update(time, findings, unpublished_);
      Flush(time);
    };

    std::vector<Arrival> arrivals;
    while (!interrupted_) {
      lock.lock();
      const absl::Duration sleep = std::min(
          absl::Milliseconds(engine.next_due() - Now()), kLongestSleep);
      changed_.wait_for(lock, absl::ToChronoMicroseconds(sleep), [&] {
        return interrupted_ || queue_.size() >= kWakeAt;
      });
      const UnixMs now = Now();
      arrivals.swap(queue_);
      lock.unlock();
      changed_.notify_all();
      if (std::abs(engine.next_due() - now) > kClockStepMs) return;
      for (auto& [tick, time] : arrivals) {
        engine.Add(tick.schema, tick.batch, time);
      }
      arrivals.clear();
      engine.AdvanceTo(now, correlate);
    }
  }

  // What is stored while the long first pass runs is read by a short second
  // one. Batches that then come both ways count once.
  void CatchUp(const Rules::Book& book, Engine& engine) {
    const QueryContext context{store_, clock_(),
                               [this] { return interrupted_.load(); }};
    const UnixMs start = absl::ToUnixMillis(context.now);
    absl::Status status = Recall(context, book.lookout, start, engine);
    {
      const std::lock_guard lock(mutex_);
      listening_ = !stopping_;
    }
    engine.StartAt(Now());
    status.Update(ReadTicks(
        context, book.lookout, {start - 60'000, Now()}, [&](HostBatch& tick) {
          engine.Add(tick.schema, tick.batch, tick.batch.unix_ms());
        }));
    if (!status.ok() && !absl::IsCancelled(status)) {
      spdlog::warn("the detectors start without part of their history: {}",
                   status.ToString());
    }
  }

  // Hooks hear of what is open after each publication, so one never has two
  // versions of an incident.
  void Flush(UnixMs judged) {
    unpublished_ = Condensed(std::move(unpublished_));
    absl::Status status;
    while (!unpublished_.empty()) {
      std::set<absl::string_view> ids;
      const auto end =
          std::ranges::find_if(unpublished_, [&](const v1::Incident& one) {
            return !ids.insert(one.id()).second;
          });
      status = publish_({unpublished_.begin(), end});
      if (!status.ok()) break;
      std::for_each(unpublished_.begin(), end, Log);
      unpublished_.erase(unpublished_.begin(), end);
    }

    const std::lock_guard lock(mutex_);
    publishing_ = status;
    if (status.ok()) judged_time_ = absl::FromUnixMillis(judged);
  }

  Store& store_;
  const Publish publish_;
  const std::function<absl::Time()> clock_;

  // The thread's own.
  Correlator correlator_;
  std::vector<v1::Incident> unpublished_;

  mutable std::mutex mutex_;
  std::condition_variable changed_;
  // These two are set with the lock, and may be read without.
  std::atomic<bool> stopping_ = false;
  std::atomic<bool> interrupted_ = false;
  Rules rules_;
  bool listening_ = false;
  std::vector<Arrival> queue_;
  std::optional<absl::Time> judged_time_;
  absl::Status publishing_;
  std::thread thread_;
};

Sentinel::Sentinel(Store& store, Rules rules, std::vector<v1::Incident> open,
                   Publish publish, std::function<absl::Time()> clock)
    : impl_(std::make_unique<Impl>(store, std::move(rules), std::move(open),
                                   std::move(publish), std::move(clock))) {}

Sentinel::~Sentinel() = default;

void Sentinel::SetRules(Rules rules) { impl_->SetRules(std::move(rules)); }

Rules Sentinel::rules() const { return impl_->rules(); }

std::optional<absl::Time> Sentinel::judged_time() const {
  return impl_->judged_time();
}

std::string Sentinel::Trouble(absl::Time now) const {
  return impl_->Trouble(now);
}

}  // namespace rdmascope
