#include "aggregator/cli/output/terminal.h"

#include <algorithm>
#include <clocale>
#include <cwchar>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_split.h"

namespace rdmascope::cli {
namespace {

// Direction marks and overrides, line separators, and invisible characters.
bool IsDeceptive(wchar_t c) {
  return c == 0xad || c == 0x61c || (c >= 0x200b && c <= 0x200f) ||
         (c >= 0x2028 && c <= 0x202e) || (c >= 0x2060 && c <= 0x206f) ||
         c == 0xfeff || (c >= 0xe0000 && c <= 0xe007f);
}

struct Character {
  size_t bytes = 1;
  uint32_t code = 0;  // 0 for ASCII, and for a byte that is not UTF-8.
  int columns = -1;   // Negative if it must not be shown.
};

Character First(absl::string_view text) {
  if (absl::ascii_isascii(text[0])) {
    return {.columns = absl::ascii_isprint(text[0]) ? 1 : -1};
  }
  // Whatever the user's locale is. Without this one, all is escaped.
  static const auto utf8 = newlocale(LC_CTYPE_MASK, "C.UTF-8", nullptr);
  const auto previous = uselocale(utf8);
  Character character;
  wchar_t code = 0;
  std::mbstate_t state{};
  const size_t bytes = std::mbrtowc(&code, text.data(), text.size(), &state);
  if (bytes <= 4 && code <= 0x10ffff) {
    character = {bytes, static_cast<uint32_t>(code),
                 IsDeceptive(code) ? -1 : wcwidth(code)};
  }
  uselocale(previous);
  return character;
}

}  // namespace

std::string Printable(absl::string_view raw) {
  std::string text;
  while (!raw.empty()) {
    const auto [bytes, code, columns] = First(raw);
    if (columns >= 0) {
      absl::StrAppend(&text, raw.substr(0, bytes));
    } else if (code == 0) {
      absl::StrAppendFormat(&text, "\\x%02x", static_cast<uint8_t>(raw[0]));
    } else if (code <= 0xffff) {
      absl::StrAppendFormat(&text, "\\u%04x", code);
    } else {
      absl::StrAppendFormat(&text, "\\u%04x\\u%04x", 0xd7c0 + (code >> 10),
                            0xdc00 + (code & 0x3ff));
    }
    raw.remove_prefix(bytes);
  }
  return text;
}

size_t Width(absl::string_view text) {
  size_t width = 0;
  while (!text.empty()) {
    const Character character = First(text);
    width += std::max(character.columns, 0);
    text.remove_prefix(character.bytes);
  }
  return width;
}

std::vector<std::string> Wrap(absl::string_view text, size_t width) {
  if (width == 0 || Width(text) <= width) return {std::string(text)};
  std::vector<std::string> lines(1);
  for (const absl::string_view word : absl::StrSplit(text, ' ')) {
    if (lines.back().empty()) {
      lines.back() = std::string(word);
    } else if (Width(lines.back()) + 1 + Width(word) <= width) {
      absl::StrAppend(&lines.back(), " ", word);
    } else {
      lines.emplace_back(word);
    }
  }
  return lines;
}

}  // namespace rdmascope::cli
