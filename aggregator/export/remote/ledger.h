#ifndef RDMASCOPE_AGGREGATOR_EXPORT_REMOTE_LEDGER_H_
#define RDMASCOPE_AGGREGATOR_EXPORT_REMOTE_LEDGER_H_

#include <array>
#include <cstdint>
#include <deque>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <utility>

#include "absl/status/statusor.h"
#include "aggregator/export/remote/follower.h"
#include "aggregator/store/database.h"

namespace rdmascope {

// All that is kept for one receiver: its cursor, each host's series, the gaps
// that a backlog may yet fill, and the requests that it has yet to answer.
// docs/storage.md has the format.
//
// Changes reach the disk together, at Commit(). After an error, open it again.
class Ledger {
 public:
  // Late samples never share a request with others, as one sample that a
  // receiver refuses may cost the whole of it.
  enum Lane : uint8_t { kOnTime, kLate };

  struct Request {
    uint64_t position = 0;
    uint32_t samples = 0;
    std::string body;
    // It may have arrived, though no answer said so.
    bool in_doubt = false;
    // As in Sender::Answer, at an earlier attempt.
    bool shut_out = false;
  };

  struct Host {
    UnixMs heard = 0;
    bool has_live_series = false;
  };

  // Its end, and its host.
  using GapId = std::pair<UnixMs, std::string>;
  struct Gap {
    UnixMs start = 0;
    // IngestMeters::LateMark() at the last poll, and when history was last
    // looked at, with the polls since.
    std::optional<uint32_t> polled;
    std::optional<uint32_t> examined;
    int polls = 0;
  };

  // `database` must outlive it.
  static absl::StatusOr<std::unique_ptr<Ledger>> Open(Database& database,
                                                      const std::string& name);

  // Unset for a new receiver.
  const std::optional<store::v1::ExportCursor>& cursor() const {
    return cursor_;
  }
  void SetCursor(const store::v1::ExportCursor& cursor);

  // By id. The cell's own series have the empty one.
  const std::map<std::string, Host>& hosts() const { return hosts_; }
  absl::StatusOr<store::v1::ExportedHost> ReadHost(const std::string& id) const;
  void PutHost(const std::string& id, const store::v1::ExportedHost& host);
  void DropHost(const std::string& id);

  std::map<GapId, Gap>& gaps() { return gaps_; }
  absl::StatusOr<store::v1::ExportedHost> ReadGap(const GapId& id) const;
  void PutGap(const std::string& host_id, const ExportGap& gap);
  void DropGap(const GapId& id);

  std::deque<Request>& queue(Lane lane) { return queues_[lane]; }
  void Enqueue(Lane lane, uint32_t samples, std::string body);
  void Dequeue(Lane lane);

  size_t uncommitted_bytes() const { return changes_.bytes(); }
  absl::Status Commit();

 private:
  Ledger(Database& database, const std::string& name)
      : database_(database), name_(name + '\0'), changes_(database) {}

  absl::Status Recover();
  // `visit` gets the rest of each key, and the value. False means damage.
  absl::Status ForEach(
      char table,
      const std::function<bool(absl::string_view, absl::string_view)>& visit);
  absl::StatusOr<store::v1::ExportedHost> ReadSeries(
      const std::string& key) const;

  std::string Key(char table, absl::string_view rest = "") const;
  std::string GapKey(const GapId& id) const;
  std::string RequestKey(Lane lane, uint64_t position) const;

  Database& database_;
  const std::string name_;
  Database::Changes changes_;
  std::optional<store::v1::ExportCursor> cursor_;
  std::map<std::string, Host> hosts_;
  std::map<GapId, Gap> gaps_;
  std::array<std::deque<Request>, 2> queues_;
};

}  // namespace rdmascope

#endif  // RDMASCOPE_AGGREGATOR_EXPORT_REMOTE_LEDGER_H_
