#ifndef RDMASCOPE_AGGREGATOR_STORE_GROWING_COLUMN_H_
#define RDMASCOPE_AGGREGATOR_STORE_GROWING_COLUMN_H_

#include <cstddef>
#include <cstdint>
#include <memory_resource>
#include <span>

#include "aggregator/store/column.h"

namespace rdmascope {

// Hands out memory that stays where it is until `resource` goes.
struct PageArena {
  std::pmr::monotonic_buffer_resource& resource;
  size_t bytes = 0;
};

// A column in memory. A row that repeats the one before costs nothing, so its
// owner keeps the count of rows and the last value, and tells it only of
// changes.
//
// Those go to pages of narrow integers, in which any row can be looked up. What
// a page holds never changes or moves, so a view is read without a lock.
class GrowingColumn {
 public:
  explicit GrowingColumn(uint64_t first) : first_(first) {}

  // The rows since the last change held `from`, and `row` holds another value.
  void Change(uint32_t row, uint64_t from, uint64_t to, PageArena& arena);

  // Valid for as long as the arena.
  Column View(uint32_t count, uint64_t last) const {
    Column column;
    const bool has_paused = never_falls_ && last_change_ + 1 != count;
    column.summary_ = {first_, last, has_paused ? 0 : low_, high_,
                       never_falls_};
    column.page_ = page_;
    column.last_change_ = last_change_;
    column.count_ = count;
    return column;
  }

  // Column::Read(), for a view.
  static void ReadPages(const ColumnPage& newest, uint32_t last_change,
                        uint64_t last, uint32_t row, std::span<uint64_t> out);

 private:
  void Summarise(uint32_t row, uint64_t from, uint64_t to);

  // As in ColumnSummary, up to the last change.
  uint64_t first_;
  uint64_t low_ = 0;
  uint64_t high_ = 0;
  ColumnPage* page_ = nullptr;
  uint32_t last_change_ = 0;
  bool never_falls_ = true;
};

}  // namespace rdmascope

#endif  // RDMASCOPE_AGGREGATOR_STORE_GROWING_COLUMN_H_
