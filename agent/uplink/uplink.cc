#include "agent/uplink/uplink.h"

#include <algorithm>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "agent/uplink/link.h"
#include "common/status_macros.h"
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

Link::Clock::time_point After(absl::Duration timeout) {
  // An infinite timeout would overflow the clock.
  return Link::Clock::now() +
         absl::ToChronoNanoseconds(std::min(timeout, absl::Hours(24 * 365)));
}

}  // namespace

absl::StatusOr<std::vector<std::string>> ParseAggregators(
    absl::string_view flag, const Dialer& dialer) {
  std::vector<std::string> addresses;
  for (absl::string_view address : absl::StrSplit(flag, ',')) {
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
    if (const absl::Status safe = dialer.Check(address); !safe.ok()) {
      return absl::InvalidArgumentError(
          absl::StrCat("--aggregator: ", safe.message()));
    }
    addresses.emplace_back(address);
  }
  return addresses;
}

absl::StatusOr<std::unique_ptr<Uplink>> Uplink::Create(const Options& options) {
  ASSIGN_OR_RETURN(const std::vector<std::string> addresses,
                   ParseAggregators(options.aggregators, options.dialer));
  const bool spooled = !options.spool.state_dir.empty();
  std::unique_ptr<Uplink> uplink(new Uplink(
      std::make_shared<Outbox>(addresses, options.max_queued_bytes, spooled)));
  if (spooled) {
    ASSIGN_OR_RETURN(uplink->spool_,
                     Spool::Open(options.spool, uplink->outbox_));
  }
  for (size_t i = 0; i < addresses.size(); ++i) {
    uplink->links_.push_back(
        std::make_unique<Link>(addresses[i], i, uplink->outbox_, options));
  }
  return uplink;
}

Uplink::Uplink(std::shared_ptr<Outbox> outbox) : outbox_(std::move(outbox)) {}

Uplink::~Uplink() = default;

void Uplink::Send(Parcel parcel) { outbox_->Add(std::move(parcel)); }

absl::Status Uplink::Flush(absl::Duration timeout) {
  for (const auto& link : links_) link->RetryNow();
  return outbox_->WaitUntilDelivered(After(timeout)) ? absl::OkStatus()
                                                     : Arrears();
}

absl::Status Uplink::WaitForRoom(absl::Duration timeout) {
  return outbox_->WaitForRoom(After(timeout)) ? absl::OkStatus() : Arrears();
}

uint64_t Uplink::lost_batches() const { return outbox_->lost_batches(); }

absl::Status Uplink::Arrears() const {
  absl::Status all;
  for (const auto& link : links_) {
    const absl::Status one = link->Arrears();
    if (one.ok()) continue;
    all = all.ok() ? one
                   : absl::Status(all.code(), absl::StrCat(all.message(), "; ",
                                                           one.message()));
  }
  return all;
}

}  // namespace rdmascope
