#ifndef RDMASCOPE_AGGREGATOR_SERVER_FLEET_API_H_
#define RDMASCOPE_AGGREGATOR_SERVER_FLEET_API_H_

#include <functional>
#include <map>
#include <optional>
#include <string>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "aggregator/export/scrape/query_meters.h"
#include "aggregator/server/call.h"
#include "aggregator/server/query_limits.h"
#include "google/protobuf/message.h"

namespace rdmascope {

class Access;
class Monitor;
class Store;
struct CallContext;

// FleetService, apart from any transport, with its roles and limits. A method
// goes by the type of its request. Thread-safe.
class FleetApi {
 public:
  using Message = google::protobuf::Message;
  // Returns whether the caller is still there.
  using Write = std::function<bool(const Message&)>;

  static const google::protobuf::ServiceDescriptor& Service();

  // `store` and `monitor` must outlive this.
  FleetApi(const Store& store, Monitor& monitor,
           std::function<absl::Time()> clock, const QueryLimits& limits = {});

  // Adds the methods on enrolments, and `access`'s warnings to GetStatus. Call
  // it before any call comes. `access` must outlive this.
  void Include(const Access& access);

  // For a unary method. `response` must be the generated message that it
  // returns.
  absl::Status Answer(const Call& call, const Message& request,
                      Message& response) const;

  // For a method that streams. Takes the calling thread until the caller has
  // gone, or its proof has run out or been withdrawn.
  absl::Status Stream(const Call& call, const Message& request,
                      const Write& write) const;

  // /metrics, for whoever may call GetStatus. Its roll-ups are one more query,
  // and those that are not ready within `patience` are left out.
  absl::StatusOr<std::string> Scrape(const Call& call,
                                     absl::Duration patience) const;

 private:
  struct Method {
    std::function<absl::Status(const CallContext&, const Message&, Message&)>
        answer;
    absl::Duration deadline;
  };

  // `answer` takes a context and a Request, and returns a StatusOr. Who may
  // call it is in fleet.proto.
  template <typename Request, typename Handler>
  void Add(Handler answer, std::optional<absl::Duration> deadline = {});
  template <typename Context, typename Request, typename Result>
  void Add(Result (*answer)(const Context&, const Request&)) {
    Add<Request, decltype(answer)>(answer);
  }

  absl::StatusOr<Caller> Admit(const Call& call, const Message& request) const;
  CallContext ContextOf(const Caller& caller,
                        const std::function<bool()>& cancelled) const;

  // In one of the queries' seats, and within the limits.
  absl::Status Run(
      const Call& call, const Caller& caller, const std::string& name,
      absl::Duration deadline,
      const std::function<absl::Status(const CallContext&)>& work) const;

  const Store& store_;
  Monitor& monitor_;
  const Access* access_ = nullptr;
  const std::function<absl::Time()> clock_;
  const QueryLimits limits_;
  std::map<const google::protobuf::Descriptor*, Method> methods_;
  mutable Admission queries_{limits_.queries, "queries"};
  mutable Admission watchers_{limits_.watchers, "watchers"};
  mutable QueryMeters meters_;
};

}  // namespace rdmascope

#endif  // RDMASCOPE_AGGREGATOR_SERVER_FLEET_API_H_
