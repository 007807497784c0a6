#include "aggregator/diagnosis/watch/place_reader.h"

#include <algorithm>
#include <climits>
#include <optional>
#include <utility>

#include "absl/strings/str_cat.h"
#include "aggregator/diagnosis/watch/changes.h"
#include "aggregator/store/keys.h"
#include "common/protocol.h"

namespace rdmascope {
namespace {

// How long a place that is not read keeps its past. A port may be back after a
// repair, and a job's objects after a failed census or a restart of the agent.
int64_t MemoryMs(const Place& place) {
  return place.is_port() ? 24 * 3'600'000 : 15 * 60'000;
}

bool IsOfPort(const Track& track) {
  const v1::CounterSet& set = track.set;
  return set.tenant().empty() && set.instance().empty() && !set.whole_host() &&
         !IsResourceScope(track.layout->scope());
}

// A lone port also gets its device's counters.
uint32_t PortOf(const Track& track) {
  return track.set.port() == 0 && IsOfPort(track) &&
                 track.device->ports_size() == 1
             ? track.device->ports(0).number()
             : track.set.port();
}

// A reading after a gap stands for one interval, not for the gap.
void Advance(Place& place, UnixMs time, int64_t interval_ms) {
  place.max_gap_ms = MaxGapMs(interval_ms);
  const bool gap = time - place.span.last > place.max_gap_ms;
  place.span = {gap ? time - interval_ms : place.span.last, time};
}

// Tells when a new job takes a port over: it has the most QPs, or it comes
// while the port is in a lull.
class JobWatch {
 public:
  bool TakesOver(const DeviceUse& use, TimeRange span, double traffic) {
    const auto length_ms = static_cast<double>(span.last - span.first);
    const auto fade = [&](double peak, double memory_ms) {
      return std::fmax(traffic, peak * memory_ms / (memory_ms + length_ms));
    };
    lately_ = fade(lately_, 10'000);
    usually_ = fade(usually_, 1'800'000);
    if (use.main == main_ && use.users == users_) return false;
    const auto is_new = [&](const User& user) {
      return !user.job.empty() && std::ranges::count(users_, user) == 0;
    };
    const bool takes_over =
        (use.main != main_ && !use.main.job.empty()) ||
        (lately_ < usually_ / 3 && std::ranges::any_of(use.users, is_new));
    main_ = use.main;
    users_ = use.users;
    return takes_over;
  }

 private:
  User main_;
  std::vector<User> users_;
  // Peaks of its traffic, which fade fast and slowly.
  double lately_ = 0;
  double usually_ = 0;
};

const std::shared_ptr<const v1::Device>& NoDevice() {
  static const auto* const device =
      new auto(std::make_shared<const v1::Device>());
  return *device;
}

}  // namespace

// What it takes to fill in a place.
struct PlaceReader::Site {
  Place* place;
  // For each slot, the best tier that this reading has had.
  std::vector<int> tiers;
  // Whether the batch that is being read has a set of it.
  bool read = false;
  bool watched = false;
  UnixMs settled_at = 0;
  LoadWatch load;
  JobWatch jobs;
};

// One counter set, through changes of its track.
struct PlaceReader::Stream {
  // Counters that the set had before keep their memory.
  void Bind(std::shared_ptr<const Bindings::Binding> to) {
    const auto name = [](const Bindings::Binding& of, size_t index) -> auto& {
      return of.meanings->layout->names(of.counters[index].position);
    };
    std::vector<std::optional<CounterMemory>> kept(to->counters.size());
    for (size_t i = 0; i < kept.size(); ++i) {
      for (size_t j = 0; j < memories.size(); ++j) {
        if (name(*binding, j) == name(*to, i)) kept[i] = memories[j];
      }
    }
    memories = std::move(kept);
    binding = std::move(to);
  }

