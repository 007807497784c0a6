#ifndef RDMASCOPE_AGGREGATOR_QUERY_TOP_ROWS_H_
#define RDMASCOPE_AGGREGATOR_QUERY_TOP_ROWS_H_

#include <iterator>
#include <map>
#include <string>
#include <utility>

#include "aggregator/query/request.h"

namespace rdmascope {

// Keeps the rows that sort first, and of equal ones those that came first.
template <typename Row>
class TopRows {
 public:
  explicit TopRows(size_t limit) : limit_(limit) {}

  void Add(SortKey key, Row row) {
    rows_.emplace(key.Take(), std::move(row));
    if (rows_.size() > limit_) rows_.erase(std::prev(rows_.end()));
  }

  void MoveTo(google::protobuf::RepeatedPtrField<Row>& out) {
    for (auto& [key, row] : rows_) *out.Add() = std::move(row);
    rows_.clear();
  }

 private:
  size_t limit_;
  std::multimap<std::string, Row> rows_;
};

}  // namespace rdmascope

#endif  // RDMASCOPE_AGGREGATOR_QUERY_TOP_ROWS_H_
