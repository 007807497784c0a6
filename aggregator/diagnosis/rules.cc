#include "aggregator/diagnosis/rules.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "aggregator/diagnosis/detectors/registry.h"
#include "aggregator/diagnosis/rulebook.h"
#include "aggregator/incidents/incident.h"
#include "common/status_macros.h"
#include "common/text.h"

namespace rdmascope {
namespace {

constexpr size_t kMaxOwnRules = 100;

// The settings that every detector and rule has.
struct Common {
  explicit Common(Knobs& knobs)
      : enabled(knobs.Raw("enabled")), severity(knobs.Raw("severity")) {}

  Setting enabled;
  Setting severity;
};

absl::Status Add(std::unique_ptr<Detector> detector, const Common& common,
                 const Knobs& knobs, Rules::Book& book) {
  RETURN_IF_ERROR(knobs.Finish());
  Kind& kind = detector->kind;
  kind.patience_ms = knobs.patience_ms();
  if (common.severity) {
    ASSIGN_OR_RETURN(const size_t index,
                     common.severity.Choice(SeverityNames()));
    kind.severity = static_cast<v1::Severity>(v1::SEVERITY_INFO + index);
  }
  bool enabled = true;
  if (common.enabled) {
    ASSIGN_OR_RETURN(enabled, common.enabled.Bool());
  }
  book.all_kinds.push_back(kind.name);
  if (kind.network) book.network_faults.insert(kind.name);
  if (!enabled) {
    if (kind.network) book.unwatched_network_faults.push_back(kind.name);
    return absl::OkStatus();
  }
  book.settings.push_back(absl::StrCat(
      kind.name, ": {", absl::StrJoin(knobs.settings(), ", "), "}"));
  book.kinds[kind.name] = kind;
  book.lookout.detectors.push_back(std::move(detector));
  return absl::OkStatus();
}

absl::Status ParseEvaluation(const Setting& section, Rules::Book& book) {
  Knobs knobs(section, book.lookout.signals);
  book.cadence = {knobs.Ms("interval", absl::Seconds(10),
                           absl::Milliseconds(100), absl::Minutes(1)),
                  knobs.Ms("delay", absl::Seconds(5), absl::ZeroDuration(),
                           absl::Minutes(1))};
  book.lookout.settle_ms = knobs.Ms("settle", absl::Minutes(5));
  return knobs.Finish();
}

absl::Status ParseDetectors(const Setting& section, Rules::Book& book) {
  for (MakeDetector* make : kDetectors) {
    // Its section goes by its name, which only a detector can tell.
    Knobs defaults(Setting(), book.lookout.signals);
    const Setting own = section[make(defaults)->kind.name];
    Knobs knobs(own, book.lookout.signals);
    const Common common(knobs);
    RETURN_IF_ERROR(Add(make(knobs), common, knobs, book));
  }
  return section.CheckKeys({book.all_kinds.begin(), book.all_kinds.end()});
}

absl::Status ParseOwnRules(const Setting& list, Rules::Book& book) {
  ASSIGN_OR_RETURN(const std::vector<Setting> items, list.List("rule"));
  if (items.size() > kMaxOwnRules) {
    return list.Mistake(absl::StrCat("there are ", items.size(),
                                     " rules; the limit is ", kMaxOwnRules));
  }
  for (const Setting& item : items) {
    Knobs knobs(item, book.lookout.signals);
    const Common common(knobs);
    ASSIGN_OR_RETURN(std::unique_ptr<Detector> rule, ThresholdRule(knobs));
    if (std::ranges::count(book.all_kinds, rule->kind.name) > 0) {
      return item["name"].Mistake(
          Quoted(rule->kind.name) +
          " is the name of a detector or of another rule");
    }
    // Its alerts would be routed as those are, perhaps to a dead man's switch.
    if (rule->kind.name == "heartbeat" || rule->kind.name == "test") {
      return item["name"].Mistake(Quoted(rule->kind.name) +
                                  " is kept for the aggregator's own alerts");
    }
    RETURN_IF_ERROR(Add(std::move(rule), common, knobs, book));
  }
  return absl::OkStatus();
}

}  // namespace

std::vector<absl::string_view> Rules::Keys() {
  return {"evaluation", "detectors", "rules"};
}

absl::StatusOr<Rules> Rules::Parse(const Setting& file) {
  auto book = std::make_shared<Book>();
  RETURN_IF_ERROR(ParseEvaluation(file["evaluation"], *book));
  RETURN_IF_ERROR(ParseDetectors(file["detectors"], *book));
  RETURN_IF_ERROR(ParseOwnRules(file["rules"], *book));
  for (const absl::string_view key : Keys()) {
    absl::StrAppend(&book->text, file[key].Dump(), "\n---\n");
  }
  return Rules(std::move(book));
}

Rules::Rules() : Rules(*Parse(Setting())) {}

Rules::Rules(std::shared_ptr<const Book> book) : book_(std::move(book)) {}

const std::vector<std::string>& Rules::kinds() const {
  return book_->all_kinds;
}

bool Rules::IsNetworkFault(const std::string& kind) const {
  return book_->network_faults.contains(kind);
}

const std::vector<std::string>& Rules::unwatched_network_faults() const {
  return book_->unwatched_network_faults;
}

absl::Duration Rules::lag() const {
  return absl::Milliseconds(book_->cadence.interval_ms +
                            book_->cadence.delay_ms);
}

const std::vector<std::string>& Rules::settings() const {
  return book_->settings;
}

bool Rules::operator==(const Rules& other) const {
  return book_->text == other.book_->text;
}

}  // namespace rdmascope
