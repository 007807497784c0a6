// An operator's own threshold on a signal or raw counter.

#include <algorithm>
#include <map>

#include "absl/strings/ascii.h"
#include "aggregator/diagnosis/detectors/parts.h"
#include "aggregator/diagnosis/detectors/registry.h"
#include "aggregator/query/counter_kind.h"
#include "common/status_macros.h"
#include "common/text.h"

namespace rdmascope {
namespace {

using Names = std::vector<std::string>;

struct Rule {
  std::string figure;
  std::string unit;
  Slot slot = 0;
  bool above = true;
  double limit = 0;
  Patience patience;
  // An empty list matches all.
  Names drivers;
  Names tenants;
  std::map<std::string, Names> labels;
};

bool Lists(const Names& names, const std::string& name) {
  return names.empty() || std::ranges::count(names, name) > 0;
}

class Threshold final : public Watcher {
 public:
  explicit Threshold(const Rule& rule) : rule_(rule) {}

  bool Observe(const Place& place) override {
    const double value = place[rule_.slot];
    const bool past = rule_.above ? value > rule_.limit : value < rule_.limit;
    return alarm_.Observe(place.span, Sign(value, past && Matches(place)),
                          {rule_.figure, rule_.unit, value, rule_.limit});
  }

  void Report(const Place& place,
              std::vector<Finding>& findings) const override {
    Finding* finding = alarm_.Raise(findings);
    if (finding == nullptr) return;
    const double value = finding->evidence.front().value;
    finding->subject = absl::StrCat(
        NameOf(place.owner), place.instance.empty() ? "" : " ", place.instance);
    finding->predicate = absl::StrCat(
        "has ", rule_.figure, finding->subject.empty() ? "" : " of ",
        finding->subject, " at ", Rounded(value), rule_.unit.empty() ? "" : " ",
        rule_.unit, rule_.above ? ", above " : ", below ", rule_.limit);
    finding->weight = std::abs(value - rule_.limit);
    TieToJob(place, *finding);
  }

 private:
  bool Matches(const Place& place) const {
    const auto wanted = [&](const User& user) {
      return Lists(rule_.tenants, user.tenant);
    };
    return Lists(rule_.drivers, place.device->driver()) &&
           (wanted(place.owner) ||
            (place.owner.tenant.empty() &&
             std::ranges::any_of(place.use->users, wanted))) &&
           std::ranges::all_of(rule_.labels, [&](const auto& label) {
             return Lists(label.second,
                          LabelOf(place.host.host(), label.first));
           });
  }

  const Rule& rule_;
  Alarm alarm_{rule_.patience};
};

class RuleDetector final : public Detector {
 public:
  explicit RuleDetector(Rule rule) : rule_(std::move(rule)) {}

  std::unique_ptr<Watcher> Watch(const Place& place) const override {
    if (place.scope == kHostPlace) return nullptr;
    return std::make_unique<Threshold>(rule_);
  }

