// What a command has to say, apart from the format that it is printed in.

#ifndef RDMASCOPE_AGGREGATOR_CLI_OUTPUT_ANSWER_H_
#define RDMASCOPE_AGGREGATOR_CLI_OUTPUT_ANSWER_H_

#include <cstdint>
#include <memory>
#include <string>
#include <utility>
#include <vector>

namespace google::protobuf {
class Message;
}

namespace rdmascope::cli {

// Scripts depend on these numbers.
enum class ExitCode {
  kOk = 0,
  kError = 1,
  kUsage = 2,
  kFound = 3,    // Something is wrong in the fleet.
  kUnknown = 4,  // Nothing was found, but something could have been missed.
  kUnreachable = 5,
  kRefused = 6,
  kPartial = 7,  // A change reached only some of the aggregators.
};

enum class Tone : uint8_t { kPlain, kStrong, kFaint, kGood, kDoubtful, kBad };

// Texts may hold anything: they are made safe when they are printed.
struct Cell {
  // NOLINTBEGIN(google-explicit-constructor): most cells are plain text.
  Cell(const std::string& both) : text(both), exact(both) {}
  Cell(const char* both = "") : text(both), exact(both) {}
  // NOLINTEND(google-explicit-constructor)
  Cell(std::string for_people, std::string for_csv, Tone in = Tone::kPlain,
       bool is_number = false)
      : text(std::move(for_people)),
        exact(std::move(for_csv)),
        tone(in),
        number(is_number) {}

  std::string text;
  std::string exact;  // In base units, and empty if unknown.
  Tone tone = Tone::kPlain;
  bool number = false;
};

struct Column {
  std::string heading;  // Empty to leave it out of tables.
  std::string name;     // Empty to leave it out of CSV.
  // For output in which later rows are not yet known.
  size_t min_width = 0;
};

struct Table {
  std::vector<Column> columns;
  // Each has a cell for every column.
  std::vector<std::vector<Cell>> rows;
};

// A paragraph, or else a table.
struct Block {
  std::string text;
  Tone tone = Tone::kPlain;
  size_t indent = 0;
  Table table;
  bool headings = true;
};

struct Answer {
  // These three add to `blocks`. Show() and List() leave out a table with no
  // rows, and any column with no text.
  void Say(std::string text, Tone tone = Tone::kPlain, size_t indent = 0) {
    blocks.push_back({std::move(text), tone, indent});
  }
  void Show(Table table, std::string title = "") {
    if (!table.rows.empty()) {
      blocks.push_back({std::move(title), Tone::kStrong, 0, std::move(table)});
    }
  }
  // Rows of a name and a value. Those with no value are left out.
  void List(std::vector<std::vector<Cell>> facts) {
    std::erase_if(facts, [](const auto& fact) { return fact[1].text.empty(); });
    blocks.push_back({.table = {{{"NAME"}, {"VALUE"}}, std::move(facts)},
                      .headings = false});
  }

  // The three formats.
  std::vector<Block> blocks;
  Table csv;
  std::shared_ptr<const google::protobuf::Message> json;

  // What the reader must know in every format, such as incomplete coverage.
  std::vector<Block> caveats;

  // What the answer says of the fleet, for a script that asks.
  ExitCode verdict = ExitCode::kOk;
};

}  // namespace rdmascope::cli

#endif  // RDMASCOPE_AGGREGATOR_CLI_OUTPUT_ANSWER_H_
