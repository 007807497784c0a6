#include "tests/aggregator/diagnosis/watched_fleet.h"

#include <algorithm>
#include <stdexcept>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "aggregator/diagnosis/correlation/correlator.h"
#include "aggregator/diagnosis/rulebook.h"
#include "aggregator/diagnosis/watch/recollection.h"
#include "aggregator/incidents/incident.h"
#include "aggregator/store/interner.h"

namespace rdmascope {

Node::Node(const std::string& name, const std::string& driver,
           const std::string& job)
    : host(name, driver),
      values{{"status/state", 4}, {"status/rate", 200 * kGigabit}},
      owners{{job + "-team", {{"qp", 8}}, 100, job}} {
  Load(1);
}

void Node::Load(double share) {
  const double bytes = share * 100 * kGigabit;
  if (host.device().driver() == "efa") {
    rates["port/tx_bytes"] = rates["port/rx_bytes"] = bytes;
    rates["port/tx_pkts"] = bytes / 5000;
  } else {
    rates["counters/port_xmit_data"] = rates["counters/port_rcv_data"] =
        bytes / 4;
    rates["counters/port_xmit_packets"] = bytes / 5000;
  }
}

void Node::Label(const std::string& name, const std::string& value) {
  (*host.host().mutable_labels())[name] = value;
}

TestTick Node::Tick(double seconds) {
  for (const auto& [name, rate] : rates) values[name] += 10 * rate;
  std::map<std::pair<std::string, std::string>, Counters> by_set;
  for (const auto& [key, value] : values) {
    std::vector<std::string> parts = absl::StrSplit(key, absl::ByAnyChar("/@"));
    parts.resize(3);
    by_set[{parts[0], parts[2]}][parts[1]] = static_cast<uint64_t>(value);
  }
  std::vector<TestSet> sets = more_sets;
  for (const auto& [place, counters] : by_set) {
    const auto& [scope, instance] = place;
    TestSet& set = sets.emplace_back(counters, scope,
                                     scope != "device" && instance.empty());
    if (instance.empty()) continue;
    set.tenant = owners.front().tenant;
    set.job = owners.front().job;
    set.instance = instance;
  }
  const bool reads =
      host.schema().devices_size() > 0 && farewell == v1::FAREWELL_UNSPECIFIED;
  TestTick tick =
      reads ? host.Tick(seconds, sets, owners) : host.Tick(seconds, {});
  tick.batch.set_farewell(farewell);
  silent = std::exchange(farewell, v1::FAREWELL_UNSPECIFIED) !=
           v1::FAREWELL_UNSPECIFIED;
  return tick;
}

Rules MustParse(const std::string& config) {
  return Must(Rules::Parse(Must(Setting::Parse(config, "rules.yaml"))));
}

struct WatchedFleet::Running {
  Running(const Rules::Book& book, UnixMs start, std::vector<v1::Incident> open)
      : engine(book.lookout, book.cadence, start),
        correlator(book.kinds, std::move(open), nullptr) {}

  Interner interner;
  Engine engine;
  Correlator correlator;
};

WatchedFleet::WatchedFleet(const std::string& config, bool stored)
    : rules_(MustParse(config)),
      store_(stored ? std::make_unique<TestFleet>() : nullptr),
      running_(new Running(rules_.book(), MsAt(0), {})) {}

WatchedFleet::~WatchedFleet() = default;

Node& WatchedFleet::Add(const std::string& name, const std::string& job,
                        const std::string& driver) {
  return nodes_.emplace_back(name, driver, job);
}

std::vector<Node*> WatchedFleet::AddJob(const std::string& job, int hosts,
                                        const std::string& driver) {
  std::vector<Node*> added(hosts);
  for (int i = 0; i < hosts; ++i)
    added[i] = &Add(absl::StrCat(job, i), job, driver);
  return added;
}

void WatchedFleet::Deliver(const TestTick& tick) {
  if (store_ != nullptr) store_->Send(tick);
  v1::Batch batch = tick.batch;
  running_->engine.Add(Must(HostSchema::Make(tick.schema, running_->interner)),
                       batch, MsAt(now_));
}

void WatchedFleet::Run(double seconds,
                       const std::function<void(double)>& each) {
  const auto correlate = [&](UnixMs time,
                             const std::vector<Finding>& findings) {
    std::vector<v1::Incident> news;
    running_->correlator.Update(time, findings, news);
    for (v1::Incident& incident : news) {
      const auto known =
          std::ranges::find(incidents_, incident.id(), &v1::Incident::id);
      (known == incidents_.end() ? incidents_.emplace_back() : *known) =
          incident;
    }
  };
  for (const double start = now_; now_ < start + seconds;) {
    now_ += 10;
    if (each) each(now_ - start);
    for (Node& node : nodes_) {
      if (!node.silent) Deliver(node.Tick(now_));
    }
    running_->engine.AdvanceTo(MsAt(now_ + 5), correlate);
  }
}

void WatchedFleet::Restart(double down_seconds) {
  std::vector<v1::Incident> open;
  std::ranges::copy_if(incidents_, std::back_inserter(open), IsOpen);
  now_ += down_seconds;
  store_->Commit();
  store_->SetNow(now_);
  store_->Maintain();
  const Rules::Book& book = rules_.book();
  running_ = std::make_unique<Running>(book, MsAt(now_), std::move(open));
  const absl::Status status =
      Recall({store_->store(), store_->now()}, book.lookout, MsAt(now_),
             running_->engine);
  if (!status.ok()) throw std::runtime_error(status.ToString());
  running_->correlator.Restart(book.kinds,
                               MsAt(now_) + 2 * book.cadence.survey_ms());
}

std::vector<std::string> WatchedFleet::Seen() const {
  std::vector<std::string> seen;
  seen.reserve(incidents_.size());
  for (const v1::Incident& incident : incidents_) {
    seen.push_back(absl::StrCat(incident.kind(),
                                IsOpen(incident) ? " open " : " cleared ",
                                SeverityName(incident.severity())));
  }
  return seen;
}

const v1::Incident& WatchedFleet::Only() const {
  if (incidents_.size() == 1) return incidents_[0];
  throw std::runtime_error("not one incident, but: " +
                           absl::StrJoin(Seen(), ", "));
}

}  // namespace rdmascope
