#include "agent/spool/recovery.h"

#include <algorithm>
#include <map>
#include <tuple>
#include <utility>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "agent/sources/os/files.h"
#include "common/status_macros.h"
#include "common/text.h"
#include "spdlog/spdlog.h"

namespace rdmascope {
namespace {

// Leaves room to count on from any number that is found.
constexpr uint64_t kMaxSegmentNumber = uint64_t{1} << 62;

std::string SegmentName(uint64_t number) {
  return absl::StrFormat("%010d.segment", number);
}

std::optional<uint64_t> SegmentNumber(const std::string& name) {
  uint64_t number = 0;
  if (!absl::SimpleAtoi(name.substr(0, name.find('.')), &number) ||
      number > kMaxSegmentNumber || name != SegmentName(number)) {
    return std::nullopt;
  }
  return number;
}

int LatestVersion(const std::vector<SpoolRecord>& records) {
  int version = 0;
  for (const SpoolRecord& record : records)
    version = std::max<int>(version, record.header.version);
  return version;
}

class Recovery {
 public:
  Recovery(Disk& disk, const std::string& folder)
      : disk_(disk), folder_(folder) {}

  absl::StatusOr<Recovered> Run(const SpoolOwner& owner) {
    ASSIGN_OR_RETURN(files_, disk_.List(folder_));
    RETURN_IF_ERROR(ReadIndex());
    if (index_ && !IsOwnedBy(owner)) return SetAsideForeign();
    ScanSegments();
    if (version_ > kSpoolVersion) return SetAsideLater();

    // Junk must not take the room of batches. If it stays, it does no harm.
    for (const auto& [path, size] : junk_)
      std::ignore = size == 0 ? disk_.Remove(path) : disk_.Truncate(path, size);
    for (const auto& [number, segment] : segments_)
      recovered_.segments.push_back(segment);
    return std::move(recovered_);
  }

 private:
  absl::Status ReadIndex() {
    ASSIGN_OR_RETURN(const std::string bytes, disk_.Read(IndexPath(folder_)));
    version_ = LatestVersion(FindRecords(bytes));
    index_ = DecodeIndex(bytes);
    if (!index_) {
      if (!bytes.empty() && version_ <= kSpoolVersion)
        spdlog::warn("spool: {} is damaged; making it anew",
                     IndexPath(folder_));
      return absl::OkStatus();
    }
    recovered_.state_id = index_->state_id();
    recovered_.accounts.assign(index_->accounts().begin(),
                               index_->accounts().end());
    for (const spool::v1::Segment& saved : index_->segments()) {
      if (saved.number() > kMaxSegmentNumber) continue;
      const v1::SequenceRange& range = saved.batches();
      segments_[saved.number()] = {
          saved.number(),
          saved.bytes(),
          {range.run_id(), range.first(), range.last(), saved.first_unix_ms(),
           saved.last_unix_ms()}};
    }
    return absl::OkStatus();
  }

  bool IsOwnedBy(const SpoolOwner& owner) const {
    return index_->host_id() == owner.host_id &&
           (index_->machine_id() == owner.machine_id ||
            index_->machine_id().empty() || owner.machine_id.empty());
  }

  // What the index lists and the files lack stays listed. It is found to be
  // damaged if an aggregator needs it.
  void ScanSegments() {
    std::map<uint64_t, uint64_t> listed_bytes;
    for (auto& [number, segment] : segments_)
      listed_bytes[number] = std::exchange(segment.bytes, 0);
    for (const Disk::File& file : files_) {
      const std::optional<uint64_t> number = SegmentNumber(file.name);
      if (!number) continue;
      SegmentInfo& segment = segments_[*number];
      segment.number = *number;
      segment.bytes = file.bytes;
      if (segment.batches.empty() || listed_bytes[*number] != file.bytes)
        Scan(segment);
    }
  }

