#include "aggregator/http/routes.h"

#include <memory>
#include <utility>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "aggregator/http/browser_checks.h"
#include "aggregator/http/json.h"
#include "aggregator/server/fleet_api.h"
#include "aggregator/web/files.h"
#include "common/metrics/exposition.h"
#include "common/status_macros.h"
#include "common/text.h"

namespace rdmascope {
namespace {

using google::protobuf::Message;
using google::protobuf::MethodDescriptor;

constexpr char kIndexPath[] = "/api/v1";

absl::Status Public(const Call& /*call*/) { return absl::OkStatus(); }

absl::Status ReadRequest(const ClientRequest& http, Message& request) {
  // To ignore either would answer another question than the one asked.
  const bool post = http.method == "POST";
  if (!http.body.empty() && !post) {
    return absl::InvalidArgumentError("a GET takes no body; use POST");
  }
  if (!http.query.empty() && post) {
    return absl::InvalidArgumentError(
        "a POST takes no query string; put it all in the body");
  }
  return post ? ParseJsonBody(http.body, request)
              : ParseQueryString(http.query, request);
}

absl::Status ServeRpc(const FleetApi& api, const MethodDescriptor& method,
                      Exchange& exchange) {
  const std::unique_ptr<Message> request = NewMessage(*method.input_type());
  RETURN_IF_ERROR(ReadRequest(exchange.request(), *request));
  if (method.server_streaming()) {
    absl::Status written;
    const absl::Status status =
        api.Stream(exchange.call(), *request, [&](const Message& response) {
          const absl::StatusOr<std::string> json = ToJson(response);
          written = json.status();
          return json.ok() && exchange.WriteLine(*json);
        });
    return written.ok() ? status : written;
  }
  const std::unique_ptr<Message> response = NewMessage(*method.output_type());
  RETURN_IF_ERROR(api.Answer(exchange.call(), *request, *response));
  ASSIGN_OR_RETURN(const std::string json, ToJson(*response));
  exchange.Reply(kJsonType, json + "\n");
  return absl::OkStatus();
}

void AddRpcs(const FleetApi& api, std::vector<HttpRoute>& routes) {
  for (int i = 0; i < FleetApi::Service().method_count(); ++i) {
    const MethodDescriptor* method = FleetApi::Service().method(i);
    HttpRoute route{"POST", absl::StrCat(kIndexPath, "/", method->name()),
                    [method](const Call& call) {
                      return Authorise(call, *method).status();
                    },
                    [&api, method](Exchange& exchange) {
                      return ServeRpc(api, *method, exchange);
                    }};
    routes.push_back(route);
    route.method = "GET";
    if (!HasSideEffects(*method)) routes.push_back(route);
  }
}

absl::Status ServeJson(const std::string& json, Exchange& exchange) {
  exchange.Reply(kJsonType, json + "\n");
  return absl::OkStatus();
}

absl::Status ServeReadiness(const std::function<bool()>& storing,
                            Exchange& exchange) {
  if (storing()) return ServeJson(R"({"status":"ready"})", exchange);
  return absl::UnavailableError(
      "new batches are not being stored; GetStatus says why");
}

// Its files are public, and it asks for all data through the RPCs' routes.
void AddDashboard(std::vector<HttpRoute>& routes) {
  for (const WebFile& file : WebFiles()) {
    routes.push_back(
        {"GET", std::string(file.path), Public, [file](Exchange& exchange) {
           exchange.AddHeader("Content-Security-Policy", kWebPolicy);
           exchange.Reply(file.content_type, file.bytes);
           return absl::OkStatus();
         }});
  }
}

// A scraper that gives up gets nothing, not even the aggregator's health.
absl::Duration PatienceOf(const ClientRequest& request) {
  constexpr double kUsualSeconds = 10;
  double seconds = 0;
  const bool told =
      absl::SimpleAtod(request.Header("x-prometheus-scrape-timeout-seconds"),
                       &seconds) &&
      seconds > 0;
  return absl::Seconds(told ? seconds : kUsualSeconds) * 0.75;
}

absl::Status ServeMetrics(const FleetApi& api, Exchange& exchange) {
  ASSIGN_OR_RETURN(const std::string text,
                   api.Scrape(exchange.call(), PatienceOf(exchange.request())));
  exchange.Reply(kExpositionType, text);
  return absl::OkStatus();
}

// It lists the others, so it comes after them.
void AddIndex(std::vector<HttpRoute>& routes) {
  routes.push_back({"GET", kIndexPath, Public});
  const std::string list =
      absl::StrJoin(routes, ",", [](std::string* out, const HttpRoute& route) {
        absl::StrAppend(out, "\"", route.method, " ", route.path, "\"");
      });
  routes.back().serve =
      std::bind_front(ServeJson, absl::StrCat(R"({"routes":[)", list, "]}"));
}

// A HEAD is a GET whose body the exchange leaves out. A stream has no length to
// give, and would never end.
void AddHeads(std::vector<HttpRoute>& routes) {
  for (HttpRoute route : std::vector(routes)) {
    const MethodDescriptor* method = FleetApi::Service().FindMethodByName(
        route.path.substr(route.path.rfind('/') + 1));
    if (route.method != "GET" ||
        (method != nullptr && method->server_streaming())) {
      continue;
    }
    route.method = "HEAD";
    routes.push_back(std::move(route));
  }
}

}  // namespace

std::vector<HttpRoute> AggregatorRoutes(const FleetApi& api,
                                        std::function<bool()> storing) {
  std::vector<HttpRoute> routes = {
      {"GET", "/healthz", Public,
       std::bind_front(ServeJson, R"({"status":"ok"})")},
      {"GET", "/readyz", Public,
       std::bind_front(ServeReadiness, std::move(storing))},
      {"GET", "/metrics",
       [](const Call& call) {
         return Authorise(call,
                          *FleetApi::Service().FindMethodByName("GetStatus"))
             .status();
       },
       std::bind_front(ServeMetrics, std::cref(api))},
  };
  AddRpcs(api, routes);
  AddDashboard(routes);
  AddIndex(routes);
  AddHeads(routes);
  return routes;
}

void Dispatch(const std::vector<HttpRoute>& routes, Exchange& exchange) {
  const ClientRequest& request = exchange.request();
  std::vector<absl::string_view> allowed;
  for (const HttpRoute& route : routes) {
    if (route.path != request.path) continue;
    allowed.emplace_back(route.method);
    if (route.method != request.method) continue;
    absl::Status status =
        route.guard ? route.guard(exchange.call())
                    : absl::PermissionDeniedError("this route is closed");
    if (status.ok() && request.method == "POST" && !HasJsonType(request)) {
      return exchange.Fail(
          absl::InvalidArgumentError("Content-Type: must be application/json"),
          415);
    }
    if (status.ok()) status = route.serve(exchange);
    if (!status.ok()) exchange.Fail(status);
    return;
  }
  if (allowed.empty()) {
    return exchange.Fail(absl::NotFoundError(
        absl::StrCat("there is no ", Quoted(request.path), "; ", kIndexPath,
                     " lists the routes")));
  }
  const std::string methods = absl::StrJoin(allowed, ", ");
  exchange.AddHeader("Allow", methods);
  exchange.Fail(
      absl::InvalidArgumentError(absl::StrCat(
          request.path, " takes ", methods, ", not ", Quoted(request.method))),
      405);
}

}  // namespace rdmascope
