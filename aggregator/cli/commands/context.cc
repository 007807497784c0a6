#include "aggregator/cli/commands/context.h"

#include "absl/strings/numbers.h"
#include "common/text.h"

namespace rdmascope::cli {
namespace {

absl::StatusOr<v1::Filter> ParseFilter(const Arguments& arguments) {
  v1::Filter filter;
  for (const auto& [flag, field] :
       {std::pair("host", filter.mutable_hosts()),
        std::pair("device", filter.mutable_devices()),
        std::pair("driver", filter.mutable_drivers()),
        std::pair("tenant", filter.mutable_tenants()),
        std::pair("job", filter.mutable_jobs()),
        std::pair("instance", filter.mutable_instances())}) {
    for (std::string& name : arguments.List(flag)) field->Add(std::move(name));
  }
  for (const std::string& text : arguments.List("port")) {
    uint32_t port = 0;
    if (!absl::SimpleAtoi(text, &port) || port == 0) {
      return BadFlag("port", Quoted(text) + " is not a port's number, from 1");
    }
    filter.add_ports(port);
  }
  for (const std::string& text : arguments.List("label")) {
    const size_t equals = text.find('=');
    if (equals == std::string::npos || equals == 0 ||
        equals + 1 == text.size()) {
      return BadFlag("label",
                     Quoted(text) + " is not KEY=VALUE, as rack=r1 is");
    }
    const std::string key = text.substr(0, equals);
    if (!filter.mutable_labels()
             ->insert({key, text.substr(equals + 1)})
             .second) {
      return BadFlag("label", Quoted(key) + " can have only one value");
    }
  }
  return filter;
}

}  // namespace

absl::StatusOr<Scope> Scope::Parse(const Arguments& arguments, absl::Time now) {
  Scope scope;
  ASSIGN_OR_RETURN(scope.filter, ParseFilter(arguments));
  ASSIGN_OR_RETURN(scope.start, arguments.Time("since", now, -1));
  ASSIGN_OR_RETURN(scope.end, arguments.Time("until", now, -1));
  if (scope.start && *scope.start >= scope.end.value_or(now)) {
    return BadFlag("since", absl::StrCat(FormatUtc(*scope.start),
                                         " is not before the end, ",
                                         FormatUtc(scope.end.value_or(now))));
  }
  const auto length = arguments.Length("since", {});
  if (scope.start && !scope.end && length.ok()) {
    scope.length = *length;
    scope.start.reset();
  }
  return scope;
}

Scope Scope::Of(const v1::Coverage& coverage) {
  return {.start = FromProto(coverage.start_time()),
          .end = FromProto(coverage.end_time())};
}

Flags operator+(Flags a, const Flags& b) {
  a.insert(a.end(), b.begin(), b.end());
  return a;
}

Flags WindowFlags(const std::string& usual) {
  return {{"since", "WHEN",
           "From this long ago (90m, 2h, 7d) or this time (2026-03-01T12:00Z). "
           "Default: the last " +
               usual},
          {"until", "WHEN", "Up to this long ago, or this time. Default: now"}};
}

Flags FilterFlags() {
  return {
      {"host", "NAMES", "Only these hosts, by name or id, with commas"},
      {"label", "KEY=VALUE", "Only hosts with this label"},
      {"tenant", "NAMES", "Only these tenants, or the ports that they used"},
      {"job", "NAMES", "Only these jobs, or the ports that they used"},
      {"driver", "NAMES", "Only these drivers, such as efa or mlx5"},
      {"device", "NAMES", "Only these devices, such as mlx5_0"},
      {"port", "NUMBERS", "Only these ports"}};
}

Flags RepeatFlags(const std::string& found) {
  return {{"watch", "[=5s]", "Ask again this often, until Ctrl-C", 'w'},
          {"exit_code", "",
           absl::StrCat("Exit with ",
                        found.empty() ? "" : "3 if " + found + ", else with ",
                        "4 if the coverage is incomplete")}};
}

}  // namespace rdmascope::cli
