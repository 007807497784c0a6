#include "aggregator/store/growing_column.h"

#include <algorithm>
#include <bit>
#include <cstring>
#include <new>

namespace rdmascope {

// Up to kRows rows, each as a signed distance from `base` in `width` bytes. A
// later page may take over before it is full. Rows between two pages have the
// base of the later.
struct ColumnPage {
  static constexpr uint32_t kRows = 64;

  static size_t Bytes(uint32_t width) {
    return sizeof(ColumnPage) + (kRows - 1) * width + sizeof(uint64_t);
  }

  uint32_t end_row() const { return first_row + kRows; }

  // Writes a whole word, and so spoils the rows that are yet to come.
  void Put(uint32_t row, uint64_t value) {
    const uint64_t distance = value - base;
    std::memcpy(reinterpret_cast<char*>(this + 1) + (row - first_row) * width,
                &distance, sizeof distance);
  }

  // Reads the word that ends with the row, as later ones may be being written.
  uint64_t Get(uint32_t row) const {
    int64_t word = 0;
    std::memcpy(&word,
                reinterpret_cast<const char*>(this + 1) +
                    (row - first_row + 1) * width - sizeof word,
                sizeof word);
    return base + (word >> (64 - 8 * width));
  }

  const ColumnPage* previous;
  uint64_t base;  // The value before the first row.
  uint32_t first_row;
  uint32_t width;
};

namespace {

// Of a two's complement number, with its sign.
uint32_t BitsOf(uint64_t number) {
  return std::bit_width(number ^ (0 - (number >> 63))) + 1;
}

}  // namespace

void GrowingColumn::Change(uint32_t row, uint64_t from, uint64_t to,
                           PageArena& arena) {
  Summarise(row, from, to);
  // Room for a page of such steps, or for a few if they are seldom.
  const uint32_t headroom_bits = row == last_change_ + 1 ? 6 : 3;
  bool fits = false;
  uint32_t least_width = 1;
  if (page_ != nullptr) {
    const uint32_t end = std::min(row, page_->end_row());
    for (uint32_t i = last_change_ + 1; i < end; ++i) page_->Put(i, from);
    if (row < page_->end_row()) {
      fits = BitsOf(to - page_->base) <= 8 * page_->width;
      least_width = page_->width + 1;
    }
  }
  if (!fits) {
    const uint32_t width = std::min<uint32_t>(
        8, std::max(least_width, (BitsOf(to - from) + headroom_bits + 7) / 8));
    const size_t bytes = ColumnPage::Bytes(width);
    arena.bytes += bytes;
    page_ = new (arena.resource.allocate(bytes, alignof(ColumnPage)))
        ColumnPage{page_, from, row, width};
  }
  page_->Put(row, to);
  last_change_ = row;
}

void GrowingColumn::Summarise(uint32_t row, uint64_t from, uint64_t to) {
  if (never_falls_ && to > from) {
    const uint64_t step = to - from;
    low_ = row != last_change_ + 1 ? 0 : row == 1 ? step : std::min(low_, step);
    high_ = std::max(high_, step);
    return;
  }
  if (never_falls_) {
    never_falls_ = false;
    low_ = first_;
    high_ = from;
  }
  low_ = std::min(low_, to);
  high_ = std::max(high_, to);
}

void GrowingColumn::ReadPages(const ColumnPage& newest, uint32_t last_change,
                              uint64_t last, uint32_t row,
                              std::span<uint64_t> out) {
  // Filled from its end, as each page knows the one before.
  uint32_t end = row + out.size();
  const auto repeat_down_to = [&](uint32_t start, uint64_t value) {
    for (; end > std::max(start, row); --end) out[end - 1 - row] = value;
  };
  uint64_t later = last;
  repeat_down_to(last_change + 1, later);
  for (const ColumnPage* page = &newest; page != nullptr && end > row;
       page = page->previous) {
    repeat_down_to(page->end_row(), later);
    for (; end > std::max(page->first_row, row); --end) {
      out[end - 1 - row] = page->Get(end - 1);
    }
    later = page->base;
  }
  repeat_down_to(0, later);
}

}  // namespace rdmascope
