#include "aggregator/diagnosis/detectors/parts.h"

#include "absl/strings/str_format.h"
#include "common/cohort.h"

namespace rdmascope {
namespace {

// What one event, such as a switch failing, does to many hosts shows on all of
// them within a few readings.
constexpr int64_t kAtOnceMs = 25'000;
// Congestion takes a little longer to spread.
constexpr int64_t kSpreadMs = 90'000;

std::string HostTie(const Place& place) {
  return "host/" + place.host.host().id();
}

const User& MainUserOf(const Place& place) {
  return place.is_port() ? place.use->main : place.host.MainUser();
}

// A tenant without jobs may run many unrelated things.
Tie JobTie(const Place& place) {
  const User& user = MainUserOf(place);
  Tie tie{"job/" + NameOf(user)};
  if (user.job.empty()) {
    tie.within_ms = user.tenant.empty() ? kAtOnceMs : kSpreadMs;
  }
  return tie;
}

}  // namespace

bool Alarm::Keep(const Figure& figure, bool worse) {
  if (episode() == nullptr) {
    worst_.reset();
    return false;
  }
  if (worst_ == nullptr) {
    worst_ = std::make_unique<Figure>(figure);
  } else if (worse) {
    *worst_ = figure;
  }
  return true;
}

Finding* Alarm::Raise(std::vector<Finding>& findings) const {
  if (episode() == nullptr) return nullptr;
  findings.push_back({.episode = *episode(), .evidence = {*worst_}});
  return &findings.back();
}

Figure Norm::Judge(const Place& place, const Bar& bar, Figure figure,
                   const Alarm& alarm) {
  // Learning takes readings, and the first may be long in coming.
  if ((place.new_load || std::isnan(baseline_.typical())) && !alarm.firm()) {
    baseline_.Relearn(place.span.last);
  }
  figure.usual = baseline_.usual();
  if (peers_ != nullptr) figure.peers = peers_->usual();
  figure.threshold = baseline_.Threshold(bar, place.span.last, figure.peers);
  baseline_.Learn(place.span, figure.value, alarm.firm());
  return figure;
}

void Norm::Survey(const Place& place, absl::string_view figure, Peers& peers) {
  if (std::isnan(baseline_.typical())) return;
  peers_ = peers.Add(
      absl::StrCat(figure, "\n", Cohort(place.host.host(), *place.device)),
      baseline_.typical());
}

double Smoothed(double mean, double value, TimeRange span,
                absl::Duration memory) {
  if (std::isnan(mean) || std::isnan(value)) return std::fmax(mean, value);
  const auto length_ms = static_cast<double>(span.last - span.first);
  const auto memory_ms = static_cast<double>(absl::ToInt64Milliseconds(memory));
  return std::lerp(mean, value, length_ms / (length_ms + memory_ms));
}

std::string Position(const Place& place) {
  return absl::StrCat(Cohort(place.host.host(), *place.device), "\n",
                      place.device->name(), "\n", place.port);
}

std::string Usually(const Figure& figure) {
  if (std::isnan(figure.usual)) return "";
  return absl::StrCat(" (usually up to ", Rounded(figure.usual), ")");
}

std::string Percent(double share) {
  return share >= 0.1 ? absl::StrFormat("%.0f%%", 100 * share)
                      : absl::StrFormat("%.2g%%", 100 * share);
}

std::string BitRate(double bytes_per_second) {
  return absl::StrCat(Rounded(bytes_per_second * 8e-9), " Gb/s");
}

void TieToHost(const Place& place, Finding& finding) {
  finding.ties.push_back({HostTie(place)});
  if (const std::string& rack = LabelOf(place.host.host(), "rack");
      !rack.empty()) {
    finding.ties.push_back({"rack/" + rack, kAtOnceMs});
  }
  finding.ties.push_back(JobTie(place));
  finding.ties.back().offered = true;
  for (const auto& device : place.host.inventory->devices) {
    for (const v1::Port& port : device->ports()) {
      for (const std::string& address : port.addresses()) {
        finding.ties.push_back({.name = "peer/" + address, .offered = true});
      }
    }
  }
}

void TieToJob(const Place& place, Finding& finding) {
  finding.ties.push_back({HostTie(place)});
  finding.ties.push_back(JobTie(place));
}

void TieCongestion(const Place& place, Finding& finding) {
  TieToJob(place, finding);
  finding.ties.push_back(
      {"congestion", kSpreadMs, finding.role == v1::FINDING_ROLE_SOURCE});
  if (!finding.accessory) return;
  // So weak a sign counts only if it began with the fault.
  for (Tie& tie : finding.ties) tie.within_ms = kAtOnceMs;
}

std::vector<std::string> HostFaults(std::vector<std::string> and_also) {
  and_also.insert(and_also.end(),
                  {"port_down", "port_flapping", "port_slow", "physical_errors",
                   "device_missing", "device_errors"});
  return and_also;
}

}  // namespace rdmascope
