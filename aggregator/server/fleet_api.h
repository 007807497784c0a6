#ifndef RDMASCOPE_AGGREGATOR_SERVER_FLEET_API_H_
#define RDMASCOPE_AGGREGATOR_SERVER_FLEET_API_H_

#include <atomic>
#include <functional>
#include <map>
#include <string>

#include "absl/status/status.h"
#include "absl/time/time.h"
#include "rdmascope/v1/incident.pb.h"

namespace rdmascope {

class Monitor;
class Store;
struct IncidentContext;

// FleetService, apart from any transport. Thread-safe.
class FleetApi {
 public:
  using Message = google::protobuf::Message;
  // Whether the caller has gone. Several threads may ask.
  using Cancelled = std::function<bool()>;

  // `store` and `monitor` must outlive this.
  FleetApi(const Store& store, Monitor& monitor,
           std::function<absl::Time()> clock);

  // The unary method that takes a request of this type. `response` must be the
  // generated message that the method returns.
  absl::Status Call(const Message& request, Message& response,
                    const Cancelled& cancelled) const;

  // Takes the calling thread until it is cancelled or `write` returns false.
  absl::Status WatchIncidents(
      const v1::WatchIncidentsRequest& request, const Cancelled& cancelled,
      const std::function<bool(const v1::WatchIncidentsResponse&)>& write)
      const;

 private:
  using Method = std::function<absl::Status(const IncidentContext&,
                                            const Message&, Message&)>;

  // `answer` takes a context and a Request, and returns a StatusOr.
  template <typename Request, typename Answer>
  void Add(Answer answer);
  template <typename Context, typename Request, typename Result>
  void Add(Result (*answer)(const Context&, const Request&)) {
    Add<Request, decltype(answer)>(answer);
  }

  IncidentContext ContextOf(const Cancelled& cancelled) const;

  const Store& store_;
  Monitor& monitor_;
  const std::function<absl::Time()> clock_;
  std::map<const google::protobuf::Descriptor*, Method> methods_;
  mutable std::atomic<int> watchers_ = 0;
};

}  // namespace rdmascope

#endif  // RDMASCOPE_AGGREGATOR_SERVER_FLEET_API_H_
