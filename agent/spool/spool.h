#ifndef RDMASCOPE_AGENT_SPOOL_SPOOL_H_
#define RDMASCOPE_AGENT_SPOOL_SPOOL_H_

#include <cstdint>
#include <memory>
#include <string>
#include <thread>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "rdmascope/v1/host.pb.h"

namespace rdmascope {

class Disk;
class Outbox;

struct SpoolOptions {
  static constexpr uint64_t kLeastBytes = uint64_t{64} << 10;

  std::string state_dir;
  // Whose spool it is: see SpoolOwner.
  std::string host_id;
  std::string machine_id;
  uint64_t max_bytes = uint64_t{256} << 20;
  // A batch that an aggregator still lacks after this long is synced. It is
  // also the wait before a failed disk is tried again.
  absl::Duration sync_delay = absl::Seconds(5);
  // A disk that takes this long is reported as hung. Neither opening nor
  // closing waits longer for it.
  absl::Duration patience = absl::Seconds(5);
  std::shared_ptr<Disk> disk;  // Null for the real one.
};

// Keeps an outbox's batches on disk, and reads them back as aggregators need
// them. A thread of its own does all I/O, and goes on trying a disk that fails.
// docs/spool.md has the design. Thread-safe.
class Spool {
 public:
  // Fails only if another agent has the folder, or no thread can start.
  static absl::StatusOr<std::unique_ptr<Spool>> Open(
      SpoolOptions options, std::shared_ptr<Outbox> outbox);

  Spool(const Spool&) = delete;
  Spool& operator=(const Spool&) = delete;
  // Writes and syncs what is left.
  ~Spool();

  // For Schema.state_id. 0 until the disk has it.
  uint64_t state_id() const;

  // The source "spool".
  v1::SourceStatus Status() const;

 private:
  class Keeper;

  Spool(std::shared_ptr<Keeper> keeper, std::thread thread);

  // Shared with the thread, which a hung disk may keep for ever.
  const std::shared_ptr<Keeper> keeper_;
  std::thread thread_;
};

}  // namespace rdmascope

#endif  // RDMASCOPE_AGENT_SPOOL_SPOOL_H_
