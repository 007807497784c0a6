#include "agent/sim/scoring/scorecard.h"

#include <algorithm>
#include <cmath>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"

namespace rdmascope::sim {
namespace {

constexpr Seconds kPromptStorm = 60;
constexpr Seconds kSlowLeak = 2 * kHour;

Seconds SinceOnset(const Plan& plan, const Fault& fault, const Alert& alert) {
  return absl::ToDoubleSeconds(alert.opened - plan.start) - fault.period.from;
}

// Whether it is about `fault`, however late.
bool IsAbout(const Plan& plan, const Fault& fault, const Alert& alert) {
  const Seconds delay = SinceOnset(plan, fault, alert);
  const bool ran_out = alert.kind == "exhaustion" && fault.time_to_exhaustion &&
                       delay >= *fault.time_to_exhaustion / 2;
  const auto named = [&](const DeviceRef& device) {
    return std::ranges::count(alert.hosts, plan.hosts[device.host].name) > 0;
  };
  return delay >= 0 && (alert.kind == fault.kind || ran_out) &&
         (std::ranges::any_of(fault.sources, named) ||
          std::ranges::any_of(fault.victims, named));
}

bool IsSource(const Plan& plan, const Fault& fault,
              const Alert::Suspect& suspect) {
  return std::ranges::any_of(fault.sources, [&](const DeviceRef& source) {
    return suspect.host == plan.hosts[source.host].name &&
           (suspect.device.empty() || source.device == kEveryDevice ||
            suspect.device == plan.DeviceName(source));
  });
}

std::string Told(const char* mistake, const Alert& alert) {
  return absl::StrCat(
      mistake, " ", alert.kind, alert.pages ? " page at " : " warning at ",
      absl::FormatTime("%Y-%m-%dT%H:%M:%SZ", alert.opened, absl::UTCTimeZone()),
      ": ", alert.summary);
}

// `alert` is the one that found the fault, or null.
void ScoreFault(const Plan& plan, const Fault& fault, const Alert* alert,
                Scorecard& card, std::vector<std::string>& mistakes) {
  const bool found = alert != nullptr;
  const Seconds delay = found ? SinceOnset(plan, fault, *alert) : kForever;
  const auto check = [&](Tally& tally, bool passes, const std::string& flaw) {
    tally.Count(passes);
    if (found && !passes)
      mistakes.push_back(absl::StrCat(flaw, ": ", Describe(plan, fault)));
  };
  card.kinds[fault.kind].found.Count(found);
  if (!found) mistakes.push_back("missed: " + Describe(plan, fault));
  const std::string slow = absl::StrFormat("slow (%.0f s)", delay);
  if (fault.kind == "cnp_storm" || fault.kind == "pfc_storm") {
    check(card.storms_prompt, delay <= kPromptStorm, slow);
    check(card.storms_sourced_at_once,
          found && IsSource(plan, fault, alert->first_suspect),
          found ? "wrong source " + alert->first_suspect.host : "");
    check(card.storms_sourced_in_the_end,
          found && IsSource(plan, fault, alert->last_suspect),
          found ? "wrong last source " + alert->last_suspect.host : "");
  }
  if (fault.time_to_exhaustion.value_or(0) >= kSlowLeak)
    check(card.leaks_early, delay < *fault.time_to_exhaustion / 4, slow);
}

}  // namespace

std::vector<std::string> Scorecard::Add(const Plan& plan,
                                        std::vector<Alert> alerts) {
  std::vector<std::string> mistakes;
  std::ranges::sort(alerts, {}, &Alert::opened);
  // For each fault, the alert that found it or, if it must not page, that did.
  std::vector<const Alert*> answers(plan.faults.size());
  for (const Alert& alert : alerts) {
    const auto fault = std::ranges::find_if(plan.faults, [&](const Fault& one) {
      return IsAbout(plan, one, alert);
    });
    if (fault == plan.faults.end()) {
      ++kinds[alert.kind].wrong;
      if (plan.faults.empty()) ++(alert.pages ? false_pages : false_warnings);
      mistakes.push_back(Told("false", alert));
      continue;
    }
    const Alert*& answer = answers[fault - plan.faults.begin()];
    if (fault->duty == Fault::kMustNotPage) {
      if (!alert.pages) continue;
      answer = &alert;
      ++kinds[alert.kind].wrong;
      mistakes.push_back(Told("stale", alert));
    } else if (answer != nullptr) {
      ++kinds[alert.kind].repeats;
      mistakes.push_back(Told("repeated", alert));
    } else if (alert.opened > plan.TimeAt(fault->deadline)) {
      ++kinds[alert.kind].wrong;
      mistakes.push_back(Told("late", alert));
    } else {
      answer = &alert;
    }
  }

  for (size_t i = 0; i < answers.size(); ++i) {
    const Fault& fault = plan.faults[i];
    if (fault.duty == Fault::kMustOpen)
      ScoreFault(plan, fault, answers[i], *this, mistakes);
    if (fault.duty == Fault::kMustNotPage)
      late_faults_unpaged.Count(answers[i] == nullptr);
  }
  if (plan.faults.empty()) healthy_host_days += plan.HostDays();
  return mistakes;
}

double UpperBound95(int events) {
  const auto chance_of_so_few = [&](double mean) {
    double sum = 0;
    for (int k = 0; k <= events; ++k)
      sum += std::exp(k * std::log(mean) - mean - std::lgamma(k + 1));
    return sum;
  };
  double low = events;
  double high = 2.0 * events + 5;
  while (high - low > 1e-4) {
    const double middle = (low + high) / 2;
    (chance_of_so_few(middle) > 0.05 ? low : high) = middle;
  }
  return high;
}

namespace {

std::string Share(int passed, int all) {
  // Rounded down, so that nothing looks as if it met a target that it missed.
  return all == 0
             ? "-"
             : absl::StrFormat("%.3f", std::floor(1e3 * passed / all) / 1e3);
}

std::string Share(const Tally& tally) {
  return absl::StrFormat("%s (%d of %d)", Share(tally.passed, tally.all),
                         tally.passed, tally.all);
}

std::string FalseRate(int events, double host_days) {
  if (host_days == 0) return "-";
  return absl::StrFormat("%.2f (%d; at most %.2f)", 1e4 * events / host_days,
                         events, 1e4 * UpperBound95(events) / host_days);
}

std::string Row(const std::string& name, const Scorecard::Kind& ours,
                const Scorecard::Kind& plain) {
  const int found = ours.found.passed;
  const int plain_found = plain.found.passed;
  return absl::StrFormat(
      "| %s | %d | %s | %s | %s | %s | %s |\n", name, ours.found.all,
      Share(found, found + ours.repeats + ours.wrong),
      Share(found, ours.found.all),
      Share(plain_found, plain_found + plain.repeats + plain.wrong),
      Share(plain_found, plain_found + plain.wrong),
      Share(plain_found, plain.found.all));
}

Scorecard::Kind Total(const Scorecard& card) {
  Scorecard::Kind total;
  for (const auto& [name, kind] : card.kinds) {
    total.found.passed += kind.found.passed;
    total.found.all += kind.found.all;
    total.repeats += kind.repeats;
    total.wrong += kind.wrong;
  }
  return total;
}

}  // namespace

std::string RenderScores(const Scorecard& detectors,
                         const Scorecard& baseline) {
  std::string text =
      "| Kind | Faults | Precision | Recall | Thresholds: precision | With "
      "repeats forgiven | Thresholds: recall "
      "|\n|---|---|---|---|---|---|---|\n";
  std::map<std::string, Scorecard::Kind> ours = detectors.kinds;
  std::map<std::string, Scorecard::Kind> plain = baseline.kinds;
  for (const auto& [name, kind] : plain) ours.try_emplace(name);
  for (const auto& [name, kind] : ours) text += Row(name, kind, plain[name]);
  text += Row("All", Total(detectors), Total(baseline));

  text += "\n| Measure | rdmascope | Thresholds |\n|---|---|---|\n";
  const auto share = [&](const char* name, Tally Scorecard::* tally) {
    absl::StrAppendFormat(&text, "| %s | %s | %s |\n", name,
                          Share(detectors.*tally), Share(baseline.*tally));
  };
  share("Storms with a true source first, on opening",
        &Scorecard::storms_sourced_at_once);
  share("Storms with a true source first, in the end",
        &Scorecard::storms_sourced_in_the_end);
  share("Storms opened within 60 s", &Scorecard::storms_prompt);
  share("Leaks of 2 hours or more opened in their first quarter",
        &Scorecard::leaks_early);
  share("Faults delivered late that did not page",
        &Scorecard::late_faults_unpaged);
  const double days = detectors.healthy_host_days;
  const auto rate = [&](const char* name, int Scorecard::* events) {
    absl::StrAppendFormat(
        &text,
        "| False %s in 10,000 healthy host-days (count; 95%% upper bound) | %s "
        "| %s |\n",
        name, FalseRate(detectors.*events, days),
        FalseRate(baseline.*events, days));
  };
  rate("pages", &Scorecard::false_pages);
  rate("warnings", &Scorecard::false_warnings);
  absl::StrAppendFormat(&text, "| Healthy host-days run | %.0f | %.0f |\n",
                        days, days);
  return text;
}

}  // namespace rdmascope::sim
