#ifndef RDMASCOPE_AGGREGATOR_ALERTS_SILENCES_H_
#define RDMASCOPE_AGGREGATOR_ALERTS_SILENCES_H_

#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "rdmascope/v1/alert.pb.h"

namespace rdmascope {

class Database;
class IncidentLog;

// The silences, on disk and in memory, until 30 days after their end.
// alert.proto has the contracts. Thread-safe.
class Silences {
 public:
  // The arguments must outlive this.
  Silences(Database& database, const IncidentLog& incidents);
  ~Silences();

  // Call it first.
  absl::Status Recover();

  // `kinds` are those that an exact matcher may name.
  absl::StatusOr<v1::CreateSilenceResponse> Create(
      const v1::CreateSilenceRequest& request,
      const std::vector<std::string>& kinds, absl::Time now);
  absl::StatusOr<v1::ListSilencesResponse> List(
      const v1::ListSilencesRequest& request, absl::Time now) const;
  absl::StatusOr<v1::ExpireSilenceResponse> Expire(
      const v1::ExpireSilenceRequest& request, absl::Time now);

  // The ids of the active silences that an incident meets, if it is open. It
  // must not be abridged.
  std::vector<std::string> Covering(const v1::Incident& incident,
                                    absl::Time now) const;
  // Sets silenced_by to those.
  void Mark(v1::Incident& incident, absl::Time now) const;

  // Drops those that ended long ago.
  absl::Status Maintain(absl::Time now);

 private:
  struct Entry;

  // These need mutex_.
  absl::Status Save(const v1::Silence& silence);
  absl::Status MakeRoom(absl::Time now);
  absl::Status DropEndedBy(absl::Time time);

  Database& database_;
  const IncidentLog& incidents_;
  mutable std::mutex mutex_;
  std::map<std::string, std::unique_ptr<Entry>> entries_;
};

}  // namespace rdmascope

#endif  // RDMASCOPE_AGGREGATOR_ALERTS_SILENCES_H_
