#include "tests/bench/rig/load.h"

#include <sys/resource.h>

#include <algorithm>
#include <optional>
#include <utility>

#include "absl/time/clock.h"
#include "grpcpp/channel.h"
#include "grpcpp/completion_queue.h"
#include "rdmascope/v1/ingest.grpc.pb.h"
#include "tests/bench/rig/meters.h"

namespace rdmascope::bench {
namespace {

// Real hosts each have a processor for their side of a handshake. With more
// than this at once, the generator's time out before they end.
constexpr int kMostConnecting = 200;

}  // namespace

struct Load::Shared {
  BenchAggregator& aggregator;
  const LoadOptions options;
  grpc::CompletionQueue queue;
  LoadTally tally;
  int connecting = 0;
};

class Load::Agent {
 public:
  Agent(Shared& shared, int number, int64_t start_ms)
      : shared_(shared),
        backlog_left_(options().backlog_ms / options().shape.interval_ms),
        live_(options().shape, number, start_ms, backlog_left_ + 1),
        stub_(v1::IngestService::NewStub(
            shared.aggregator.ChannelOf(NameOf(number)))),
        retry_ms_(1000 + number % 4000) {
    if (backlog_left_ > 0) {
      old_.emplace(options().shape, number, start_ms - options().backlog_ms);
    }
  }

  void Poll(int64_t now) {
    if (pending_ > 0 || stub_ == nullptr) return;
    if (stream_ == nullptr) {
      if (now >= resume_ms_ && shared_.connecting < kMostConnecting) Connect();
      return;
    }
    for (int i = unstored_.batches_size();
         i < options().batches_a_request && IsDue(now); ++i) {
      live_.Next(*unstored_.add_batches());
    }
    if (!unstored_.batches().empty()) {
      if (leaving_) {
        unstored_.mutable_batches()->rbegin()->set_farewell(
            v1::FAREWELL_HOST_DEPARTING);
      }
      Send(unstored_);
    } else if (backlog_left_ > 0 && now >= resume_ms_) {
      backlog_.set_backlog(true);
      while (backlog_.batches_size() <
             std::min<int64_t>(backlog_left_,
                               options().backlog_batches_a_request)) {
        old_->Next(*backlog_.add_batches());
      }
      Send(backlog_);
    }
  }

  void OnEvent(bool ok) {
    broken_ |= !ok;
    if (--pending_ > 0) return;
    const int64_t now = NowMs();
    if (sent_ == nullptr) --shared_.connecting;
    if (broken_) {
      ++shared_.tally.streams_ended;
      stream_.reset();
      greeted_ = false;
      resume_ms_ = now + retry_ms_;
    } else if (sent_ == nullptr) {
      *greeting_.mutable_schema() = live_.Schema();
      Send(greeting_);
      greeting_ = {};
    } else {
      Settle(now);
      Poll(now);
    }
  }

  bool IsUpToDate(int64_t time) const {
    return stub_ == nullptr || (greeted_ && !IsDue(time) &&
                                (unstored_.batches().empty() ||
                                 unstored_.batches(0).unix_ms() > time));
  }

  bool has_backlog() const { return backlog_left_ > 0; }

  void Leave() { leaving_ = true; }

  void Cancel() {
    if (context_ != nullptr) context_->TryCancel();
  }

 private:
  const LoadOptions& options() const { return shared_.options; }

  bool IsDue(int64_t now) const {
    return live_.next_ms() <= now && live_.next_ms() < options().end_ms;
  }

  void Connect() {
    ++shared_.connecting;
    context_ = std::make_unique<grpc::ClientContext>();
    context_->set_wait_for_ready(true);
    stream_ = stub_->AsyncReport(context_.get(), &shared_.queue, this);
    pending_ = 1;
    broken_ = false;
    sent_ = nullptr;
  }

  void Send(v1::ReportRequest& request) {
    request.set_sent_unix_ms(NowMs());
    sent_ = &request;
    pending_ = 2;
    stream_->Write(request, this);
    stream_->Read(&response_, this);
  }

