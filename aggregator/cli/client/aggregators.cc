#include "aggregator/cli/client/aggregators.h"

#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "google/protobuf/message.h"

namespace rdmascope::cli {
namespace {

// The most that an aggregator gives.
constexpr int kPageSize = 1000;
// How long an answer waits for news of an aggregator that it did not need.
constexpr absl::Duration kGlance = absl::Milliseconds(200);

}  // namespace

absl::Status CallForAllPages(Connection& connection, const Message& request,
                             Message& response) {
  const auto* token = request.GetDescriptor()->FindFieldByName("page_token");
  if (token == nullptr) return connection.Call(request, response);
  const auto* size = request.GetDescriptor()->FindFieldByName("page_size");
  const auto* next =
      response.GetDescriptor()->FindFieldByName("next_page_token");
  // The other fields are the same on every page.
  const auto* items = response.GetDescriptor()->FindFieldByNumber(1);
  const auto& fields = *response.GetReflection();

  const std::unique_ptr<Message> ask(request.New());
  ask->CopyFrom(request);
  ask->GetReflection()->SetInt32(ask.get(), size, kPageSize);
  RETURN_IF_ERROR(connection.Call(*ask, response));
  const std::unique_ptr<Message> page(response.New());
  for (std::string more = fields.GetString(response, next); !more.empty();
       more = fields.GetString(*page, next)) {
    ask->GetReflection()->SetString(ask.get(), token, more);
    RETURN_IF_ERROR(connection.Call(*ask, *page));
    for (int i = 0; i < fields.FieldSize(*page, items); ++i) {
      fields.AddMessage(&response, items)
          ->CopyFrom(fields.GetRepeatedMessage(*page, items, i));
    }
  }
  fields.ClearField(&response, next);
  return absl::OkStatus();
}

absl::Status From(const Connection& connection, const absl::Status& error) {
  return {error.code(),
          absl::StrCat(connection.address(), ": ", error.message())};
}

Aggregators::Aggregators(std::vector<std::string> addresses,
                         ConnectionOptions options, Note note)
    : addresses_(std::move(addresses)),
      options_(std::move(options)),
      note_(std::move(note)) {}

absl::Status Aggregators::Connect() {
  all_.clear();
  down_.assign(addresses_.size(), absl::OkStatus());
  answered_.reset();
  looked_at_spares_ = false;
  for (const std::string& address : addresses_) {
    ASSIGN_OR_RETURN(all_.emplace_back(), Connection::Open(address, options_));
  }
  return absl::OkStatus();
}

absl::Status Aggregators::Ask(const Message& request, Message& response) {
  if (answered_) {
    Connection& connection = *all_[*answered_];
    absl::Status status = CallForAllPages(connection, request, response);
    if (absl::IsUnavailable(status)) {
      return absl::UnavailableError(
          absl::StrCat("cannot reach ", From(connection, status).message()));
    }
    return absl::IsUnauthenticated(status) ? From(connection, status) : status;
  }
  std::vector<std::string> news;
  absl::Status status = absl::UnavailableError("");
  size_t asked = 0;
  while (asked < all_.size() &&
         (absl::IsUnavailable(status) || absl::IsNotFound(status))) {
    const size_t i = asked++;
    if (!down_[i].ok()) continue;
    const absl::Status result = CallForAllPages(*all_[i], request, response);
    if (result.ok()) answered_ = i;
    if (absl::IsUnavailable(result)) {
      down_[i] = From(*all_[i], result);
      news.emplace_back(down_[i].message());
    } else {
      status =
          absl::IsUnauthenticated(result) ? From(*all_[i], result) : result;
    }
  }
  if (absl::IsUnavailable(status)) {
    return absl::UnavailableError(
        absl::StrJoin(down_, "; ", [](std::string* text, const auto& error) {
          absl::StrAppend(text, "cannot reach ", error.message());
        }));
  }
  for (const std::string& error : news) {
    note_("asked another aggregator, as one is down: " + error);
  }
  if (!std::exchange(looked_at_spares_, true)) {
    for (size_t i = asked; i < all_.size(); ++i) {
      if (all_[i]->IsDown(kGlance)) {
        note_(absl::StrCat("the other aggregator, ", addresses_[i],
                           ", is down: see rdmascope status"));
      }
    }
  }
  return status;
}

}  // namespace rdmascope::cli
