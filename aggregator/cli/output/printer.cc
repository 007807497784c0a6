#include "aggregator/cli/output/printer.h"

#include <algorithm>
#include <cerrno>
#include <utility>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "aggregator/cli/output/terminal.h"
#include "common/status_macros.h"
#include "google/protobuf/util/json_util.h"

namespace rdmascope::cli {
namespace {

constexpr size_t kGap = 2;
// A last column with less room than this goes beneath its row.
constexpr size_t kNarrowestProse = 40;
// Up to this, a text is never broken.
constexpr size_t kWidestLabel = 12;
// One overlong name must not push all the other rows off the screen.
constexpr size_t kWidestColumn = 64;

std::string Painted(const std::string& text, Tone tone, const Style& style) {
  constexpr const char* kCodes[] = {"", "1", "2", "32", "33", "1;31"};
  if (!style.colour || tone == Tone::kPlain || text.empty()) return text;
  return absl::StrCat("\x1b[", kCodes[static_cast<int>(tone)], "m", text,
                      "\x1b[0m");
}

// Its first line is taken to start at `indent`, as the others are made to.
std::string Prose(const std::string& text, Tone tone, size_t indent,
                  const Style& style) {
  std::vector<std::string> lines =
      Wrap(text, style.width > indent ? style.width - indent : 0);
  for (std::string& line : lines) line = Painted(line, tone, style);
  return absl::StrJoin(lines, "\n" + std::string(indent, ' '));
}

struct Layout {
  size_t index = 0;
  size_t width = 0;
  bool right = false;
};

std::vector<Layout> LayOut(const Table& table) {
  std::vector<Layout> shown;
  for (size_t i = 0; i < table.columns.size(); ++i) {
    const Column& column = table.columns[i];
    Layout layout{i, column.min_width};
    for (const std::vector<Cell>& row : table.rows) {
      layout.width = std::max(layout.width, Width(Printable(row[i].text)));
      layout.right |= row[i].number;
    }
    if (column.heading.empty() || layout.width == 0) continue;
    layout.width =
        std::min(kWidestColumn,
                 std::max(layout.width, Width(Printable(column.heading))));
    shown.push_back(layout);
  }
  return shown;
}

std::string Line(const std::vector<Cell>& row, const std::vector<Layout>& shown,
                 bool headings, const Style& style) {
  std::string line;
  size_t used = 0;
  for (const Layout& column : shown) {
    const Cell& cell = row[column.index];
    const std::string text = Printable(cell.text);
    const size_t width = Width(text);
    if (&column == &shown.back() && !column.right && !headings &&
        width > kWidestLabel) {
      if (style.width > 0 && used + width > style.width &&
          used + kNarrowestProse > style.width &&
          absl::StrContains(text, ' ')) {
        used = 2 * kGap;
        absl::StripTrailingAsciiWhitespace(&line);
        absl::StrAppend(&line, "\n", std::string(used, ' '));
      }
      line += Prose(text, cell.tone, used, style);
      break;
    }
    const std::string pad(column.width - std::min(width, column.width), ' ');
    absl::StrAppend(&line, column.right ? pad : "",
                    Painted(text, cell.tone, style), column.right ? "" : pad,
                    std::string(kGap, ' '));
    used += width + pad.size() + kGap;
  }
  absl::StripTrailingAsciiWhitespace(&line);
  return line + "\n";
}

// A blank line goes before and after each table.
std::string Blocks(const std::vector<Block>& blocks, const Style& style) {
  std::string text;
  bool after_table = false;
  for (const Block& block : blocks) {
    const Table& table = block.table;
    const bool is_table = !table.rows.empty();
    if (!text.empty() && (is_table || after_table)) text += '\n';
    after_table = is_table;
    if (!is_table || !block.text.empty()) {
      absl::StrAppend(
          &text, std::string(block.indent, ' '),
          Prose(Printable(block.text), block.tone, block.indent, style), "\n");
    }
    if (!is_table) continue;
    const std::vector<Layout> shown = LayOut(table);
    if (block.headings) {
      std::vector<Cell> headings;
      headings.reserve(table.columns.size());
      for (const Column& column : table.columns) {
        headings.emplace_back(column.heading, "", Tone::kFaint);
      }
      text += Line(headings, shown, true, style);
    }
    for (const auto& row : table.rows) text += Line(row, shown, false, style);
  }
  return text;
}

// A spreadsheet may drop spaces and quotes before it looks.
bool IsFormula(absl::string_view text) {
  constexpr absl::string_view kSigns[] = {"=",  "+",  "-",  "@",
                                          "＝", "＋", "－", "＠"};
  text.remove_prefix(std::min(text.size(), text.find_first_not_of(" \"")));
  return std::ranges::any_of(kSigns, [&](absl::string_view sign) {
    return absl::StartsWith(text, sign);
  });
}

// RFC 4180. Text that a spreadsheet would run as a formula gets a "'" first.
std::string CsvField(const Cell& cell) {
  std::string text = Printable(cell.exact);
  if (cell.number) return text;
  // In many countries a spreadsheet starts a new cell at a semicolon.
  std::vector<std::string> parts = absl::StrSplit(text, ';');
  for (std::string& part : parts) {
    if (IsFormula(part)) part.insert(0, "'");
  }
  text = absl::StrJoin(parts, ";");
  if (text.find_first_of(",\"; ") == std::string::npos) return text;
  return absl::StrCat("\"", absl::StrReplaceAll(text, {{"\"", "\"\""}}), "\"");
}

std::string Csv(const Table& table, bool header) {
  std::string text;
  const auto add = [&](const std::vector<Cell>& row) {
    std::vector<std::string> fields;
    for (size_t i = 0; i < row.size(); ++i) {
      if (!table.columns[i].name.empty()) fields.push_back(CsvField(row[i]));
    }
    absl::StrAppend(&text, absl::StrJoin(fields, ","), "\n");
  };
  if (header) {
    std::vector<Cell> names;
    names.reserve(table.columns.size());
    for (const Column& column : table.columns) names.emplace_back(column.name);
    add(names);
  }
  for (const auto& row : table.rows) add(row);
  return text;
}

absl::Status AppendJson(const google::protobuf::Message& message, bool one_line,
                        std::string& text) {
  google::protobuf::util::JsonPrintOptions options;
  options.add_whitespace = !one_line;
  options.preserve_proto_field_names = true;
  std::string json;
  const auto status =
      google::protobuf::util::MessageToJsonString(message, &json, options);
  if (!status.ok()) {
    return absl::InternalError("cannot write JSON: " + status.ToString());
  }
  // Protobuf escapes control characters, but not all that reorder text.
  for (const auto line : absl::StrSplit(json, '\n', absl::SkipEmpty())) {
    absl::StrAppend(&text, Printable(line), "\n");
  }
  return absl::OkStatus();
}

}  // namespace

absl::Status Printer::Print(const Answer& answer) {
  std::string text;
  if (style_.format == Format::kTable) {
    text = Blocks(answer.blocks, style_);
    if (!answer.caveats.empty()) text += "\n" + Blocks(answer.caveats, style_);
  } else if (style_.format == Format::kCsv) {
    text = Csv(answer.csv, !std::exchange(header_written_, true));
  } else if (answer.json != nullptr) {
    RETURN_IF_ERROR(AppendJson(*answer.json, style_.stream, text));
  }
  if (!(out_ << text << std::flush)) {
    return absl::InternalError(
        absl::ErrnoToStatus(errno == 0 ? EIO : errno, "cannot write the answer")
            .message());
  }
  if (style_.format != Format::kTable) err_ << Blocks(answer.caveats, {});
  return absl::OkStatus();
}

void Printer::Note(absl::string_view text) {
  err_ << absl::StrCat("rdmascope: ", Printable(text), "\n");
}

}  // namespace rdmascope::cli
