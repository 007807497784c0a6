// The input's first byte picks a record of a sealed partition, and the rest
// takes its place. Or, past the last record, it is a count of values and the
// rest is their column.

#include <cstring>

#include "aggregator/recovery/verify.h"
#include "aggregator/store/column.h"
#include "aggregator/store/database.h"
#include "tests/fuzz/target.h"
#include "tests/fuzz/ticks.h"

namespace rdmascope::fuzz {
namespace {

class Sealed {
 public:
  static Sealed& Get() {
    static Sealed sealed;
    return sealed;
  }

  // Keys and values.
  const auto& records() const { return records_; }

  bool IsSoundWith(size_t record, absl::string_view value) {
    Put(record, value);
    Verdict verdict;
    VerifyHistory(*database_, verdict);
    Put(record, records_[record].second);
    return verdict.damaged == 0;
  }

 private:
  Sealed() {
    TestFleet fleet;
    TestHost host("a");
    for (uint64_t t = 10; t <= 400; t += 10) fleet.Send(VariedTick(host, t));
    fleet.Commit();
    fleet.SetNow(7200);
    fleet.Maintain();
    Require(fleet.store().Checkpoint(dir_.Path("copy")).ok(), "a copy is made");
    database_ = Must(Database::Open(dir_.Path("copy")));
    for (const char table : {keys::kData, keys::kHosts, keys::kSealed}) {
      const absl::Status status = database_->ForEach(
          table, [&](absl::string_view key, absl::string_view value) {
            records_.emplace_back(key, value);
            return absl::OkStatus();
          });
      Require(status.ok() && !records_.empty(), "the partition is sealed");
    }
  }

  void Put(size_t record, absl::string_view value) {
    Database::Changes changes(*database_);
    changes.Put(records_[record].first, value);
    Require(database_->Write(changes, Database::Durability::kAfterFlush).ok(),
            "it is written");
  }

  TempDir dir_;
  std::unique_ptr<Database> database_;
  std::vector<std::pair<std::string, std::string>> records_;
};

void RoundTrip(const std::vector<uint64_t>& values) {
  std::string bytes;
  EncodeColumn(values, bytes);
  const Column column = Must(Column::Parse(bytes, values.size()));
  std::vector<uint64_t> decoded;
  Require(column.Decode(decoded).ok() && decoded == values,
          "a column is lossless");
  Require(column.first() == values.front() && column.last() == values.back() &&
              column.never_falls() == std::ranges::is_sorted(values),
          "its summary is true");
}

bool TryColumn(absl::string_view bytes, uint32_t count) {
  if (std::vector<uint64_t> raw(bytes.size() / 8); !raw.empty()) {
    std::memcpy(raw.data(), bytes.data(), raw.size() * 8);
    RoundTrip(raw);
  }
  const auto column = Column::Parse(bytes, count);
  std::vector<uint64_t> values;
  if (!column.ok()) return false;
  // Queries trust the summary, so whatever it says must be safe.
  const auto row = column->CountUpTo(column->first() / 2 + column->last() / 2);
  Require(!row.ok() || *row <= count, "a row is in its column");
  std::vector<uint64_t> tail(count / 3 + 1);
  const bool read = column->Read(count - tail.size(), tail).ok();
  if (!column->Decode(values).ok()) return false;
  Require(column->summary() != ColumnSummary::Of(values) ||
              (read &&
               std::ranges::equal(tail, std::span(values).last(tail.size()))),
          "a part is as in the whole");
  Require(values.size() == count, "a column has as many values as asked for");
  RoundTrip(values);
  return true;
}

}  // namespace

std::vector<std::string> Seeds() {
  std::vector<std::string> seeds;
  for (const auto& [key, value] : Sealed::Get().records()) {
    seeds.push_back(static_cast<char>(seeds.size()) + value);
  }
  for (const uint64_t modulus :
       {uint64_t{1}, uint64_t{3}, uint64_t{1000}, ~uint64_t{0}}) {
    std::vector<uint64_t> values(100);
    for (uint64_t i = 0; i < values.size(); ++i)
      values[i] = i * i * i * i % modulus;
    EncodeColumn(values, seeds.emplace_back(1, 100));
  }
  return seeds;
}

bool Try(absl::string_view input) {
  if (input.empty()) return false;
  const auto first = static_cast<uint8_t>(input.front());
  input.remove_prefix(1);
  Sealed& sealed = Sealed::Get();
  return first < sealed.records().size() ? sealed.IsSoundWith(first, input)
                                         : TryColumn(input, first);
}

}  // namespace rdmascope::fuzz
