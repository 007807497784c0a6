// Nldev's commands for counters: those behind `rdma statistic`.

#include <rdma/rdma_netlink.h>

#include <mutex>
#include <utility>

#include "absl/algorithm/container.h"
#include "absl/container/flat_hash_set.h"
#include "agent/sources/netlink/attributes.h"
#include "agent/sources/netlink/nldev.h"
#include "common/status_macros.h"

namespace rdmascope {
namespace {

static_assert(kByQpType == RDMA_COUNTER_MASK_QP_TYPE);
static_assert(kByThread == RDMA_COUNTER_MASK_PID);

constexpr std::pair<int, uint32_t> kOfQps = {RDMA_NLDEV_ATTR_STAT_RES,
                                             RDMA_NLDEV_ATTR_RES_QP};

void IgnoreReply(nlmsghdr& /*reply*/) {}

void ForEachCounter(
    const Attributes& holder,
    absl::FunctionRef<void(absl::string_view name, const Attributes&)> visit) {
  holder.ForEachEntry(
      RDMA_NLDEV_ATTR_STAT_HWCOUNTERS, RDMA_NLDEV_ATTR_STAT_HWCOUNTER_ENTRY,
      [&](const Attributes& entry) {
        const auto name =
            entry.GetString(RDMA_NLDEV_ATTR_STAT_HWCOUNTER_ENTRY_NAME);
        if (name) visit(*name, entry);
      });
}

void ForEachValue(
    const Attributes& holder,
    absl::FunctionRef<void(absl::string_view name, uint64_t value)> visit) {
  ForEachCounter(holder, [&](absl::string_view name, const Attributes& entry) {
    const auto value =
        entry.Get<uint64_t>(RDMA_NLDEV_ATTR_STAT_HWCOUNTER_ENTRY_VALUE);
    if (value) visit(name, *value);
  });
}

QpCounter ParseQpCounter(uint32_t id, const Attributes& entry) {
  QpCounter counter{
      .id = id,
      .automatic = entry.Get<uint32_t>(RDMA_NLDEV_ATTR_STAT_MODE) ==
                   RDMA_COUNTER_MODE_AUTO,
      .thread = entry.Get<uint32_t>(RDMA_NLDEV_ATTR_RES_PID).value_or(0),
      .qp_type = entry.Get<uint8_t>(RDMA_NLDEV_ATTR_RES_TYPE)};
  entry.ForEachEntry(RDMA_NLDEV_ATTR_RES_QP, RDMA_NLDEV_ATTR_RES_QP_ENTRY,
                     [&](const Attributes& qp) {
                       const auto number =
                           qp.Get<uint32_t>(RDMA_NLDEV_ATTR_RES_LQPN);
                       if (number) counter.qps.push_back(*number);
                     });
  absl::c_sort(counter.qps);
  ForEachValue(entry, [&](absl::string_view name, uint64_t value) {
    counter.values.emplace_back(name, value);
  });
  return counter;
}

}  // namespace

absl::Status Nldev::PortCounters(
    uint32_t port,
    absl::FunctionRef<void(absl::string_view name, uint64_t value)> add) {
  return channel_->Exchange(
      {.command = RDMA_NLDEV_CMD_STAT_GET, .device = index_, .port = port},
      [&](nlmsghdr& reply) { ForEachValue(Attributes(reply), add); });
}

absl::StatusOr<CounterMode> Nldev::GetCounterMode(uint32_t port) {
  // The kernel builds its answer in static variables, so two of our threads
  // could get each other's. The command does not reach the driver.
  static std::mutex mutex;
  const std::lock_guard lock(mutex);
  CounterMode mode;
  RETURN_IF_ERROR(channel_->Exchange(
      {.command = RDMA_NLDEV_CMD_STAT_GET,
       .device = index_,
       .port = port,
       .numbers = {kOfQps, {RDMA_NLDEV_ATTR_STAT_MODE, 0}}},
      [&](nlmsghdr& message) {
        const Attributes reply(message);
        mode.auto_mask =
            reply.Get<uint32_t>(RDMA_NLDEV_ATTR_STAT_AUTO_MODE_MASK)
                .value_or(0);
        mode.manual = reply.Get<uint32_t>(RDMA_NLDEV_ATTR_STAT_MODE) ==
                      RDMA_COUNTER_MODE_MANUAL;
      }));
  return mode;
}

absl::StatusOr<std::vector<QpCounter>> Nldev::DumpQpCounters(uint32_t port) {
  std::vector<QpCounter> counters;
  absl::flat_hash_set<uint32_t> seen;
  const auto add_entry = [&](const Attributes& entry) {
    const auto id = entry.Get<uint32_t>(RDMA_NLDEV_ATTR_STAT_COUNTER_ID);
    if (id && seen.insert(*id).second) {
      counters.push_back(ParseQpCounter(*id, entry));
    }
  };
  const absl::Status status =
      channel_->Exchange({.command = RDMA_NLDEV_CMD_STAT_GET,
                          .dump = true,
                          .device = index_,
                          .port = port,
                          .numbers = {kOfQps}},
                         [&](nlmsghdr& page) {
                           Attributes(page).ForEachEntry(
                               RDMA_NLDEV_ATTR_STAT_COUNTER,
                               RDMA_NLDEV_ATTR_STAT_COUNTER_ENTRY, add_entry);
                         });
  if (absl::IsOutOfRange(status)) {
    return absl::OutOfRangeError(
        "a counter has more QPs than the kernel can list, which is about "
        "2,500");
  }
  RETURN_IF_ERROR(status);
  return counters;
}

absl::StatusOr<std::vector<OptionalCounter>> Nldev::OptionalCounters(
    uint32_t port) {
  std::vector<OptionalCounter> counters;
  const auto add_entry = [&](absl::string_view name, const Attributes& entry) {
    const auto index =
        entry.Get<uint32_t>(RDMA_NLDEV_ATTR_STAT_HWCOUNTER_INDEX);
    const auto on = entry.Get<uint8_t>(RDMA_NLDEV_ATTR_STAT_HWCOUNTER_DYNAMIC);
    if (index && on) counters.push_back({std::string(name), *index, *on != 0});
  };
  RETURN_IF_ERROR(channel_->Exchange(
      {.command = RDMA_NLDEV_CMD_STAT_GET_STATUS,
       .device = index_,
       .port = port},
      [&](nlmsghdr& reply) { ForEachCounter(Attributes(reply), add_entry); }));
  return counters;
}

absl::Status Nldev::SetAutoMode(uint32_t port, uint32_t mask) {
  return channel_->Exchange(
      {.command = RDMA_NLDEV_CMD_STAT_SET,
       .device = index_,
       .port = port,
       .numbers = {kOfQps,
                   {RDMA_NLDEV_ATTR_STAT_MODE, RDMA_COUNTER_MODE_AUTO},
                   {RDMA_NLDEV_ATTR_STAT_AUTO_MODE_MASK, mask}}},
      IgnoreReply);
}

absl::StatusOr<uint32_t> Nldev::BindQp(uint32_t port, uint32_t qp) {
  std::optional<uint32_t> id;
  RETURN_IF_ERROR(channel_->Exchange(
      {.command = RDMA_NLDEV_CMD_STAT_SET,
       .device = index_,
       .port = port,
       .numbers = {kOfQps,
                   {RDMA_NLDEV_ATTR_STAT_MODE, RDMA_COUNTER_MODE_MANUAL},
                   {RDMA_NLDEV_ATTR_RES_LQPN, qp}}},
      [&](nlmsghdr& reply) {
        id = Attributes(reply).Get<uint32_t>(RDMA_NLDEV_ATTR_STAT_COUNTER_ID);
      }));
  if (!id) return absl::DataLossError("the kernel gave no counter id");
  return *id;
}

absl::Status Nldev::UnbindQp(uint32_t port, uint32_t qp, uint32_t counter) {
  return channel_->Exchange(
      {.command = RDMA_NLDEV_CMD_STAT_DEL,
       .device = index_,
       .port = port,
       .numbers = {kOfQps,
                   {RDMA_NLDEV_ATTR_STAT_COUNTER_ID, counter},
                   {RDMA_NLDEV_ATTR_RES_LQPN, qp}}},
      IgnoreReply);
}

absl::Status Nldev::SetOptionalCounters(
    uint32_t port, const std::vector<OptionalCounter>& counters) {
  std::vector<uint32_t> enabled;
  for (const OptionalCounter& counter : counters) {
    if (counter.enabled) enabled.push_back(counter.index);
  }
  return channel_->Exchange({.command = RDMA_NLDEV_CMD_STAT_SET,
                             .device = index_,
                             .port = port,
                             .optional_counters = std::move(enabled)},
                            IgnoreReply);
}

}  // namespace rdmascope
