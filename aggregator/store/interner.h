#ifndef RDMASCOPE_AGGREGATOR_STORE_INTERNER_H_
#define RDMASCOPE_AGGREGATOR_STORE_INTERNER_H_

#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "aggregator/store/history.h"

namespace rdmascope {

// A message's bytes, the same whenever its content is.
std::string CanonicalBytes(const google::protobuf::Message& message);

// Shares one copy of each description that is in use. A fleet then holds each
// layout once, and equal pointers mean equal content. Thread-safe.
class Interner {
 public:
  // These take CanonicalBytes(), and return null if they do not parse.
  std::shared_ptr<const v1::Host> Host(const std::string& bytes);
  std::shared_ptr<const v1::Device> Device(const std::string& bytes);
  std::shared_ptr<const v1::Layout> Layout(const std::string& bytes);

  // What these are made of must be from this interner.
  std::shared_ptr<const Track> TrackOf(
      const std::shared_ptr<const v1::Host>& host,
      const std::shared_ptr<const v1::Device>& device,
      const std::shared_ptr<const v1::Layout>& layout, v1::CounterSet set);
  std::shared_ptr<const Inventory> Share(Inventory inventory);

  // That of a schema. Its layouts and sets are not used.
  std::shared_ptr<const Inventory> InventoryOf(const v1::Schema& schema);

  // Roughly what its keys take, in bytes. That of things no longer in use stays
  // below that of the rest, plus a constant.
  size_t size() const;

 private:
  template <typename T>
  struct Pool {
    absl::flat_hash_map<std::string, std::weak_ptr<const T>> entries;
    // Roughly, in bytes.
    size_t size = 0;
    size_t sweep_at = 0;
  };

  template <typename T, typename Make>
  std::shared_ptr<const T> Find(Pool<T>& pool, const std::string& key,
                                const Make& make);
  template <typename T>
  std::shared_ptr<const T> Parse(Pool<T>& pool, const std::string& bytes);

  mutable std::mutex mutex_;
  Pool<v1::Host> hosts_;
  Pool<v1::Device> devices_;
  Pool<v1::Layout> layouts_;
  Pool<Meanings> meanings_;
  Pool<Track> tracks_;
  Pool<Inventory> inventories_;
};

}  // namespace rdmascope

#endif  // RDMASCOPE_AGGREGATOR_STORE_INTERNER_H_
