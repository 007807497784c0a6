// A column is a lossless encoding of 64-bit integers, headed by a summary that
// can be read without decoding them. docs/storage.md gives the bytes.

#ifndef RDMASCOPE_AGGREGATOR_STORE_COLUMN_H_
#define RDMASCOPE_AGGREGATOR_STORE_COLUMN_H_

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"

namespace rdmascope {

struct ColumnPage;

struct ColumnSummary {
  // `values` must not be empty.
  static ColumnSummary Of(std::span<const uint64_t> values);

  bool operator==(const ColumnSummary&) const = default;

  uint64_t first = 0;
  uint64_t last = 0;
  // The bounds of the steps from value to value if it never falls, and else of
  // the values themselves.
  uint64_t low = 0;
  uint64_t high = 0;
  // No value is below the one before it.
  bool never_falls = true;
};

// Appends a column of `values`, which must not be empty. Their count is not
// stored, as many columns share it.
void EncodeColumn(std::span<const uint64_t> values, std::string& out);

// A view of encoded bytes, or of a GrowingColumn's pages, which must outlive
// it. Errors are DataLoss.
class Column {
 public:
  // Reads the summary.
  static absl::StatusOr<Column> Parse(absl::string_view bytes, uint32_t count);

  uint32_t count() const { return count_; }
  const ColumnSummary& summary() const { return summary_; }
  uint64_t first() const { return summary_.first; }
  uint64_t last() const { return summary_.last; }
  bool never_falls() const { return summary_.never_falls; }
  bool constant() const { return never_falls() && first() == last(); }
  uint64_t lowest() const { return never_falls() ? first() : summary_.low; }
  uint64_t highest() const { return never_falls() ? last() : summary_.high; }
  // These two are for a column that never falls.
  uint64_t least_step() const { return summary_.low; }
  uint64_t greatest_step() const { return summary_.high; }

  // Appends all values, and checks all bytes.
  absl::Status Decode(std::vector<uint64_t>& out) const;

  // Fills `out` with the values from `row` on. It is not empty, and they exist.
  absl::Status Read(uint32_t row, std::span<uint64_t> out) const;

  // How many values are at most `value`, in a column that strictly rises.
  absl::StatusOr<uint32_t> CountUpTo(uint64_t value) const {
    if (value >= last()) return count_;
    if (value < first()) return 0;
    return Search(value);
  }

 private:
  friend class GrowingColumn;

  Column() = default;

  absl::StatusOr<uint32_t> Search(uint64_t value) const;
  bool ReadBody(uint32_t row, std::span<uint64_t> out) const;

  ColumnSummary summary_;
  // Encoded bytes or, if there are none, the newest page.
  absl::string_view body_;
  const ColumnPage* page_ = nullptr;
  uint32_t last_change_ = 0;  // A row of that page.
  uint32_t count_ = 0;
  uint8_t encoding_ = 0;
};

}  // namespace rdmascope

#endif  // RDMASCOPE_AGGREGATOR_STORE_COLUMN_H_
