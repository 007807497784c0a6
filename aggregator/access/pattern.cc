#include "aggregator/access/pattern.h"

#include "absl/strings/str_cat.h"
#include "common/status_macros.h"
#include "re2/re2.h"

namespace rdmascope {

absl::StatusOr<NamePattern> NamePattern::Parse(const Setting& setting) {
  ASSIGN_OR_RETURN(const std::string text, setting.Text());
  NamePattern pattern;
  pattern.expression_ = std::make_shared<RE2>(text, RE2::Quiet);
  if (pattern.expression_->ok()) return pattern;
  return setting.Mistake(absl::StrCat(
      setting.key(),
      " is not a regular expression: ", pattern.expression_->error()));
}

int NamePattern::groups() const {
  return expression_->NumberOfCapturingGroups();
}

std::optional<std::vector<std::string>> NamePattern::Match(
    const std::string& name) const {
  std::vector<re2::StringPiece> parts(groups() + 1);
  if (!expression_->Match(name, 0, name.size(), RE2::ANCHOR_BOTH, parts.data(),
                          groups() + 1)) {
    return std::nullopt;
  }
  return std::vector<std::string>(parts.begin(), parts.end());
}

}  // namespace rdmascope
