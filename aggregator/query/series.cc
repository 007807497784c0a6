#include "aggregator/query/series.h"

#include <algorithm>
#include <map>
#include <tuple>

#include "aggregator/query/budget.h"
#include "common/catalog/trace_scopes.h"
#include "common/status_macros.h"

namespace rdmascope {
namespace {

auto Identity(const Chunk& chunk) {
  const Track& track = *chunk.track;
  using Text = absl::string_view;
  return std::tuple(Text(track.device->id()), track.set.port(),
                    Text(track.layout->scope()), Text(chunk.name()),
                    Text(track.set.tenant()), Text(track.set.job()),
                    Text(track.set.instance()), Text(track.device->driver()));
}

const std::string& Boot(const Chunk* chunk) {
  return chunk->track->host->boot_id();
}

absl::Status Decode(const Chunk& chunk, TimeRange range,
                    std::vector<Sample>& samples) {
  const size_t count = chunk.values.count();
  std::vector<uint64_t> columns;
  columns.reserve(3 * count);
  RETURN_IF_ERROR(chunk.unix_ms.Decode(columns));
  RETURN_IF_ERROR(chunk.monotonic_us.Decode(columns));
  RETURN_IF_ERROR(chunk.values.Decode(columns));
  for (size_t i = 0; i < count; ++i) {
    const auto time = static_cast<UnixMs>(columns[i]);
    if (time < range.first || time > range.last) continue;
    samples.push_back({time, static_cast<int64_t>(columns[count + i]),
                       columns[2 * count + i], chunk.track.get()});
  }
  return absl::OkStatus();
}

void AddEnds(const Chunk& chunk, std::vector<Sample>& samples) {
  samples.push_back({chunk.time().first,
                     static_cast<int64_t>(chunk.monotonic_us.first()),
                     chunk.values.first(), chunk.track.get()});
  if (chunk.values.count() == 1) return;
  samples.push_back({chunk.time().last,
                     static_cast<int64_t>(chunk.monotonic_us.last()),
                     chunk.values.last(), chunk.track.get(),
                     /*after_skip=*/true});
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
  std::map<decltype(Identity(history.chunks[0])), std::vector<const Chunk*>>
      by_identity;
  for (const Chunk& chunk : history.chunks) {
    by_identity[Identity(chunk)].push_back(&chunk);
  }
  std::vector<Series> series;
  series.reserve(by_identity.size());
  for (const auto& [identity, chunks] : by_identity) {
    series.push_back(Series(chunks));
  }
  return series;
}

Series::Series(std::span<const Chunk* const> chunks)
    : chunks_(chunks.begin(), chunks.end()) {
  std::map<absl::string_view, UnixMs> boot_starts;
  for (const Chunk* chunk : chunks_) {
    UnixMs& start =
        boot_starts.try_emplace(Boot(chunk), chunk->time().first).first->second;
    start = std::min(start, chunk->time().first);
  }
  std::ranges::sort(chunks_, {}, [&](const Chunk* chunk) {
    return std::tuple(boot_starts.at(Boot(chunk)),
                      absl::string_view(Boot(chunk)),
                      chunk->monotonic_us.first());
  });
}

uint32_t Series::port() const {
  const bool lone_port = set().port() == 0 && device().ports_size() == 1 &&
                         !IsResourceScope(scope()) &&
                         scope() != scope::kCgroup &&
                         FindTraceScope(scope()) == nullptr;
  return lone_port ? device().ports(0).number() : set().port();
}

absl::StatusOr<std::vector<Sample>> Series::Read(
    TimeRange range, const std::function<bool(const Chunk&)>& may_skip) const {
  std::vector<Sample> samples;
  for (std::span<const Chunk* const> rest = chunks_; !rest.empty();) {
    RETURN_IF_ERROR(Budget::CheckWanted());
    const std::span<const Chunk* const> tangle = rest.first(Tangle(rest));
    rest = rest.subspan(tangle.size());
    const Chunk& first = *tangle.front();
    if (tangle.size() == 1 && range.first <= first.time().first &&
        first.time().last <= range.last && may_skip && may_skip(first)) {
      AddEnds(first, samples);
      continue;
    }
    const auto start = static_cast<ptrdiff_t>(samples.size());
    for (const Chunk* chunk : tangle) {
      RETURN_IF_ERROR(Decode(*chunk, range, samples));
    }
    if (tangle.size() == 1) continue;
    std::ranges::stable_sort(samples.begin() + start, samples.end(), {},
                             &Sample::monotonic_us);
    const auto repeats = std::ranges::unique(
        samples.begin() + start, samples.end(), {}, &Sample::monotonic_us);
    samples.erase(repeats.begin(), repeats.end());
  }
  return samples;
}

}  // namespace rdmascope
