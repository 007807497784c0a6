#include "common/help.h"

#include <cstddef>
#include <map>

#include "absl/flags/commandlineflag.h"
#include "absl/flags/reflection.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"

namespace rdmascope {
namespace {

constexpr size_t kColumns = 80;

std::string Indented(const std::string& text) {
  constexpr absl::string_view kIndent = "\n     ";
  std::string lines;
  size_t column = kColumns;
  for (const absl::string_view word : absl::StrSplit(text, ' ')) {
    if (column + 1 + word.size() > kColumns) {
      absl::StrAppend(&lines, kIndent);
      column = kIndent.size() - 1;
    }
    absl::StrAppend(&lines, " ", word);
    column += 1 + word.size();
  }
  return lines;
}

}  // namespace

std::string HelpText(absl::string_view usage) {
  std::map<std::string, std::string> flags = {
      {"flagfile=",
       "A file of more flags, one a line and unquoted. A line that starts with "
       "# is a comment. Of a flag that is given twice, the last counts."},
      {"help", "Print this and exit."},
      {"version", "Print the version and exit."}};
  for (const auto& [name, flag] : absl::GetAllFlags()) {
    const std::string file = flag->Filename();
    if (!absl::EndsWith(file, "main.cc") && !absl::EndsWith(file, "flags.cc")) {
      continue;
    }
    const std::string value = flag->DefaultValue();
    const bool is_switch = flag->IsOfType<bool>() && value == "false";
    flags[absl::StrCat(name, is_switch ? "" : "=" + value)] = flag->Help();
  }
  std::string text = absl::StrCat(usage, "\n\nFlags, with their defaults:\n");
  for (const auto& [flag, meaning] : flags) {
    absl::StrAppend(&text, "  --", flag, Indented(meaning), "\n");
  }
  return text;
}

}  // namespace rdmascope
