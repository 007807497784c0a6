#include "aggregator/query/series.h"

#include <algorithm>
#include <map>
#include <optional>
#include <string_view>
#include <tuple>
#include <utility>

#include "absl/container/fixed_array.h"
#include "aggregator/query/budget.h"
#include "common/status_macros.h"

namespace rdmascope {
namespace {

// Past this many cuts in a chunk, decoding it beats looking each up.
constexpr size_t kMaxLookUps = 4;

// Below 0 if `a` is of an earlier series than `b`, and 0 if of the same.
int CompareSeries(const Chunk& a, const Chunk& b) {
  if (a.track->device != b.track->device) {
    const int order = a.track->device_id().compare(b.track->device_id());
    if (order != 0) return order;
  }
  const auto rest = [](const Chunk& chunk) {
    const Track& track = *chunk.track;
    using Text = std::string_view;
    return std::tuple(track.set.port(), Text(track.layout->scope()),
                      Text(chunk.name()), Text(track.set.tenant()),
                      Text(track.set.job()), Text(track.set.instance()),
                      Text(track.device->driver()));
  };
  const auto order = rest(a) <=> rest(b);
  return order < 0 ? -1 : order > 0;
}

const std::string& Boot(const Chunk* chunk) {
  return chunk->track->host->boot_id();
}

// From `begin` up to but excluding `end`.
struct Rows {
  uint32_t begin;
  uint32_t end;
};

absl::StatusOr<uint32_t> RowsUpTo(const Chunk& chunk, UnixMs time) {
  return chunk.unix_ms.CountUpTo(std::max<UnixMs>(time, 0));
}

absl::Status AddRows(const Chunk& chunk, Rows rows,
                     std::vector<Sample>& samples) {
  if (rows.begin >= rows.end) return absl::OkStatus();
  const auto add = [&](uint64_t time, uint64_t monotonic_us, uint64_t value) {
    samples.push_back({static_cast<UnixMs>(time),
                       static_cast<int64_t>(monotonic_us), value,
                       chunk.track.get()});
  };
  if (rows.end == 1) {
    add(chunk.unix_ms.first(), chunk.monotonic_us.first(),
        chunk.values.first());
    return absl::OkStatus();
  }
  if (rows.begin + 1 == chunk.values.count()) {
    add(chunk.unix_ms.last(), chunk.monotonic_us.last(), chunk.values.last());
    return absl::OkStatus();
  }
  const size_t count = rows.end - rows.begin;
  absl::FixedArray<uint64_t> numbers(3 * count);
  const std::span<uint64_t> columns(numbers);
  RETURN_IF_ERROR(chunk.unix_ms.Read(rows.begin, columns.first(count)));
  RETURN_IF_ERROR(
      chunk.monotonic_us.Read(rows.begin, columns.subspan(count, count)));
  RETURN_IF_ERROR(chunk.values.Read(rows.begin, columns.last(count)));
  for (size_t i = 0; i < count; ++i) {
    add(columns[i], columns[count + i], columns[2 * count + i]);
  }
  return absl::OkStatus();
}

absl::Status AddAll(const Chunk& chunk, TimeRange range,
                    std::vector<Sample>& samples) {
  RETURN_IF_ERROR(Budget::CheckWanted());
  ASSIGN_OR_RETURN(const uint32_t begin, RowsUpTo(chunk, range.first - 1));
  ASSIGN_OR_RETURN(const uint32_t end, RowsUpTo(chunk, range.last));
  return AddRows(chunk, {begin, end}, samples);
}

// Of the samples from `start` on, keeps the two ends and those beside a cut.
void Thin(std::span<const UnixMs> cuts, size_t start,
          std::vector<Sample>& samples) {
  size_t kept = start;
  bool after_cut = true;
  bool skipped = false;
  for (size_t i = start; i < samples.size(); ++i) {
    while (!cuts.empty() && cuts.front() < samples[i].time) {
      cuts = cuts.subspan(1);
    }
    const bool before_cut =
        i + 1 == samples.size() ||
        (!cuts.empty() && cuts.front() < samples[i + 1].time);
    const bool keep = std::exchange(after_cut, before_cut) || before_cut;
    samples[i].after_skip = std::exchange(skipped, !keep);
    if (keep) samples[kept++] = samples[i];
  }
  samples.resize(kept);
}

absl::Status AddFew(const Chunk& chunk, TimeRange range,
                    std::span<const UnixMs> cuts,
                    std::vector<Sample>& samples) {
  const TimeRange time = chunk.time();
  const auto from =
      std::ranges::lower_bound(cuts, std::max(time.first, range.first));
  const std::span<const UnixMs> inside(
      from,
      std::lower_bound(from, cuts.end(), std::min(time.last, range.last)));
  if (inside.size() > kMaxLookUps) {
    const size_t start = samples.size();
    RETURN_IF_ERROR(AddAll(chunk, range, samples));
    Thin(inside, start, samples);
    return absl::OkStatus();
  }

  ASSIGN_OR_RETURN(const uint32_t end, RowsUpTo(chunk, range.last));
  std::optional<uint32_t> reached;
  const auto add = [&](Rows rows) {
    rows = {std::max(rows.begin, reached.value_or(0)), std::min(rows.end, end)};
    if (rows.begin >= rows.end) return absl::OkStatus();
    const size_t start = samples.size();
    RETURN_IF_ERROR(AddRows(chunk, rows, samples));
    samples[start].after_skip = reached && rows.begin > *reached;
    reached = rows.end;
    return absl::OkStatus();
  };
  if (time.first >= range.first || inside.empty() ||
      inside.front() != cuts.front()) {
    ASSIGN_OR_RETURN(const uint32_t begin, RowsUpTo(chunk, range.first - 1));
    if (begin >= end) return absl::OkStatus();
    RETURN_IF_ERROR(add({begin, begin + 1}));
  }
  for (const UnixMs cut : inside) {
    ASSIGN_OR_RETURN(const uint32_t after, RowsUpTo(chunk, cut));
    RETURN_IF_ERROR(add({after - 1, after + 1}));
  }
  return add({end - 1, end});
}

// How many of `chunks`, from the first, interleave with one another.
size_t Tangle(std::span<const Chunk* const> chunks) {
  uint64_t reach = chunks[0]->monotonic_us.last();
  size_t size = 1;
  for (; size < chunks.size() && chunks[size]->monotonic_us.first() <= reach &&
         Boot(chunks[size]) == Boot(chunks[0]);
       ++size) {
    reach = std::max(reach, chunks[size]->monotonic_us.last());
  }
  return size;
}

}  // namespace

TimeRange Hold(std::span<const Sample> samples, size_t index) {
  const Sample& sample = samples[index];
  TimeRange hold{sample.time, sample.time + sample.track->max_gap_ms()};
  if (index + 1 < samples.size() && samples[index + 1].time > sample.time) {
    hold.last = std::min(hold.last, samples[index + 1].time - 1);
  }
  return hold;
}

std::vector<Series> Series::Of(const HostHistory& history) {
  // Addresses tell most chunks' series, and names are compared for the rest.
  absl::FixedArray<const Chunk*> chunks(history.chunks.size());
  for (size_t i = 0; i < chunks.size(); ++i) chunks[i] = &history.chunks[i];
  const auto address = [](const Chunk* chunk) {
    return std::pair(chunk->track.get(), chunk->position);
  };
  const auto place = [&](const Chunk* chunk) {
    return std::pair(address(chunk), chunk);
  };
  if (!std::ranges::is_sorted(chunks, {}, place)) {
    std::ranges::sort(chunks, {}, place);
  }
  using Part = std::span<const Chunk* const>;
  absl::InlinedVector<Part, 32> parts;
  for (const Chunk* const& chunk : chunks) {
    if (parts.empty() || address(parts.back()[0]) != address(chunk)) {
      parts.emplace_back(&chunk, 0);
    }
    parts.back() = {parts.back().data(), parts.back().size() + 1};
  }
  std::ranges::sort(parts, [](Part a, Part b) {
    const int order = CompareSeries(*a[0], *b[0]);
    return order != 0 ? order < 0 : a[0] < b[0];
  });

  std::vector<Series> all;
  all.reserve(parts.size());
  for (const Part part : parts) {
    if (all.empty() || CompareSeries(*all.back().chunks_[0], *part[0]) != 0) {
      all.push_back(Series());
    }
    auto& own = all.back().chunks_;
    own.insert(own.end(), part.begin(), part.end());
  }
  for (Series& series : all) series.Sort();
  return all;
}

void Series::Sort() {
  const auto start = [](const Chunk* chunk) {
    return chunk->monotonic_us.first();
  };
  if (!std::ranges::is_sorted(chunks_, {}, start)) {
    std::ranges::stable_sort(chunks_, {}, start);
  }
  if (std::ranges::all_of(chunks_, [&](const Chunk* chunk) {
        return chunk->track->host == track().host;
      })) {
    return;
  }
  std::map<absl::string_view, UnixMs> boot_starts;
  for (const Chunk* chunk : chunks_) {
    UnixMs& first =
        boot_starts.try_emplace(Boot(chunk), chunk->time().first).first->second;
    first = std::min(first, chunk->time().first);
  }
  std::ranges::stable_sort(chunks_, {}, [&](const Chunk* chunk) {
    return std::pair(boot_starts.at(Boot(chunk)),
                     absl::string_view(Boot(chunk)));
  });
}

absl::StatusOr<std::vector<Sample>> Series::Read(TimeRange range) const {
  return Read(range, [](const Chunk&) { return false; });
}

absl::StatusOr<std::vector<Sample>> Series::Read(
    TimeRange range, absl::FunctionRef<bool(const Chunk&)> may_skip,
    std::span<const UnixMs> cuts) const {
  std::vector<Sample> samples;
  samples.reserve(2 * chunks_.size() + 2);
  for (std::span<const Chunk* const> rest = chunks_; !rest.empty();) {
    const std::span<const Chunk* const> tangle = rest.first(Tangle(rest));
    rest = rest.subspan(tangle.size());
    const Chunk& first = *tangle.front();
    if (tangle.size() == 1 && !first.HasGap() && may_skip(first)) {
      RETURN_IF_ERROR(AddFew(first, range, cuts, samples));
      continue;
    }
    const auto start = static_cast<ptrdiff_t>(samples.size());
    for (const Chunk* chunk : tangle) {
      RETURN_IF_ERROR(AddAll(*chunk, range, samples));
    }
    if (tangle.size() == 1) continue;
    std::ranges::stable_sort(samples.begin() + start, samples.end(), {},
                             &Sample::monotonic_us);
    const auto repeats = std::ranges::unique(
        samples.begin() + start, samples.end(), {}, &Sample::monotonic_us);
    samples.erase(repeats.begin(), repeats.end());
  }
  // Callers index steps by time, and a summary may be at odds with its body.
  if (std::ranges::any_of(samples, [&](const Sample& sample) {
        return sample.time < 0 || sample.time > range.last;
      })) {
    return absl::DataLossError("a column of times is damaged");
  }
  return samples;
}

}  // namespace rdmascope