 private:
  const Rule rule_;
};

absl::StatusOr<Names> ParseNames(const Setting& setting) {
  ASSIGN_OR_RETURN(const std::vector<Setting> items, setting.OneOrMore());
  if (setting && items.empty()) {
    return setting.Mistake(Quoted(setting.key()) +
                           " is empty; leave it out to match all");
  }
  Names names;
  for (const Setting& item : items) {
    ASSIGN_OR_RETURN(names.emplace_back(), item.Text());
  }
  return names;
}

absl::Status ParseMatch(const Setting& match, Rule& rule) {
  RETURN_IF_ERROR(match.CheckKeys({"drivers", "tenants", "labels"}));
  ASSIGN_OR_RETURN(rule.drivers, ParseNames(match["drivers"]));
  ASSIGN_OR_RETURN(rule.tenants, ParseNames(match["tenants"]));
  ASSIGN_OR_RETURN(const std::vector<Setting> labels,
                   match["labels"].Entries());
  for (const Setting& label : labels) {
    ASSIGN_OR_RETURN(rule.labels[label.key()], ParseNames(label));
  }
  return absl::OkStatus();
}

absl::Status ParseSignal(const Setting& setting, SignalTable& table,
                         Rule& rule) {
  std::vector<absl::string_view> names;
  for (const SignalInfo& known : Signals()) names.push_back(known.name);
  ASSIGN_OR_RETURN(const size_t index, setting.Choice(names));
  const SignalInfo& signal = Signals()[index];
  rule.figure = std::string(signal.name);
  rule.unit = absl::StrCat(signal.unit, CountsUp(signal.kind) ? "/s" : "");
  rule.slot = table.Signal(signal);
  return absl::OkStatus();
}

// Nothing would ever say that a mistyped counter is never read, so one that the
// catalogue lacks must be vouched for.
absl::Status ParseCounter(const Setting& setting, const Setting& function,
                          SignalTable& table, Rule& rule) {
  ASSIGN_OR_RETURN(rule.figure, setting.Text());
  const size_t slash = rule.figure.find('/');
  const std::string name = rule.figure.substr(slash + 1);
  const std::string scope =
      slash == std::string::npos ? "" : rule.figure.substr(0, slash);
  std::optional<bool> level;
  for (const CatalogEntry& entry : CatalogEntries()) {
    const CounterKind kind =
        LookUpCounter(entry.driver, scope.empty() ? entry.scope : scope, name)
            .kind;
    if (kind != CounterKind::kUnknown) level = !CountsUp(kind);
  }
  if (function) {
    ASSIGN_OR_RETURN(const size_t choice, function.Choice({"rate", "gauge"}));
    if (level && *level != (choice == 1)) {
      return function.Mistake(
          absl::StrCat(Quoted(name), *level ? " is a level" : " counts up",
                       "; leave out \"function\""));
    }
    level = choice == 1;
  }
  if (!level || name.empty()) {
    return setting.Mistake(absl::StrCat("the catalogue does not know ",
                                        Quoted(rule.figure),
                                        "; check it against GetHost and, if it "
                                        "is right, add \"function: rate\" "
                                        "or \"function: gauge\""));
  }
  rule.unit = *level ? "" : "a second";
  rule.slot = table.Counter(scope, name, *level);
  return absl::OkStatus();
}

absl::StatusOr<std::string> ParseName(const Setting& setting) {
  ASSIGN_OR_RETURN(std::string name, setting.Text());
  const auto plain = [](char c) { return absl::ascii_isalnum(c) || c == '_'; };
  if (!name.empty() && name.size() <= 64 && std::ranges::all_of(name, plain)) {
    return name;
  }
  return setting.Mistake(absl::StrCat(
      "a rule's name is up to 64 letters, digits and underscores, not ",
      Quoted(name)));
}

}  // namespace

absl::StatusOr<std::unique_ptr<Detector>> ThresholdRule(Knobs& knobs) {
  const Setting name = knobs.Raw("name");
  const Setting signal = knobs.Raw("signal");
  const Setting counter = knobs.Raw("counter");
  const Setting function = knobs.Raw("function");
  const Setting above = knobs.Raw("above");
  const Setting below = knobs.Raw("below");
  const Setting match = knobs.Raw("match");
  const Setting advice = knobs.Raw("advice");
  Rule rule{.patience = knobs.Wait(absl::Minutes(1), absl::Minutes(2))};
  const bool network = knobs.Switch("network", false);
  RETURN_IF_ERROR(knobs.Finish());

  ASSIGN_OR_RETURN(const std::string kind, ParseName(name));
  if (!signal == !counter) {
    return name.Mistake("a rule needs either \"signal\" or \"counter\"");
  }
  if (signal && function) {
    return function.Mistake(
        "a signal is a rate or a level by itself; leave out \"function\"");
  }
  RETURN_IF_ERROR(signal
                      ? ParseSignal(signal, knobs.signals(), rule)
                      : ParseCounter(counter, function, knobs.signals(), rule));
  if (!above == !below) {
    return name.Mistake("a rule needs either \"above\" or \"below\"");
  }
  rule.above = static_cast<bool>(above);
  ASSIGN_OR_RETURN(rule.limit, (above ? above : below).Number(0, 1e20));
  RETURN_IF_ERROR(ParseMatch(match, rule));

  auto detector = std::make_unique<RuleDetector>(std::move(rule));
  detector->kind = {.name = kind,
                    .title = "Rule " + kind,
                    .network = network,
                    .source_noun = "place"};
  if (advice) {
    ASSIGN_OR_RETURN(detector->kind.advice, advice.Text());
  }
  return detector;
}

}  // namespace rdmascope
