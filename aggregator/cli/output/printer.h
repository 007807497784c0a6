#ifndef RDMASCOPE_AGGREGATOR_CLI_OUTPUT_PRINTER_H_
#define RDMASCOPE_AGGREGATOR_CLI_OUTPUT_PRINTER_H_

#include <ostream>
#include <string>

#include "absl/status/status.h"
#include "absl/strings/string_view.h"
#include "aggregator/cli/output/answer.h"

namespace rdmascope::cli {

enum class Format { kTable, kJson, kCsv };

struct Style {
  Format format = Format::kTable;
  size_t width = 0;  // 0 never wraps.
  bool colour = false;
  // Answer follows answer: JSON takes a line for each, and CSV one header.
  bool stream = false;
};

// The only way out for text from elsewhere, which it makes Printable().
class Printer {
 public:
  // The streams must outlive this.
  Printer(Style style, std::ostream& out, std::ostream& err)
      : style_(style), out_(out), err_(err) {}

  const Style& style() const { return style_; }

  // Caveats follow a table, and go to `err` in the other formats. It fails if
  // `out` cannot be written.
  absl::Status Print(const Answer& answer);

  // A line on `err`.
  void Note(absl::string_view text);

 private:
  const Style style_;
  std::ostream& out_;
  std::ostream& err_;
  bool header_written_ = false;
};

}  // namespace rdmascope::cli

#endif  // RDMASCOPE_AGGREGATOR_CLI_OUTPUT_PRINTER_H_
