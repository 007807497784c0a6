#ifndef RDMASCOPE_AGGREGATOR_CLI_CLIENT_AGGREGATORS_H_
#define RDMASCOPE_AGGREGATOR_CLI_CLIENT_AGGREGATORS_H_

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "aggregator/cli/client/connection.h"
#include "common/status_macros.h"

namespace rdmascope::cli {

// Calls `connection`. If the answer is a list, `response` gets all its pages.
absl::Status CallForAllPages(Connection& connection, const Message& request,
                             Message& response);

// `error`, with the address before its message.
absl::Status From(const Connection& connection, const absl::Status& error);

// The aggregators of one cell, any of which can answer a question.
class Aggregators {
 public:
  using Note = std::function<void(absl::string_view)>;

  // `note` is told once of each that is down, while another answers.
  Aggregators(std::vector<std::string> addresses, ConnectionOptions options,
              Note note);

  // Call it first, and again to start afresh, with the files as they now are.
  absl::Status Connect();

  const std::vector<std::unique_ptr<Connection>>& all() const { return all_; }

  // Asks the first that answers, with CallForAllPages(). What one does not
  // find, such as an incident, the next is asked for. Until Connect(), only the
  // one that answered is asked again, so that no answer mixes two histories.
  absl::Status Ask(const Message& request, Message& response);

  template <typename Response>
  absl::StatusOr<Response> Ask(const Message& request) {
    Response response;
    RETURN_IF_ERROR(Ask(request, response));
    return response;
  }

 private:
  const std::vector<std::string> addresses_;
  const ConnectionOptions options_;
  const Note note_;
  std::vector<std::unique_ptr<Connection>> all_;
  // For each, why it is not asked again.
  std::vector<absl::Status> down_;
  std::optional<size_t> answered_;
  bool looked_at_spares_ = false;
};

}  // namespace rdmascope::cli

#endif  // RDMASCOPE_AGGREGATOR_CLI_CLIENT_AGGREGATORS_H_