  void Settle(int64_t now) {
    Require(response_.refused().empty(), "no batch is refused");
    LoadTally& tally = shared_.tally;
    greeted_ = true;
    if (sent_ != &unstored_) resume_ms_ = now + response_.backlog_pause_ms();
    if (sent_ == &backlog_ && response_.stored().empty()) {
      ++tally.backlog_requests_sent_back;
    } else if (sent_ == &backlog_) {
      tally.backlog_stored += backlog_.batches_size();
      backlog_left_ -= backlog_.batches_size();
      backlog_ = {};
    } else if (sent_ == &unstored_) {
      Require(!response_.stored().empty(), "live batches are stored");
      Stored(now);
    }
  }

  void Stored(int64_t now) {
    const v1::Batch& last = *unstored_.batches().rbegin();
    shared_.tally.batches_stored += unstored_.batches_size();
    shared_.tally.waits_ms.push_back(
        static_cast<double>(now - unstored_.batches(0).unix_ms()));
    if (last.farewell() != v1::FAREWELL_UNSPECIFIED) {
      Cancel();
      stream_.reset();
      context_.reset();
      stub_.reset();
    }
    if (unstored_.batches_size() == 1) return unstored_.Clear();
    unstored_ =
        {};  // Or a fleet would keep the memory of its largest requests.
  }

  Shared& shared_;
  int64_t backlog_left_;
  MadeUpHost live_;
  std::optional<MadeUpHost> old_;
  std::unique_ptr<v1::IngestService::Stub> stub_;  // Null once it has left.
  const int64_t retry_ms_;
  int64_t resume_ms_ = 0;
  bool leaving_ = false;

  std::unique_ptr<grpc::ClientContext> context_;
  std::unique_ptr<
      grpc::ClientAsyncReaderWriter<v1::ReportRequest, v1::ReportResponse>>
      stream_;
  v1::ReportRequest greeting_;
  v1::ReportRequest unstored_;
  v1::ReportRequest backlog_;
  const v1::ReportRequest* sent_ = nullptr;  // The last of those three.
  v1::ReportResponse response_;
  int pending_ = 0;
  bool broken_ = false;
  bool greeted_ = false;
};

Load::Load(BenchAggregator& aggregator, const LoadOptions& options)
    : shared_(new Shared{aggregator, options}) {
  rlimit files{};
  getrlimit(RLIMIT_NOFILE, &files);
  Require(files.rlim_cur >= static_cast<rlim_t>(options.hosts) + 500,
          "`ulimit -n` allows a file for each host");
  for (int i = 0; i < options.hosts; ++i) {
    agents_.push_back(std::make_unique<Agent>(*shared_, i, options.StartOf(i)));
  }
}

Load::~Load() {
  for (const auto& agent : agents_) agent->Cancel();
  shared_->queue.Shutdown();
  void* tag = nullptr;
  for (bool ok = false; shared_->queue.Next(&tag, &ok);) {
  }
}

void Load::RunUntil(const std::function<bool()>& done) {
  while (!done()) {
    const int64_t now = NowMs();
    for (const auto& agent : agents_) agent->Poll(now);
    const absl::Time until = absl::Now() + absl::Milliseconds(20);
    void* tag = nullptr;
    bool ok = false;
    while (absl::Now() < until &&
           shared_->queue.AsyncNext(&tag, &ok, absl::ToChronoTime(until)) ==
               grpc::CompletionQueue::GOT_EVENT) {
      static_cast<Agent*>(tag)->OnEvent(ok);
    }
  }
}

void Load::RunFor(int64_t ms) {
  const int64_t end = NowMs() + ms;
  RunUntil([&] { return NowMs() >= end; });
}

bool Load::IsUpToDate(int64_t age_ms) const {
  const int64_t time = NowMs() - age_ms;
  return std::ranges::all_of(
      agents_, [&](const auto& agent) { return agent->IsUpToDate(time); });
}

bool Load::HasBacklog() const {
  return std::ranges::any_of(agents_, &Agent::has_backlog);
}

void Load::ReplaceAHost() {
  agents_[departed_++]->Leave();
  agents_.push_back(std::make_unique<Agent>(*shared_, agents_.size(), NowMs()));
}

LoadTally Load::TakeTally() { return std::exchange(shared_->tally, {}); }

}  // namespace rdmascope::bench
