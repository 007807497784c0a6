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

// Appends a column of `values`, which must not be empty. Their count is not
// stored, as many columns share it.
void EncodeColumn(std::span<const uint64_t> values, std::string& out);

// A view of encoded bytes, which must outlive it.
class Column {
 public:
  // Reads the summary. DataLoss if it is damaged.
  static absl::StatusOr<Column> Parse(absl::string_view bytes, uint32_t count);

  uint32_t count() const { return count_; }
  uint64_t first() const { return first_; }
  uint64_t last() const { return last_; }
  // No value is below the one before it.
  bool never_falls() const { return never_falls_; }
  bool constant() const { return never_falls_ && first_ == last_; }

  // Appends the values. DataLoss if they are damaged.
  absl::Status Decode(std::vector<uint64_t>& out) const;

 private:
  Column() = default;

  absl::string_view body_;
  uint64_t first_ = 0;
  uint64_t last_ = 0;
  uint32_t count_ = 0;
  uint8_t encoding_ = 0;
  bool never_falls_ = false;
};

}  // namespace rdmascope

#endif  // RDMASCOPE_AGGREGATOR_STORE_COLUMN_H_
