#include "agent/uplink/uplink.h"

#include <algorithm>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "agent/uplink/link.h"
#include "common/text.h"

namespace rdmascope {
namespace {

bool IsHostAndPort(absl::string_view address) {
  const size_t colon = address.rfind(':');
  if (colon == absl::string_view::npos) return false;
  const absl::string_view host = address.substr(0, colon);
  const bool bracketed =
      absl::StartsWith(host, "[") && absl::EndsWith(host, "]");
  int port = 0;
  return !host.empty() &&
         host.find_first_of(bracketed ? "/ " : "/ :") ==
             absl::string_view::npos &&
         absl::SimpleAtoi(address.substr(colon + 1), &port) && port > 0 &&
         port <= 65535;
}

}  // namespace

absl::StatusOr<std::unique_ptr<Uplink>> Uplink::Create(const Options& options) {
  std::vector<std::string> addresses;
  for (absl::string_view address : absl::StrSplit(options.aggregators, ',')) {
    address = absl::StripAsciiWhitespace(address);
    if (!IsHostAndPort(address)) {
      return absl::InvalidArgumentError(absl::StrCat(
          "--aggregator: ", Quoted(address),
          " is not host:port, such as 127.0.0.1:7410 or [::1]:7410"));
    }
    if (std::ranges::count(addresses, address) > 0) {
      return absl::InvalidArgumentError(
          absl::StrCat("--aggregator: ", Quoted(address), " is given twice"));
    }
    addresses.emplace_back(address);
  }
  std::unique_ptr<Uplink> uplink(new Uplink(options.max_queued_bytes));
  for (std::string& address : addresses) {
    uplink->links_.push_back(
        std::make_unique<Link>(std::move(address), options));
  }
  return uplink;
}

Uplink::Uplink(size_t max_queued_bytes) : max_queued_bytes_(max_queued_bytes) {}

Uplink::~Uplink() = default;

void Uplink::Send(Parcel parcel) {
  const auto shared = std::make_shared<const Parcel>(std::move(parcel));
  for (const auto& link : links_) link->Send(shared);
}

absl::Status Uplink::Flush(absl::Duration timeout) {
  for (const auto& link : links_) link->RetryNow();
  return WaitUntilQueued(0, timeout);
}

absl::Status Uplink::WaitForRoom(absl::Duration timeout) {
  return WaitUntilQueued(max_queued_bytes_ / 2, timeout);
}

uint64_t Uplink::lost_batches() const {
  uint64_t lost = 0;
  for (const auto& link : links_) lost += link->lost_batches();
  return lost;
}

absl::Status Uplink::WaitUntilQueued(size_t bytes, absl::Duration timeout) {
  // An infinite timeout would overflow the clock.
  const auto deadline =
      Link::Clock::now() +
      absl::ToChronoNanoseconds(std::min(timeout, absl::Hours(24 * 365)));
  absl::Status all;
  for (const auto& link : links_) {
    const absl::Status one = link->WaitUntilQueued(bytes, deadline);
    if (one.ok()) continue;
    all = all.ok() ? one
                   : absl::Status(all.code(), absl::StrCat(all.message(), "; ",
                                                           one.message()));
  }
  return all;
}

}  // namespace rdmascope
