#include "common/text.h"

#include <algorithm>
#include <numeric>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "common/protocol.h"
#include "google/protobuf/stubs/common.h"

namespace rdmascope {
namespace {

// The length of the printable character at the start of `text`, or 0.
size_t PrintableLength(absl::string_view text) {
  const auto lead = static_cast<unsigned char>(text[0]);
  if (lead < 0x80) return absl::ascii_isprint(lead) ? 1 : 0;
  const size_t length = lead >= 0xf0 ? 4 : lead >= 0xe0 ? 3 : 2;
  if (text.size() < length ||
      !google::protobuf::internal::IsStructurallyValidUTF8(
          text.data(), static_cast<int>(length))) {
    return 0;
  }
  const bool c1_control =
      lead == 0xc2 && static_cast<unsigned char>(text[1]) < 0xa0;
  // U+202A to U+202E and U+2066 to U+2069 reorder the text that follows.
  const absl::string_view letter = text.substr(0, length);
  const bool reorders =
      (letter >= "\xe2\x80\xaa" && letter <= "\xe2\x80\xae") ||
      (letter >= "\xe2\x81\xa6" && letter <= "\xe2\x81\xa9");
  return c1_control || reorders ? 0 : length;
}

// Case is ignored, and two neighbours that are swapped are one edit.
size_t EditDistance(absl::string_view from, absl::string_view to) {
  const std::string a = absl::AsciiStrToLower(from);
  const std::string b = absl::AsciiStrToLower(to);
  std::vector<size_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  std::vector<size_t> last = row;
  std::vector<size_t> before_last = row;
  for (size_t i = 1; i <= a.size(); ++i) {
    before_last.swap(last);
    last.swap(row);
    row[0] = i;
    for (size_t j = 1; j <= b.size(); ++j) {
      row[j] = std::min({last[j] + 1, row[j - 1] + 1,
                         last[j - 1] + (a[i - 1] == b[j - 1] ? 0 : 1)});
      if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1]) {
        row[j] = std::min(row[j], before_last[j - 2] + 1);
      }
    }
  }
  return row.back();
}

}  // namespace

std::string CleanName(absl::string_view raw) {
  std::string clean;
  while (!raw.empty()) {
    const size_t length = PrintableLength(raw);
    const std::string next =
        length > 0
            ? std::string(raw.substr(0, length))
            : absl::StrFormat("\\x%02x", static_cast<unsigned char>(raw[0]));
    if (clean.size() + next.size() > kMaxNameBytes) break;
    clean += next;
    raw.remove_prefix(std::max<size_t>(length, 1));
  }
  return clean;
}

std::string Quoted(absl::string_view text) {
  return absl::StrCat("\"", CleanName(text), "\"");
}

std::string UnknownChoice(absl::string_view what, absl::string_view given,
                          std::span<const absl::string_view> valid) {
  std::string message = absl::StrCat("unknown ", what, " ", Quoted(given));
  given = given.substr(0, kMaxNameBytes);
  size_t best = given.size() / 3 + 1;
  absl::string_view likely;
  for (const absl::string_view choice : valid) {
    if (const size_t distance = EditDistance(given, choice); distance < best) {
      best = distance;
      likely = choice;
    }
  }
  if (!likely.empty()) {
    absl::StrAppend(&message, " (did you mean ", Quoted(likely), "?)");
  }
  absl::StrAppend(&message, "; valid: ", absl::StrJoin(valid, ", "));
  return message;
}

}  // namespace rdmascope
