#include "aggregator/query/history_scan.h"

#include <algorithm>
#include <optional>

#include "aggregator/query/tenant_history.h"
#include "aggregator/query/tenure.h"
#include "aggregator/store/history_reader.h"
#include "aggregator/store/store.h"
#include "common/text.h"

namespace rdmascope {
namespace {

// A host that has been silent for longer is retired.
constexpr int64_t kLastWordWithinMs = 24 * 3'600'000;

bool SilentAtStart(const HostHistory& host, TimeRange range) {
  const Presence& whole = host.life.whole;
  const UnixMs due = range.first + whole.inventory->max_gap_ms();
  return whole.time.first < range.first &&
         std::ranges::none_of(
             host.presence,
             [&](const Presence& stretch) {
               return stretch.time.first <= due;
             });
}

// Adds who was on a host when it fell silent, as they are taken to have stayed.
absl::Status AddLastWord(const Store& store, TimeRange range,
                         HostHistory& host) {
  const UnixMs last = host.life.whole.time.last;
  const Selection selection{
      .time = last < range.first
                  ? TimeRange{last - kLookbackMs, last}
                  : TimeRange{range.first - kLastWordWithinMs, range.first - 1},
      .wants_counter = [](auto, auto scope, auto) {
        return Tenure::Reads(scope);
      }};
  const auto append = [](auto& to, const auto& more) {
    to.insert(to.end(), more.begin(), more.end());
  };
  HostHistory before{host.life};
  RETURN_IF_ERROR(HistoryReader(store, selection).Complete(before));
  append(host.presence, before.presence);
  append(host.chunks, before.chunks);
  append(host.buffers, before.buffers);
  return absl::OkStatus();
}

absl::StatusOr<std::optional<HostHistory>> Narrowed(const QueryContext& context,
                                                    const Selection& selection,
                                                    const HostHistory& host) {
  if (!SilentAtStart(host, selection.time)) {
    return TenantHistory(host, *context.tenant, selection);
  }
  HostHistory longer = host;
  RETURN_IF_ERROR(AddLastWord(context.store, selection.time, longer));
  return TenantHistory(longer, *context.tenant, selection);
}

// What the store must read for `selection`, which must outlive the result.
Selection ToRead(const QueryContext& context, const Selection& selection) {
  Selection read = selection;
  if (context.tenant) {
    read.unless_calm = nullptr;
    read.wants_counter = [&](auto driver, auto scope, auto name) {
      return Tenure::Reads(scope) ||
             (selection.wants_counter &&
              selection.wants_counter(driver, scope, name));
    };
  }
  return read;
}

absl::Status Show(
    const QueryContext& context, const Selection& selection,
    const HostHistory& host,
    const std::function<absl::Status(const HostHistory&)>& visit) {
  if (context.cancelled && context.cancelled()) {
    return absl::CancelledError("the caller has gone");
  }
  if (!context.tenant) return visit(host);
  ASSIGN_OR_RETURN(const auto own, Narrowed(context, selection, host));
  // Asked again, or a name that the host had under others would find it.
  const bool wanted =
      own && (!selection.wants_host || selection.wants_host(own->life));
  return wanted ? visit(*own) : absl::OkStatus();
}

}  // namespace

absl::Status ScanHistory(
    const QueryContext& context, const Selection& selection,
    const std::function<absl::Status(const HostHistory&)>& visit) {
  return context.store.Scan(ToRead(context, selection),
                            [&](const HostHistory& host) {
                              return Show(context, selection, host, visit);
                            });
}

HostLookup::HostLookup(const QueryContext& context, Selection selection)
    : context_(context),
      selection_(std::move(selection)),
      read_(ToRead(context, selection_)) {}

HostLookup::~HostLookup() = default;

absl::Status HostLookup::Visit(
    const std::string& host_id,
    const std::function<absl::Status(const HostHistory&)>& visit) {
  if (reader_ == nullptr) {
    reader_ = std::make_unique<HistoryReader>(context_.store, read_);
  }
  HostHistory host;
  ASSIGN_OR_RETURN(const bool found, reader_->Read(host_id, host));
  return found ? Show(context_, selection_, host, visit) : absl::OkStatus();
}

StoreStatus StatusOf(const QueryContext& context) {
  StoreStatus whole = context.store.Status(context.now);
  if (!context.tenant) return whole;
  StoreStatus told;
  told.oldest = whole.oldest;
  told.horizon = whole.horizon;
  told.horizon_reason = whole.horizon_reason;
  if (!whole.failure.ok()) {
    told.failure = absl::UnavailableError(
        "new readings are not being stored; the operator can see why");
    told.warnings.emplace_back(told.failure.message());
  }
  // Whose they were is not known, so they may have been the tenant's.
  for (const RefusedHost& host : whole.refused) {
    if (told.refused.empty()) {
      told.refused.push_back({.name = "(withheld)",
                              .reason = "the operator can see why",
                              .time = host.time});
    }
    RefusedHost& any = told.refused.front();
    any.time = {std::min(any.time.first, host.time.first),
                std::max(any.time.last, host.time.last)};
    any.max_gap_ms = std::max(any.max_gap_ms, host.max_gap_ms);
  }
  return told;
}

CoverageBuilder CoverageOf(const QueryContext& context, Window window,
                           const v1::Filter& filter) {
  CoverageBuilder coverage(window, filter, StatusOf(context));
  if (context.tenant) {
    coverage.Remark(absl::StrCat(
        "only where and while ", Quoted(*context.tenant),
        " was seen; a port's counters include any others on it; their objects "
        "and the totals of devices and hosts are withheld"));
  }
  return coverage;
}

}  // namespace rdmascope
