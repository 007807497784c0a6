#include "agent/check/aggregators.h"

#include <sys/stat.h>
#include <unistd.h>

#include <optional>
#include <utility>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "agent/check/remedies.h"
#include "agent/enrolment/enroller.h"
#include "agent/enrolment/flags.h"
#include "agent/enrolment/host_key.h"
#include "agent/sources/os/files.h"
#include "agent/uplink/batcher.h"
#include "agent/uplink/report_stream.h"
#include "common/status_macros.h"
#include "common/text.h"
#include "common/tls/tls_flags.h"

namespace rdmascope {
namespace {

constexpr absl::Duration kTimeout = absl::Seconds(10);

absl::StatusOr<v1::ReportResponse> Greet(const std::string& address,
                                         const Dialer& dialer,
                                         const v1::Host& host) {
  const absl::Time deadline = absl::Now() + kTimeout;
  auto stream = ReportStream::Open(dialer, address);
  while (absl::StrContains(stream.status().message(), kNoAnswerYet)) {
    if (absl::Now() > deadline) {
      return absl::DeadlineExceededError("no answer to its enrolment");
    }
    stream = ReportStream::Open(dialer, address);
  }
  RETURN_IF_ERROR(stream.status());
  v1::ReportRequest request;
  *request.mutable_schema()->mutable_host() = host;
  request.mutable_schema()->set_run_id(NewRunId());
  RETURN_IF_ERROR((*stream)->Write(request, kTimeout));
  ASSIGN_OR_RETURN(std::optional<v1::ReportResponse> greeting,
                   (*stream)->Read(kTimeout));
  if (greeting) return *std::move(greeting);
  return absl::DeadlineExceededError("no response in " +
                                     absl::FormatDuration(kTimeout));
}

CheckItem CheckAggregator(const std::string& address, const Dialer& dialer,
                          const v1::Host& host) {
  const auto greeting = Greet(address, dialer, host);
  if (!greeting.ok()) {
    const absl::Status failure = dialer.Explain(address, greeting.status());
    return {"aggregator",
            CheckItem::kFailure,
            {absl::StrCat(address, ": ", failure.message())},
            {AggregatorRemedy(failure)}};
  }
  CheckItem item{"aggregator",
                 CheckItem::kOk,
                 {address + (TlsOptionsFromFlags().enabled()
                                 ? " accepts this host's certificate"
                                 : " accepts this host, in the clear")}};
  for (const std::string& warning : greeting->warnings()) {
    item.result = CheckItem::kWarning;
    item.findings.push_back("it warns: " + CleanName(warning));
  }
  return item;
}

// Root would leave a key there that the agent's own user cannot use.
bool WouldMakeAnothersKey(const v1::Host& host, const std::string& state_dir) {
  struct stat folder = {};
  return EnrolsByFlags() && !Exists(HostKeyPath(state_dir, host.id())) &&
         stat(state_dir.c_str(), &folder) == 0 && folder.st_uid != geteuid();
}

}  // namespace

Checklist CheckAggregators(const std::vector<std::string>& addresses,
                           const Dialer& dialer, const v1::Host& host,
                           const std::string& state_dir) {
  // An agent makes its key just after it says that it is ready.
  for (int tries = 0;
       !addresses.empty() && WouldMakeAnothersKey(host, state_dir);
       absl::SleepFor(absl::Milliseconds(100))) {
    if (++tries < 30) continue;
    return {{"aggregator",
             CheckItem::kFailure,
             {"this host has no key to enrol with, and --state_dir is another "
              "user's"},
             {"start the agent once, or run this check as that user"}}};
  }
  Checklist items;
  for (const std::string& address : addresses) {
    items.push_back(CheckAggregator(address, dialer, host));
  }
  return items;
}

}  // namespace rdmascope
