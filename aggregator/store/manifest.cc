#include "aggregator/store/manifest.h"

#include "aggregator/store/interner.h"

namespace rdmascope {

uint32_t ManifestWriter::AddPart(
    const google::protobuf::Message& part,
    google::protobuf::RepeatedPtrField<std::string>& list) {
  const auto [entry, is_new] = indexes_.try_emplace(&part, list.size());
  if (is_new) list.Add(CanonicalBytes(part));
  return entry->second;
}

uint32_t ManifestWriter::Add(const Track& track) {
  const auto [entry, is_new] =
      indexes_.try_emplace(&track, manifest_.tracks_size());
  if (is_new) {
    store::v1::Track& stored = *manifest_.add_tracks();
    stored.set_host(AddPart(*track.host, *manifest_.mutable_hosts()));
    v1::CounterSet& set = *stored.mutable_set() = track.set;
    set.set_device(AddPart(*track.device, *manifest_.mutable_devices()));
    set.set_layout(AddPart(*track.layout, *manifest_.mutable_layouts()));
  }
  return entry->second;
}

uint32_t ManifestWriter::Add(const Inventory& inventory) {
  const auto [entry, is_new] =
      indexes_.try_emplace(&inventory, manifest_.inventories_size());
  if (is_new) {
    store::v1::Inventory& stored = *manifest_.add_inventories();
    stored.set_host(AddPart(*inventory.host, *manifest_.mutable_hosts()));
    for (const auto& device : inventory.devices) {
      stored.add_devices(AddPart(*device, *manifest_.mutable_devices()));
    }
    stored.mutable_sources()->Add(inventory.sources.begin(),
                                  inventory.sources.end());
  }
  return entry->second;
}

absl::StatusOr<const Manifest*> ManifestReader::Read(const std::string& bytes) {
  if (bytes == bytes_) return &manifest_;

  store::v1::Manifest stored;
  bool whole = stored.ParseFromString(bytes);
  const auto intern_all = [&](const auto& list, auto intern) {
    std::vector<decltype((interner_.*intern)(""))> parts;
    for (const std::string& part : list) {
      parts.push_back((interner_.*intern)(part));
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
    manifest.tracks.push_back(std::make_shared<Track>(
        Track{at(hosts, track.host()), at(devices, track.set().device()),
              at(layouts, track.set().layout()), track.set()}));
  }
  for (const store::v1::Inventory& listed : stored.inventories()) {
    auto inventory = std::make_shared<Inventory>();
    inventory->host = at(hosts, listed.host());
    for (const uint32_t device : listed.devices()) {
      inventory->devices.push_back(at(devices, device));
    }
    inventory->sources.assign(listed.sources().begin(), listed.sources().end());
    manifest.inventories.push_back(std::move(inventory));
  }
  if (!whole) return absl::DataLossError("a manifest is damaged");
  bytes_ = bytes;
  manifest_ = std::move(manifest);
  return &manifest_;
}

}  // namespace rdmascope
