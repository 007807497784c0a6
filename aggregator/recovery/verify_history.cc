#include <algorithm>
#include <functional>
#include <optional>
#include <set>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "aggregator/recovery/verify.h"
#include "aggregator/store/interner.h"
#include "aggregator/store/journal.h"
#include "aggregator/store/sealed_reader.h"
#include "common/status_macros.h"
#include "common/text.h"

namespace rdmascope {
namespace {

std::string Where(PartitionId id) {
  return absl::StrCat("history: the hour from ", FormatUnixMs(id.block),
                      ", generation ", id.generation);
}

absl::Status CheckColumn(const Column& column) {
  std::vector<uint64_t> values;
  RETURN_IF_ERROR(column.Decode(values));
  return column.summary() == ColumnSummary::Of(values)
             ? absl::OkStatus()
             : absl::DataLossError("its summary is not that of its values");
}

absl::Status CheckClock(const Column& clock) {
  RETURN_IF_ERROR(CheckColumn(clock));
  return clock.count() == 1 || (clock.never_falls() && clock.least_step() > 0)
             ? absl::OkStatus()
             : absl::DataLossError("its times do not rise");
}

absl::Status CheckChunk(const Chunk& chunk, PartitionId id) {
  if (chunk.position == 0) {  // The chunks of a run share their clocks.
    RETURN_IF_ERROR(CheckClock(chunk.unix_ms));
    RETURN_IF_ERROR(CheckClock(chunk.monotonic_us));
    if (chunk.time().first < id.block || chunk.time().last > id.time().last) {
      return absl::DataLossError("its times are of another hour");
    }
  }
  return CheckColumn(chunk.values);
}

class HistoryCheck {
 public:
  HistoryCheck(const Database& database, Verdict& verdict)
      : database_(database), verdict_(verdict) {}

  void Run() {
    Records<store::v1::HostRecord>(keys::kHosts, "host records");
    Records<store::v1::HostNotes>(keys::kNotes, "hosts' notes");
    for (const char* key : {keys::kAgeCut, keys::kSizeCut}) {
      const auto cut = database_.Get(key);
      if (verdict_.Check("history", cut.status()) && *cut) Number(key, **cut);
    }
    EachPartition(keys::kSealed, [&](PartitionId id, auto, auto size) {
      Number(Where(id), size);
      sealed_.insert(id);
    });
    for (const PartitionId id : sealed_) Sealed(id);
    Journals();
  }

 private:
  void Number(absl::string_view where, absl::string_view text) {
    if (uint64_t number = 0; !absl::SimpleAtoi(text, &number)) {
      verdict_.Check(where,
                     absl::DataLossError(Quoted(text) + " is no number"));
    }
  }

  template <typename Message>
  void Records(keys::Table table, const std::string& what) {
    const auto visit = [&](absl::string_view key, absl::string_view value) {
      if (table == keys::kHosts) hosts_.emplace(key.substr(1));
      verdict_.sound[what] +=
          verdict_.Check(absl::StrCat("history: key ", Quoted(key)),
                         Message().ParseFromString(std::string(value))
                             ? absl::OkStatus()
                             : absl::DataLossError("it does not parse"));
      return absl::OkStatus();
    };
    verdict_.Check("history", database_.ForEach(table, visit));
  }

  void EachPartition(keys::Table table,
                     const std::function<void(PartitionId, absl::string_view,
                                              absl::string_view)>& check) {
    const auto visit = [&](absl::string_view key, absl::string_view value) {
      if (const std::optional<PartitionId> id = keys::PartitionOf(key)) {
        check(*id, key, value);
      } else {
        verdict_.Check(absl::StrCat("history: key ", Quoted(key)),
                       absl::DataLossError("it is too short"));
      }
      return absl::OkStatus();
    };
    verdict_.Check("history", database_.ForEach(table, visit));
  }

  void Sealed(PartitionId id) {
    const auto hosts = HostsOf(database_, id);
    if (!verdict_.Check(Where(id), hosts.status())) return;
    const Selection everything = Everything();
    ManifestCache manifests;
    SealedReader::Shared shared{database_, interner_, manifests,
                                Selector(everything)};
    std::optional<SealedReader> reader(std::in_place, shared, id);
    for (const std::string& host : *hosts) {
      const std::string where =
          absl::StrCat(Where(id), ", host ", Quoted(host));
      if (!hosts_.contains(host)) {
        verdict_.Check(where, absl::DataLossError("the host has no record"));
      }
      HostHistory history;
      if (!verdict_.Check(where, reader->Read(host, history))) {
        reader.emplace(shared, id);  // A cursor keeps its error.
        continue;
      }
      for (const Chunk& chunk : history.chunks) {
        if (const absl::Status status = CheckChunk(chunk, id); status.ok()) {
          ++verdict_.sound["chunks"];
        } else {
          verdict_.Check(
              absl::StrCat(where, ", counter ", Quoted(chunk.name())), status);
        }
      }
    }
  }

  // An entry needs those before it, so a journal is read up to its first
  // damage.
  void Journals() {
    std::optional<PartitionId> present;
    std::optional<Journal> journal;
    EachPartition(keys::kJournal, [&](PartitionId id, auto key, auto entry) {
      if (id != present) {
        present = id;
        journal.emplace(id);
      }
      if (!journal) return;
      const absl::Status status = journal->Replay(
          key, entry, interner_,
          [&](const HostSchema&, const v1::Batch& batch) {
            if (sealed_.contains(id) ||
                BlockStart(batch.unix_ms()) != id.block) {
              return absl::DataLossError("a batch is in the wrong journal");
            }
            ++verdict_.sound["batches in journals"];
            return absl::OkStatus();
          });
      if (!verdict_.Check(Where(id), status)) journal.reset();
    });
  }

  const Database& database_;
  Verdict& verdict_;
  Interner interner_;
  std::set<std::string> hosts_;
  std::set<PartitionId> sealed_;
};

}  // namespace

void VerifyHistory(const Database& database, Verdict& verdict) {
  HistoryCheck(database, verdict).Run();
}

}  // namespace rdmascope
