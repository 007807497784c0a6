#include "aggregator/store/interner.h"

#include "aggregator/store/coding.h"
#include "google/protobuf/io/coded_stream.h"
#include "google/protobuf/io/zero_copy_stream_impl_lite.h"

namespace rdmascope {
namespace {

// What an entry costs apart from its key.
constexpr size_t kEntryBytes = 256;

// An address is a safe key: an entry that is alive keeps its parts alive.
void PutAddress(const void* part, std::string& key) {
  PutVarint(reinterpret_cast<uintptr_t>(part), key);
}

}  // namespace

std::string CanonicalBytes(const google::protobuf::Message& message) {
  std::string bytes;
  {
    google::protobuf::io::StringOutputStream stream(&bytes);
    google::protobuf::io::CodedOutputStream coded(&stream);
    coded.SetSerializationDeterministic(true);
    message.SerializeToCodedStream(&coded);
  }
  return bytes;
}

template <typename T, typename Make>
std::shared_ptr<const T> Interner::Find(Pool<T>& pool, const std::string& key,
                                        const Make& make) {
  const std::lock_guard lock(mutex_);
  if (pool.size >= pool.sweep_at) {
    absl::erase_if(pool.entries, [&](const auto& entry) {
      const bool unused = entry.second.expired();
      if (unused) pool.size -= entry.first.size() + kEntryBytes;
      return unused;
    });
    pool.sweep_at = pool.size * 2 + 256 * kEntryBytes;
  }
  const auto [place, is_new] = pool.entries.try_emplace(key);
  if (is_new) pool.size += key.size() + kEntryBytes;
  std::weak_ptr<const T>& entry = place->second;
  std::shared_ptr<const T> shared = entry.lock();
  if (shared == nullptr) entry = shared = make();
  return shared;
}

template <typename T>
std::shared_ptr<const T> Interner::Parse(Pool<T>& pool,
                                         const std::string& bytes) {
  return Find(pool, bytes, [&] {
    auto message = std::make_shared<T>();
    return message->ParseFromString(bytes) ? message : nullptr;
  });
}

std::shared_ptr<const v1::Host> Interner::Host(const std::string& bytes) {
  return Parse(hosts_, bytes);
}

std::shared_ptr<const v1::Device> Interner::Device(const std::string& bytes) {
  return Parse(devices_, bytes);
}

std::shared_ptr<const v1::Layout> Interner::Layout(const std::string& bytes) {
  return Parse(layouts_, bytes);
}

std::shared_ptr<const Track> Interner::TrackOf(
    const std::shared_ptr<const v1::Host>& host,
    const std::shared_ptr<const v1::Device>& device,
    const std::shared_ptr<const v1::Layout>& layout, v1::CounterSet set) {
  std::string key;
  PutAddress(layout.get(), key);
  const auto meanings = Find(meanings_, key + device->driver(), [&] {
    return std::make_shared<Meanings>(device->driver(), layout);
  });
  PutAddress(host.get(), key);
  PutAddress(device.get(), key);
  set.clear_device();
  set.clear_layout();
  set.AppendToString(&key);
  return Find(tracks_, key, [&] {
    return std::make_shared<Track>(host, device, meanings, std::move(set));
  });
}

std::shared_ptr<const Inventory> Interner::Share(Inventory inventory) {
  std::string key;
  PutAddress(inventory.host.get(), key);
  PutVarint(inventory.devices.size(), key);
  for (const auto& device : inventory.devices) PutAddress(device.get(), key);
  for (const v1::SourceStatus& source : inventory.sources) {
    PutVarint(source.ByteSizeLong(), key);
    source.AppendToString(&key);
  }
  return Find(inventories_, key, [&] {
    return std::make_shared<Inventory>(std::move(inventory));
  });
}

size_t Interner::size() const {
  const std::lock_guard lock(mutex_);
  return hosts_.size + devices_.size + layouts_.size + meanings_.size +
         tracks_.size + inventories_.size;
}

std::shared_ptr<const Inventory> Interner::InventoryOf(
    const v1::Schema& schema) {
  Inventory inventory{
      .host = Host(CanonicalBytes(schema.host())),
      .sources = {schema.sources().begin(), schema.sources().end()}};
  for (const v1::Device& device : schema.devices()) {
    inventory.devices.push_back(Device(CanonicalBytes(device)));
  }
  return Share(std::move(inventory));
}

}  // namespace rdmascope
