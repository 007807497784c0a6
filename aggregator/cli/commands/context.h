// What commands share.

#ifndef RDMASCOPE_AGGREGATOR_CLI_COMMANDS_CONTEXT_H_
#define RDMASCOPE_AGGREGATOR_CLI_COMMANDS_CONTEXT_H_

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "aggregator/cli/client/aggregators.h"
#include "aggregator/cli/output/answer.h"
#include "aggregator/cli/output/cells.h"
#include "aggregator/cli/output/printer.h"
#include "aggregator/cli/usage/arguments.h"
#include "common/proto_time.h"
#include "common/status_macros.h"
#include "rdmascope/v1/query.pb.h"

namespace rdmascope::cli {

// The hosts and the time that the flags ask about.
struct Scope {
  static absl::StatusOr<Scope> Parse(const Arguments& arguments,
                                     absl::Time now);

  // A request with this filter and window, where it takes them.
  template <typename Request>
  Request As() const {
    Request request;
    if constexpr (requires { request.filter(); }) {
      *request.mutable_filter() = filter;
    }
    if constexpr (requires { request.window(); }) {
      if (length) *request.mutable_window() = ToProto(*length);
      if (start) *request.mutable_start_time() = ToProto(*start);
      if (end) *request.mutable_end_time() = ToProto(*end);
    }
    return request;
  }

  // The same window as that of an answer.
  static Scope Of(const v1::Coverage& coverage);

  v1::Filter filter;
  // At most two are set. A length alone goes by the aggregator's clock.
  std::optional<absl::Duration> length;
  std::optional<absl::Time> start;
  std::optional<absl::Time> end;
};

struct Context {
  // Whether what only tables show is worth asking for.
  bool ForPeople() const { return printer.style().format == Format::kTable; }

  const Arguments& arguments;
  const Scope scope;
  const absl::Time now;
  Aggregators& aggregators;
  Printer& printer;
};

struct Command {
  Syntax syntax;
  absl::StatusOr<Answer> (*run)(Context& context);
  // Its answer's verdict is the exit code even without --exit_code.
  bool judges = false;
};

using Flags = std::vector<Flag>;
Flags operator+(Flags a, const Flags& b);

// `usual` is the command's default window, such as "15m".
Flags WindowFlags(const std::string& usual);
Flags FilterFlags();
// --watch, and --exit_code, for which 3 means `found`, if anything.
Flags RepeatFlags(const std::string& found = "");

template <typename Response>
Answer AnswerWith(const Response& json) {
  return {.json = std::make_shared<Response>(json)};
}

}  // namespace rdmascope::cli

#endif  // RDMASCOPE_AGGREGATOR_CLI_COMMANDS_CONTEXT_H_
