#include "agent/check/checklist.h"

#include <utility>

#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"

namespace rdmascope {

std::string Render(const Checklist& items) {
  constexpr const char* kWords[] = {"ok", "off", "untried", "WARN", "FAIL"};
  std::string text;
  for (const CheckItem& item : items) {
    std::vector<std::string> lines = item.findings;
    for (const std::string& remedy : item.remedies) {
      lines.push_back("Fix: " + remedy);
    }
    std::string subject = item.subject;
    const char* word = kWords[item.result];
    if (lines.empty())
      absl::StrAppendFormat(&text, "%-11s %s\n", subject, word);
    for (const std::string& line : lines) {
      absl::StrAppendFormat(&text, "%-11s %-8s %s\n",
                            std::exchange(subject, ""), std::exchange(word, ""),
                            line);
    }
  }
  return text;
}

absl::Status Verdict(const Checklist& items) {
  std::vector<std::string> failed;
  for (const CheckItem& item : items) {
    if (item.result == CheckItem::kFailure) failed.push_back(item.subject);
  }
  if (failed.empty()) return absl::OkStatus();
  return absl::FailedPreconditionError("failed: " +
                                       absl::StrJoin(failed, ", "));
}

}  // namespace rdmascope
