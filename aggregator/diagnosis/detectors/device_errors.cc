// Devices that fail, or whose firmware stops answering.

#include <algorithm>
#include <array>

#include "aggregator/diagnosis/detectors/parts.h"
#include "aggregator/diagnosis/detectors/registry.h"
#include "common/protocol.h"

namespace rdmascope {
namespace {

class DeviceErrors final : public Watcher {
 public:
  struct Settings {
    Bar errors;
    Patience patience;
    Slot fatal_events, no_completion, keep_alives, fatal_errors, command_errors,
        allocation_errors;
  };

  static Kind Describe() {
    return {
        .name = "device_errors",
        .title = "Device fault",
        .advice =
            "Read the host's kernel log. A device whose firmware has "
            "stopped answering seldom recovers: drain the host, then reboot "
            "or replace it.",
        .network = true,
        .causes = HostFaults(),
        .source_noun = "device"};
  }

  static Settings Read(Knobs& knobs) {
    return {{knobs.Number("min_error_rate", 0.02), knobs.Ratio(4)},
            knobs.Wait(absl::Seconds(30), absl::Minutes(10)),
            knobs.Signal("device_fatal_events"),
            knobs.Counter(scope::kDevice, "no_completion_cmds"),
            knobs.Counter(scope::kDevice, "keep_alive_rcvd"),
            knobs.Signal("fatal_errors"),
            knobs.Counter(scope::kDevice, "cmds_err"),
            knobs.Signal("allocation_errors")};
  }

  static bool Watches(const Place& place) { return place.is_port(); }

  explicit DeviceErrors(const Settings& settings) : settings_(settings) {}

  bool Observe(const Place& place) override {
    bool active = failed_.Observe(
        place.span, Worse({"device_fatal_events", "events/s",
                           place[settings_.fatal_events], kAny},
                          {"device/no_completion_cmds", "errors/s",
                           place[settings_.no_completion], kAny}));

    const double keep_alives = place[settings_.keep_alives];
    was_alive_ |= keep_alives > 0;
    active |= mute_.Observe(
        place.span, Sign(keep_alives, keep_alives == 0 && was_alive_),
        {"device/keep_alive_rcvd", "events/s", keep_alives});

    // A refused create is a failed command too, and no fault of the device.
    const double commands =
        place[settings_.command_errors] - place[settings_.allocation_errors];
    const Figure errors =
        std::isnan(commands)
            ? Figure{"fatal_errors", "errors/s", place[settings_.fatal_errors]}
            : Figure{"command_errors", "errors/s", std::max(commands, 0.0)};
    const Figure judged = norm_.Judge(place, settings_.errors, errors, erring_);
    active |= erring_.Observe(place.span, judged);
    active |= recurring_.Observe(
        place.span, Sign(judged.value, Recurs(place.span.last, judged)),
        judged);
    return active;
  }

  void Survey(const Place& place, Peers& peers) override {
    norm_.Survey(place, "device_errors", peers);
  }

  void Report(const Place& place,
              std::vector<Finding>& findings) const override {
    const Alarm* alarm = erring_.episode() != nullptr ? &erring_ : &mute_;
    for (const Alarm* graver : {&recurring_, &erring_, &mute_, &failed_}) {
      if (graver->firm()) alarm = graver;
    }
    Finding* finding = alarm->Raise(findings);
    if (finding == nullptr) return;
    const Figure& worst = finding->evidence.front();
    if (alarm == &erring_ || alarm == &recurring_) {
      finding->predicate = absl::StrCat(
          "has up to ", Rounded(60 * worst.value),
          worst.name == "fatal_errors" ? " fatal errors" : " failed commands",
          " a minute");
    } else {
      finding->predicate = alarm == &mute_ ? "has stopped sending keep-alives"
                           : worst.name == "device_fatal_events"
                               ? "has reported a fatal error"
                               : "has left firmware commands unanswered";
      finding->severity = v1::SEVERITY_CRITICAL;
    }
    finding->weight = kDeviceWeight;
    TieToHost(place, *finding);
  }

 private:
  static constexpr double kAny = 1e-9;

  // Errors may be too few to fill the hold time, and yet keep coming: in four
  // readings, over 2 to 10 times that time.
  bool Recurs(UnixMs time, const Figure& errors) {
    if (!(errors.value >= errors.threshold)) return false;
    const int64_t since_ms = time - erred_.front();
    std::shift_left(erred_.begin(), erred_.end(), 1);
    erred_.back() = time;
    const int64_t hold_ms = settings_.patience.hold_ms;
    return since_ms >= 2 * hold_ms && since_ms <= 10 * hold_ms;
  }

  const Settings& settings_;
  Alarm failed_{{0, settings_.patience.clear_ms}};
  Alarm mute_{settings_.patience};
  Alarm erring_{settings_.patience};
  Alarm recurring_{{0, settings_.patience.clear_ms}};
  std::array<UnixMs, 3> erred_ = {};
  Norm norm_;
  bool was_alive_ = false;
};

}  // namespace

std::unique_ptr<Detector> DeviceErrorsDetector(Knobs& knobs) {
  return std::make_unique<PlaceDetector<DeviceErrors>>(knobs);
}

}  // namespace rdmascope