  void Scan(SegmentInfo& segment) {
    const std::string path = SegmentPath(folder_, segment.number);
    const absl::StatusOr<std::string> bytes = disk_.Read(path);
    if (!bytes.ok()) {
      spdlog::warn("spool: {}: {}", SegmentName(segment.number),
                   std::string(bytes.status().message()));
      return;
    }
    const std::vector<SpoolRecord> records = FindRecords(*bytes);
    version_ = std::max(version_, LatestVersion(records));
    segment.batches.Include(SpanOf(records));
    const uint64_t end = records.empty() ? 0 : records.back().end;
    if (end < segment.bytes || end == 0) junk_.emplace_back(path, end);
    segment.bytes = end;
    // An agent that was killed left its last batches unsynced.
    if (version_ <= kSpoolVersion) std::ignore = disk_.Sync(path);
  }

  absl::Status MoveTo(const std::string& place) {
    RETURN_IF_ERROR(disk_.Rename(folder_, place));
    return disk_.MakeFolder(folder_);
  }

  absl::StatusOr<Recovered> SetAsideForeign() {
    const std::string place = folder_ + ".foreign";
    RETURN_IF_ERROR(disk_.Remove(place));
    RETURN_IF_ERROR(MoveTo(place));
    spdlog::warn(
        "spool: it was written by the host {} on the machine {}, which this is "
        "not; set aside as {}",
        Quoted(index_->host_id()), Quoted(index_->machine_id()), place);
    return Recovered();
  }

  absl::StatusOr<Recovered> SetAsideLater() {
    const std::string stem = absl::StrCat(folder_, ".v", version_);
    std::string place = stem;
    for (int copy = 2; Exists(place); ++copy)
      place = absl::StrCat(stem, "-", copy);
    RETURN_IF_ERROR(MoveTo(place));
    spdlog::warn(
        "spool: it has format version {}, and this agent reads {}; set aside "
        "as {}",
        version_, kSpoolVersion, place);
    for (const auto& [number, segment] : segments_) {
      if (!segment.batches.empty())
        recovered_.set_aside.push_back(segment.batches);
    }
    if (!index_ && recovered_.set_aside.empty() && !files_.empty()) {
      const auto [first, last] =
          std::ranges::minmax(files_, {}, &Disk::File::modified);
      v1::Loss& loss = recovered_.set_aside_time.emplace();
      loss.set_cause(v1::Loss::CAUSE_SPOOL_SET_ASIDE);
      loss.set_first_unix_ms(absl::ToUnixMillis(first.modified));
      loss.set_last_unix_ms(absl::ToUnixMillis(last.modified));
    }
    return std::move(recovered_);
  }

  Disk& disk_;
  const std::string& folder_;
  std::vector<Disk::File> files_;
  std::optional<spool::v1::Index> index_;
  int version_ = 0;
  std::map<uint64_t, SegmentInfo> segments_;
  // Files, and the size to cut each to.
  std::vector<std::pair<std::string, uint64_t>> junk_;
  Recovered recovered_;
};

}  // namespace

std::string SegmentPath(const std::string& folder, uint64_t number) {
  return absl::StrCat(folder, "/", SegmentName(number));
}

std::string IndexPath(const std::string& folder) { return folder + "/index"; }

std::string EncodeIndex(const spool::v1::Index& index) {
  std::string record;
  AppendRecord({.type = RecordType::kIndex}, index, record);
  return record + record;
}

std::optional<spool::v1::Index> DecodeIndex(absl::string_view bytes) {
  for (const SpoolRecord& record : FindRecords(bytes)) {
    spool::v1::Index index;
    if (record.header.type == RecordType::kIndex && record.Parse(index))
      return index;
  }
  return std::nullopt;
}

void SaveSegment(const SegmentInfo& segment, spool::v1::Segment& saved) {
  saved.set_number(segment.number);
  saved.set_bytes(segment.bytes);
  saved.mutable_batches()->set_run_id(segment.batches.run_id);
  saved.mutable_batches()->set_first(segment.batches.first);
  saved.mutable_batches()->set_last(segment.batches.last);
  saved.set_first_unix_ms(segment.batches.first_unix_ms);
  saved.set_last_unix_ms(segment.batches.last_unix_ms);
}

absl::StatusOr<Recovered> RecoverSpool(Disk& disk, const std::string& folder,
                                       const SpoolOwner& owner) {
  return Recovery(disk, folder).Run(owner);
}

}  // namespace rdmascope
