#include "aggregator/store/manifest.h"

#include <cstdlib>
#include <utility>

#include "absl/container/flat_hash_set.h"
#include "aggregator/store/interner.h"

namespace rdmascope {
namespace {

// Over a block, so that the latest one's stay until the next is sealed.
constexpr int64_t kSweepEveryMs = 70 * 60'000;

// Of a cache: some 20,000 hosts of 8 ports.
constexpr size_t kMaxWeight = size_t{1} << 30;

// The bytes that a manifest would keep in memory if it shared nothing with any
// other. Most share all with a live host.
size_t WeightOf(const Manifest& manifest) {
  absl::flat_hash_set<const void*> counted;
  size_t weight = 0;
  const auto add = [&](const google::protobuf::Message& part) {
    if (counted.insert(&part).second) weight += part.SpaceUsedLong();
  };
  for (const auto& track : manifest.tracks) {
    weight += sizeof(Track) + track->set.ByteSizeLong();
    add(*track->host);
    add(*track->device);
    add(*track->layout);
    if (counted.insert(track->meanings.get()).second) {
      weight += track->meanings->by_position.size() * sizeof(CounterInfo);
    }
  }
  for (const auto& inventory : manifest.inventories) {
    weight += sizeof(Inventory) + inventory->devices.size() * 2 * sizeof(void*);
    add(*inventory->host);
    for (const auto& device : inventory->devices) add(*device);
    for (const auto& source : inventory->sources) add(source);
  }
  return weight;
}

}  // namespace

uint32_t ManifestWriter::AddPart(
    const google::protobuf::Message& part,
    google::protobuf::RepeatedPtrField<std::string>& list) {
  const auto [entry, is_new] = indexes_.try_emplace(&part, list.size());
  if (is_new) list.Add(CanonicalBytes(part));
  return entry->second;
}

uint32_t ManifestWriter::Add(const std::shared_ptr<const Track>& track) {
  const auto [entry, is_new] =
      indexes_.try_emplace(track.get(), stored_.tracks_size());
  if (is_new) {
    manifest_.tracks.push_back(track);
    store::v1::Track& stored = *stored_.add_tracks();
    stored.set_host(AddPart(*track->host, *stored_.mutable_hosts()));
    v1::CounterSet& set = *stored.mutable_set() = track->set;
    set.set_device(AddPart(*track->device, *stored_.mutable_devices()));
    set.set_layout(AddPart(*track->layout, *stored_.mutable_layouts()));
  }
  return entry->second;
}

uint32_t ManifestWriter::Add(
    const std::shared_ptr<const Inventory>& inventory) {
  const auto [entry, is_new] =
      indexes_.try_emplace(inventory.get(), stored_.inventories_size());
  if (is_new) {
    manifest_.inventories.push_back(inventory);
    store::v1::Inventory& stored = *stored_.add_inventories();
    stored.set_host(AddPart(*inventory->host, *stored_.mutable_hosts()));
    for (const auto& device : inventory->devices) {
      stored.add_devices(AddPart(*device, *stored_.mutable_devices()));
    }
    stored.mutable_sources()->Add(inventory->sources.begin(),
                                  inventory->sources.end());
  }
  return entry->second;
}

absl::StatusOr<Manifest> Manifest::Parse(absl::string_view bytes,
                                         Interner& interner) {
  store::v1::Manifest stored;
  bool whole =
      stored.ParseFromArray(bytes.data(), static_cast<int>(bytes.size()));
  const auto intern_all = [&](const auto& list, auto intern) {
    std::vector<decltype((interner.*intern)(""))> parts;
    for (const std::string& part : list) {
      parts.push_back((interner.*intern)(part));
    }
    return parts;
  };
  const auto hosts = intern_all(stored.hosts(), &Interner::Host);
  const auto devices = intern_all(stored.devices(), &Interner::Device);
  const auto layouts = intern_all(stored.layouts(), &Interner::Layout);
  const auto at = [&](const auto& parts, uint32_t index) {
    auto part = index < parts.size() ? parts[index] : nullptr;
    whole &= part != nullptr;
    return part;
  };

  Manifest manifest;
  for (const store::v1::Track& track : stored.tracks()) {
    const auto host = at(hosts, track.host());
    const auto device = at(devices, track.set().device());
    const auto layout = at(layouts, track.set().layout());
    if (!whole) break;
    manifest.tracks.push_back(
        interner.TrackOf(host, device, layout, track.set()));
  }
  for (const store::v1::Inventory& listed : stored.inventories()) {
    Inventory inventory{
        .host = at(hosts, listed.host()),
        .sources = {listed.sources().begin(), listed.sources().end()}};
    for (const uint32_t device : listed.devices()) {
      inventory.devices.push_back(at(devices, device));
    }
    manifest.inventories.push_back(interner.Share(std::move(inventory)));
  }
  if (!whole) return absl::DataLossError("a manifest is damaged");
  return manifest;
}

// FNV-1a.
uint64_t FingerprintOf(absl::string_view bytes) {
  uint64_t hash = 0xcbf29ce484222325;
  for (const char byte : bytes) {
    hash = (hash ^ static_cast<uint8_t>(byte)) * 0x100000001b3;
  }
  return hash;
}

std::shared_ptr<const Manifest> ManifestCache::Find(const std::string& host_id,
                                                    uint64_t fingerprint) {
  const std::lock_guard lock(mutex_);
  const auto entry = entries_.find(fingerprint);
  if (entry == entries_.end() || entry->second.host_id != host_id) {
    return nullptr;
  }
  entry->second.used = true;
  return entry->second.manifest;
}

std::shared_ptr<const Manifest> ManifestCache::Add(const std::string& host_id,
                                                   uint64_t fingerprint,
                                                   Manifest manifest) {
  if (auto known = Find(host_id, fingerprint)) return known;
  auto shared = std::make_shared<const Manifest>(std::move(manifest));
  const size_t weight = WeightOf(*shared);
  const std::lock_guard lock(mutex_);
  if (weight_ + weight <= kMaxWeight &&
      entries_.try_emplace(fingerprint, Entry{host_id, shared, weight})
          .second) {
    weight_ += weight;
  }
  return shared;
}

void ManifestCache::Sweep(UnixMs now) {
  const std::lock_guard lock(mutex_);
  if (std::abs(now - last_sweep_) < kSweepEveryMs) return;
  last_sweep_ = now;
  for (auto next = entries_.begin(); next != entries_.end();) {
    const auto entry = next++;
    if (std::exchange(entry->second.used, false)) continue;
    weight_ -= entry->second.weight;
    entries_.erase(entry);
  }
}

}  // namespace rdmascope