  Site* site;
  // That of `last`. Null before the first reading.
  std::shared_ptr<const Track> track;
  Sample last = {};
  std::shared_ptr<const Bindings::Binding> binding;
  // One for each of its counters.
  std::vector<std::optional<CounterMemory>> memories;
};

std::shared_ptr<const Bindings::Binding> Bindings::Of(const Track& track) {
  std::shared_ptr<const Binding>& known = known_[track.meanings.get()];
  if (known != nullptr) return known;
  Binding made{track.meanings};
  const v1::Layout& layout = *track.layout;
  for (int i = 0; i < layout.names_size(); ++i) {
    const std::vector<SignalTable::Use> uses = signals_.UsesOf(
        track.device->driver(), layout.scope(), layout.names(i));
    if (uses.empty()) continue;
    made.counters.push_back(
        {i, track.meanings->by_position[i], {uses.begin(), uses.end()}});
  }
  return known = std::make_shared<const Binding>(std::move(made));
}

void Bindings::Sweep() {
  absl::erase_if(
      known_, [](const auto& entry) { return entry.second.use_count() == 1; });
}

PlaceReader::PlaceReader(const Lookout& lookout, Bindings& bindings,
                         HostState& host)
    : lookout_(lookout), bindings_(bindings), host_(host) {
  Place& own =
      *host_.places.emplace_back(std::make_unique<Place>(host_, kHostPlace));
  own.device = NoDevice();
  own.use = &host_.uses[""];
  sites_.push_back(std::make_unique<Site>(Site{&own}));
}

PlaceReader::~PlaceReader() = default;

void PlaceReader::Read(const std::shared_ptr<const HostSchema>& schema,
                       const v1::Batch& batch, UnixMs time, bool sparse) {
  if (schema != schema_) Adopt(schema, time);
  Place& own = *host_.places.front();
  Advance(own, time, IntervalMs(host_.host()));
  host_.time = time;
  host_.clock_error_ms = batch.unix_ms() - time;
  host_.farewell = batch.farewell();
  if (batch.farewell() != v1::FAREWELL_UNSPECIFIED) return;

  const uint64_t* values = batch.values().data();
  for (int i = 0; i < batch.sets_size(); ++i) {
    const std::shared_ptr<const Track>& track = schema_->tracks[batch.sets(i)];
    Stream*& stream = by_set_[batch.sets(i)];
    if (stream == nullptr) stream = &StreamOf(track);
    ReadSet(*stream, track,
            {time, batch.monotonic_us() + batch.offsets_us(i), 0, track.get()},
            values, sparse);
    values += track->layout->names_size();
  }
  UpdateUses(time);

  // The host comes last, as its watchers look at its ports.
  host_.batch = &batch;
  for (size_t i = 1; i < sites_.size(); ++i) {
    if (std::exchange(sites_[i]->read, false)) Show(*sites_[i]);
  }
  Show(*sites_.front());
  host_.batch = nullptr;
  if (time >= next_sweep_) DropStaleSites(sparse ? time - kBlockMs : time);
}

void PlaceReader::Adopt(const std::shared_ptr<const HostSchema>& schema,
                        UnixMs time) {
  if (schema->inventory != host_.inventory) {
    if (host_.inventory != nullptr) {
      NoteChanges(*host_.inventory, *schema->inventory, time, host_.changes);
    }
    host_.inventory = schema->inventory;
  }
  schema_ = schema;
  by_set_.assign(schema->tracks.size(), nullptr);
}

PlaceReader::Stream& PlaceReader::StreamOf(
    const std::shared_ptr<const Track>& track) {
  const v1::CounterSet& set = track->set;
  std::unique_ptr<Stream>& stream = streams_[absl::StrCat(
      track->device->id(), "\n", set.port(), "\n", track->layout->scope(), "\n",
      set.tenant(), "\n", set.job(), "\n", set.instance())];
  if (stream == nullptr) stream = std::make_unique<Stream>(&SiteOf(*track));
  return *stream;
}

PlaceReader::Site& PlaceReader::SiteOf(const Track& track) {
  const uint32_t port = PortOf(track);
  if (IsOfPort(track)) {
    for (const auto& site : sites_) {
      const Place& known = *site->place;
      if (known.is_port() && known.port == port &&
          known.device->id() == track.device->id()) {
        return *site;
      }
    }
  }
  Place& place = *host_.places.emplace_back(std::make_unique<Place>(
      host_, IsOfPort(track) ? kPortPlace : track.layout->scope().c_str()));
  place.device = track.device;
  place.use = &host_.uses[track.device->id()];
  place.port = port;
  place.owner = {track.set.tenant(), track.set.job()};
  place.instance = track.set.instance();
  return *sites_.emplace_back(std::make_unique<Site>(Site{&place}));
}

void PlaceReader::Begin(Site& site, const Track& track, const Sample& sample) {
  Place& place = *site.place;
  if (place.device != track.device) {
    if (place.device->incarnation() != track.device->incarnation()) {
      site.settled_at = sample.time + lookout_.settle_ms;
    }
    place.device = track.device;
  }
  site.read = true;
  place.new_epoch = false;
  site.tiers.assign(lookout_.signals.size(), INT_MAX);
  place.values.assign(lookout_.signals.size(), kNoValue);
  Advance(place, sample.time, track.interval_ms());
}

void PlaceReader::ReadSet(Stream& stream,
                          const std::shared_ptr<const Track>& track,
                          Sample sample, const uint64_t* values, bool sparse) {
  Site& site = *stream.site;
  if (!site.read) Begin(site, *track, sample);
  std::shared_ptr<const Track> former;  // Keeps `stream.last` valid.
  if (track != stream.track) {
    if (stream.track == nullptr || track->meanings != stream.track->meanings) {
      stream.Bind(bindings_.Of(*track));
    }
    const int64_t start_us = track->set.start_us();
    if (start_us != 0 &&
        (stream.track == nullptr || start_us != stream.track->set.start_us())) {
      stream.last = {sample.time - (sample.monotonic_us - start_us) / 1000,
                     start_us, 0, track.get()};
      for (auto& memory : stream.memories) memory.emplace(0, stream.last.time);
    }
    former = std::exchange(stream.track, track);
  }

  std::optional<Interval> elapsed;
  if (stream.last.track != nullptr) {
    elapsed = Elapsed(stream.last, sample);
    // A reading that is not later, by its own clock, has no rate.
    if (!elapsed->new_epoch && elapsed->seconds <= 0) elapsed.reset();
  }
  stream.last = sample;
  Place& place = *site.place;
  place.new_epoch |= elapsed && elapsed->new_epoch;
  if (sparse && elapsed) place.span.first = elapsed->start;

  std::optional<CounterMemory>* next_memory = stream.memories.data();
  for (const Bindings::Counter& counter : stream.binding->counters) {
    std::optional<CounterMemory>& memory = *next_memory++;
    const uint64_t value = values[counter.position];
    double rate = kNoValue;
    if (!elapsed || !memory) {
      memory.emplace(value, sample.time);
    } else if (counter.info.kind != CounterKind::kGauge) {
      const auto [outcome, increase] =
          memory->Advance(*elapsed, value, counter.info);
      if (outcome == Interval::kKnown ||
          (sparse && outcome == Interval::kGap)) {
        rate = elapsed->RateOf(increase);
      }
    }
    for (const SignalTable::Use& use : counter.uses) {
      const double figure =
          use.scale * (use.level ? static_cast<double>(value) : rate);
      int& best = site.tiers[use.slot];
      if (use.tier < best) {
        best = use.tier;
        place.values[use.slot] = figure;
      } else if (use.tier == best) {
        place.values[use.slot] += figure;
      }
    }
  }
}

// Only a census changes who uses a device. It lists every owner.
void PlaceReader::UpdateUses(UnixMs time) {
  // Those of the first census are not new, but only newly seen.
  std::vector<HostChange>* changes = census_seen_ ? &host_.changes : nullptr;
  for (const auto& census : sites_) {
    const Place& total = *census->place;
    if (!census->read || total.scope != scope::kDeviceResources) continue;
    std::vector<Holder> holders;
    for (const auto& site : sites_) {
      const Place& place = *site->place;
      if (site->read && place.use == total.use &&
          place.scope == scope::kResources &&
          (place[lookout_.qp] > 0 || place[lookout_.cq] > 0)) {
        holders.push_back({&place.owner, std::fmax(place[lookout_.qp], 0)});
      }
    }
    UpdateUse(holders, time, host_.uses[total.device->id()], changes);
    census_seen_ = true;
  }
}

void PlaceReader::Show(Site& site) {
  Place& place = *site.place;
  const bool first = !std::exchange(site.watched, true);
  if (first) {
    for (const auto& detector : lookout_.detectors) {
      if (auto watcher = detector->Watch(place)) {
        place.watches.push_back({&detector->kind, std::move(watcher)});
      }
    }
  }
  const int64_t uptime_ms = host_.batch->monotonic_us() / 1000;
  place.settling = (uptime_ms != 0 && uptime_ms < lookout_.settle_ms) ||
                   place.span.last < site.settled_at;
  if (place.is_port()) {
    const double traffic =
        SumOfKnown(place[lookout_.tx_bytes], place[lookout_.rx_bytes]);
    place.new_load = site.load.Leaps(place.span.last, traffic);
    place.new_load |=
        site.jobs.TakesOver(*place.use, place.span, traffic) || first;
  }
  place.active = false;
  for (const auto& [kind, watcher] : place.watches) {
    place.active |= watcher->Observe(place);
  }
}

void PlaceReader::DropStaleSites(UnixMs time) {
  next_sweep_ = time + 60'000;
  for (size_t i = sites_.size(); i-- > 1;) {
    Site& site = *sites_[i];
    const Place& place = *site.place;
    if (time - place.span.last <= MemoryMs(place)) continue;
    absl::erase_if(streams_, [&](const auto& stream) {
      return stream.second->site == &site;
    });
    by_set_.assign(by_set_.size(), nullptr);
    sites_.erase(sites_.begin() + static_cast<ptrdiff_t>(i));
    host_.places.erase(host_.places.begin() + static_cast<ptrdiff_t>(i));
  }
}

}  // namespace rdmascope
