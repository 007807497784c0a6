#ifndef RDMASCOPE_COMMON_SEQUENCE_SET_H_
#define RDMASCOPE_COMMON_SEQUENCE_SET_H_

#include <cstdint>
#include <vector>

namespace rdmascope {

// A set of batch sequence numbers, held as ranges.
class SequenceSet {
 public:
  // Inclusive.
  struct Range {
    uint64_t first;
    uint64_t last;
    bool operator==(const Range&) const = default;
  };

  // Does nothing if first > last.
  void Add(uint64_t first, uint64_t last);
  void Add(uint64_t sequence) { Add(sequence, sequence); }

  bool Contains(uint64_t sequence) const;

  // Ascending. No two overlap or touch.
  const std::vector<Range>& ranges() const { return ranges_; }

 private:
  std::vector<Range> ranges_;
};

}  // namespace rdmascope

#endif  // RDMASCOPE_COMMON_SEQUENCE_SET_H_
