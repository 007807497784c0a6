#include "aggregator/export/remote/sender.h"

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "aggregator/export/wire/write_request.h"
#include "common/status_macros.h"
#include "common/text.h"

namespace rdmascope {
namespace {

// Newer receivers refuse samples from 10 minutes ahead.
constexpr absl::Duration kMaxLead = absl::Minutes(5);
constexpr size_t kMaxQuotedBytes = 200;
constexpr int kTooLarge = 413;
constexpr int kTooMany = 429;

}  // namespace

Sender::Answer Sender::Send(const RemoteTarget& target, const std::string& body,
                            const std::function<bool()>& cancelled) {
  HttpRequest request{target.url.whole, target.credentials, target.headers,
                      body, target.timeout};
  for (const absl::string_view header : kRemoteWriteHeaders) {
    request.headers.emplace_back(header);
  }
  if (!client_) client_.emplace();
  const absl::StatusOr<HttpReply> reply = client_->Post(request, cancelled);
  // Any other error came before the request went out.
  Answer answer{Outcome::Of(reply), reply.ok()
                                        ? reply->code >= 500
                                        : absl::IsUnknown(reply.status())};
  if (!reply.ok()) return answer;
  last_contact_ = {std::chrono::steady_clock::now(), reply->date};
  answer.retry_after = reply->retry_after;
  if (answer.outcome.result == Outcome::kAccepted) return answer;
  answer.shut_out = answer.outcome.result != Outcome::kRefused &&
                    reply->code / 100 == 4 && reply->code != kTooMany;
  const absl::string_view words = absl::StripAsciiWhitespace(reply->body);
  absl::StrAppend(
      &answer.outcome.error, words.empty() ? "" : ": ",
      CleanName(words.substr(0, kMaxQuotedBytes)),
      reply->code == kTooLarge ? "; lower samples_per_request" : "");
  return answer;
}

absl::Status Sender::Probe(const RemoteTarget& target,
                           const std::function<bool()>& cancelled) {
  const Outcome outcome =
      Send(target, WriteRequestBuilder().Finish(), cancelled).outcome;
  // A receiver is free to refuse an empty request.
  if (outcome.result == Outcome::kAccepted ||
      outcome.result == Outcome::kRefused) {
    return absl::OkStatus();
  }
  last_contact_.reset();
  return absl::UnavailableError(outcome.error);
}

absl::Status Sender::CheckClock(const RemoteTarget& target, absl::Time time,
                                const std::function<bool()>& cancelled) {
  if (!last_contact_) RETURN_IF_ERROR(Probe(target, cancelled));
  const Contact contact = last_contact_.value_or(Contact());
  if (!contact.date) return absl::OkStatus();
  const absl::Duration since =
      absl::FromChrono(std::chrono::steady_clock::now() - contact.when);
  if (time - (*contact.date + since) <= kMaxLead) return absl::OkStatus();
  last_contact_.reset();
  return absl::FailedPreconditionError(
      absl::StrCat("nothing is sent while this machine's clock is over ",
                   absl::FormatDuration(kMaxLead), " ahead of the receiver's"));
}

}  // namespace rdmascope
