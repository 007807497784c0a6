// What the HTTP server serves. docs/api.md lists it.

#ifndef RDMASCOPE_AGGREGATOR_HTTP_ROUTES_H_
#define RDMASCOPE_AGGREGATOR_HTTP_ROUTES_H_

#include <functional>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "aggregator/http/exchange.h"

namespace rdmascope {

class FleetApi;

struct HttpRoute {
  std::string method;
  std::string path;
  // Who may use it. Without this, nobody may.
  std::function<absl::Status(const Call&)> guard;
  // Replies, or gives the error to send.
  std::function<absl::Status(Exchange&)> serve;
};

// `api` must outlive them. `storing` is whether new batches are being stored.
std::vector<HttpRoute> AggregatorRoutes(const FleetApi& api,
                                        std::function<bool()> storing);

// Answers by the route that the request names, or else with an error.
void Dispatch(const std::vector<HttpRoute>& routes, Exchange& exchange);

}  // namespace rdmascope

#endif  // RDMASCOPE_AGGREGATOR_HTTP_ROUTES_H_
