// The input is a segment or an index file. So that mutants also get past the
// checksums, it is then the message in a sound record of each.

#include "agent/spool/account.h"
#include "agent/spool/recovery.h"
#include "tests/fuzz/target.h"
#include "tests/support/environment.h"
#include "tests/support/temp_dir.h"

namespace rdmascope::fuzz {
namespace {

constexpr char kHost[] = "fixture";

std::string Fixture(const std::string& name) {
  return FileContent(SourcePath("tests/fixtures/spool-v1/" + name));
}

Page ReadAll(absl::string_view segment) {
  const BatchSpan held = SpanOf(FindRecords(segment));
  if (held.empty()) return {};
  const SequenceSet::Range all = {held.first, held.last};
  Page page = ReadPage(segment, held, {&all, 1}, kHost, SIZE_MAX);
  uint64_t told = page.parcels.size();
  for (const BatchSpan& gap : page.damaged) told += gap.last - gap.first + 1;
  Require(told == held.last - held.first + 1,
          "each batch is read or said to be damaged");
  return page;
}

bool ReadIndex(absl::string_view file) {
  const auto index = DecodeIndex(file);
  if (!index) return false;
  for (const spool::v1::Account& saved : index->accounts()) {
    Account account;
    account.Load(saved);
    Require(account.losses().size() <= Account::kMaxLosses,
            "losses are bounded");
    for (const v1::Loss& loss : saved.losses()) {
      account.CountOwed({loss.batches().run_id(), 1, 1000});
      account.Acknowledge(loss);
    }
  }
  return true;
}

bool WriteAndRead(v1::ReportRequest request) {
  if (request.batches().empty()) return false;
  request.mutable_schema()->mutable_host()->set_id(kHost);
  const auto schema = std::make_shared<v1::Schema>(request.schema());
  SegmentWriter writer(1);
  std::string segment;
  uint64_t sequence = 0;
  for (v1::Batch& batch : *request.mutable_batches()) {
    batch.set_sequence(++sequence);
    segment += writer.Add({schema, batch});
  }
  const Page page = ReadAll(segment);
  Require(page.parcels.size() == sequence &&
              page.parcels.back()->batch.SerializeAsString() ==
                  request.batches().rbegin()->SerializeAsString(),
          "what was written reads back");
  return true;
}

}  // namespace

std::vector<std::string> Seeds() {
  const std::string segment = Fixture("0000000001.segment");
  v1::ReportRequest request;
  for (const auto& parcel : ReadAll(segment).parcels) {
    *request.mutable_schema() = *parcel->schema;
    *request.add_batches() = parcel->batch;
  }
  return {segment, Fixture("0000000002.segment"), Fixture("index"),
          DecodeIndex(Fixture("index")).value().SerializeAsString(),
          request.SerializeAsString()};
}

bool Try(absl::string_view input) {
  bool understood = !ReadAll(input).parcels.empty();
  understood |= ReadIndex(input);
  const std::string message(input);
  if (spool::v1::Index index; index.ParseFromString(message))
    understood |= ReadIndex(EncodeIndex(index));
  if (v1::ReportRequest request; request.ParseFromString(message))
    understood |= WriteAndRead(request);
  return understood;
}

}  // namespace rdmascope::fuzz
