#include "agent/sources/sets/qp_points.h"

#include <rdma/ib_user_ioctl_verbs.h>

#include <utility>

#include "absl/algorithm/container.h"
#include "absl/strings/str_join.h"
#include "common/catalog/catalog.h"
#include "common/protocol.h"
#include "common/status_macros.h"
#include "common/text.h"

namespace rdmascope {
namespace {

// mlx5 lists these for QPs too, but fills them in only for the port.
constexpr absl::string_view kMlx5PortOnly[] = {
    "np_cnp_sent", "np_ecn_marked_roce_packets", "rp_cnp_handled",
    "rp_cnp_ignored", "rx_icrc_encapsulated"};

// The kernel has no way to ask, and takes automatic mode on any driver.
std::string SupportHint(absl::string_view driver) {
  if (driver.empty() || driver == "mlx5" || driver == "ionic") return "";
  return absl::StrCat("; ", driver,
                      " is not known to have per-QP counters, as mlx5 and "
                      "ionic do");
}

std::string QpTypeName(uint8_t type) {
  switch (type) {
    case IB_UVERBS_QPT_RC:
      return "RC";
    case IB_UVERBS_QPT_UC:
      return "UC";
    case IB_UVERBS_QPT_UD:
      return "UD";
    case IB_UVERBS_QPT_RAW_PACKET:
      return "RAW_PACKET";
    case IB_UVERBS_QPT_XRC_INI:
      return "XRC_INI";
    case IB_UVERBS_QPT_XRC_TGT:
      return "XRC_TGT";
    case IB_UVERBS_QPT_DRIVER:
      return "DRIVER";
    default:
      return absl::StrCat(type);
  }
}

const QpCounter* CounterOf(std::span<const QpCounter> counters, uint32_t qp) {
  const auto found = absl::c_find_if(counters, [&](const QpCounter& counter) {
    return absl::c_binary_search(counter.qps, qp);
  });
  return found == counters.end() ? nullptr : &*found;
}

absl::StatusOr<absl::flat_hash_set<uint32_t>> UserQps(Nldev& nldev,
                                                      uint32_t port) {
  ASSIGN_OR_RETURN(const auto objects,
                   nldev.DumpObjects(ObjectKind::kQp, port));
  absl::flat_hash_set<uint32_t> qps;
  for (const VerbsObject& qp : objects) {
    if (qp.id && !qp.module) qps.insert(*qp.id);
  }
  return qps;
}

// Adds to `mistakes` each name that the point asks for in vain.
std::vector<QpTally::Column> ChooseColumns(const SamplingPoint& point,
                                           const QpCounter& counter,
                                           absl::string_view driver,
                                           std::vector<std::string>& mistakes) {
  std::vector<absl::string_view> offered;
  std::vector<QpTally::Column> columns;
  for (const auto& [name, value] : counter.values) {
    if (driver == "mlx5" && absl::c_linear_search(kMlx5PortOnly, name))
      continue;
    if (name.empty() || absl::c_linear_search(offered, name)) continue;
    offered.push_back(name);
    if (point.counters.empty() || point.counters.contains(name)) {
      columns.push_back(
          {name, LookUpCounter(driver, scope::kPort, name).bits == 32});
    }
  }
  for (const std::string& name : point.counters) {
    if (absl::c_linear_search(offered, name)) continue;
    mistakes.push_back(UnknownChoice("per-QP counter", name, offered));
  }
  return columns;
}

// The counters that count one of the point's QPs and nothing else. Reports the
// QPs that have none.
std::vector<QpCounter> PickNumbered(
    std::span<const QpCounter> counters,
    const std::map<uint32_t, std::string>& unbound, const PointReport& out) {
  std::vector<QpCounter> picked;
  std::map<std::string, std::vector<uint32_t>> lost;
  for (const uint32_t qp : out.point.qp_numbers) {
    const QpCounter* const counter = CounterOf(counters, qp);
    if (counter == nullptr) {
      const auto cause = unbound.find(qp);
      lost[cause == unbound.end() ? "it is not bound" : cause->second]
          .push_back(qp);
    } else if (counter->qps.size() > 1) {
      lost
          ["another program counts it together with other QPs, which is left "
           "alone"]
              .push_back(qp);
    } else {
      picked.push_back(*counter);
    }
  }
  for (const auto& [cause, qps] : lost) {
    out.AddProblem(absl::StrCat(cause, " (QP ", absl::StrJoin(qps, ", "), ")"));
  }
  return picked;
}

}  // namespace

void QpPoints::Add(const SamplingPoint& point, WantedSettings& wanted) {
  points_.push_back({&point});
  // Counters that are split more finely than a point wants are added up again.
  wanted.auto_mask = auto_mask_ |= point.auto_mask;
  for (const uint32_t qp : point.qp_numbers) {
    wanted.qps.insert(qp);
    binding_.try_emplace(qp);
  }
}

void QpPoints::Read(const Tick& tick, absl::StatusOr<PortSettings>& settings,
                    DeviceReport& report) {
  if (points_.empty()) return;
  const std::string& driver = report.device().driver();
  const absl::StatusOr<Sample> sample =
      !settings.ok()    ? settings.status()
      : auto_mask_ != 0 ? SampleAutomatic(tick, *settings)
                        : SampleNumbered(tick, *settings, driver);
  const absl::Duration now = report.Now();
  if (!last_sample_time_) last_sample_time_ = tick.monotonic_time;
  for (Point& point : points_) {
    const PointReport out{*point.config, port_, report};
    if (!sample.ok()) {
      out.AddProblem(
          absl::StrCat(sample.status().message(), SupportHint(driver)));
    } else if (auto_mask_ != 0) {
      ReportAutomatic(*sample, out);
      Tally(point, sample->counters, *sample, settings->nldev(), now, out);
    } else {
      Tally(point, PickNumbered(sample->counters, sample->unbound, out),
            *sample, settings->nldev(), now, out);
    }
  }
  if (sample.ok()) last_sample_time_ = now;
}

absl::StatusOr<QpPoints::Sample> QpPoints::SampleAutomatic(
    const Tick& tick, PortSettings& settings) {
  bool just_set = false;
  const absl::Status mode = setting_mode_.Try(tick.monotonic_time, [&] {
    ASSIGN_OR_RETURN(just_set, settings.EnsureAutoMode(auto_mask_));
    return absl::OkStatus();
  });
  if (just_set || !mode.ok()) old_qps_.reset();
  RETURN_IF_ERROR(mode);

  if (!old_qps_) {
    ASSIGN_OR_RETURN(old_qps_, UserQps(settings.nldev(), port_));
    missed_qps_ = *old_qps_;
  } else if (tick.census_due && !missed_qps_.empty()) {
    ASSIGN_OR_RETURN(const auto live, UserQps(settings.nldev(), port_));
    absl::erase_if(missed_qps_,
                   [&](uint32_t qp) { return !live.contains(qp); });
  }
  Sample sample;
  ASSIGN_OR_RETURN(sample.counters, settings.nldev().DumpQpCounters(port_));
  for (const QpCounter& counter : sample.counters) {
    bool old = false;
    for (const uint32_t qp : counter.qps) {
      old |= old_qps_->contains(qp);
      missed_qps_.erase(qp);
    }
    if (just_set || !old) sample.fresh.insert(counter.id);
  }
  return sample;
}

absl::StatusOr<QpPoints::Sample> QpPoints::SampleNumbered(
    const Tick& tick, PortSettings& settings, absl::string_view driver) {
  Nldev& nldev = settings.nldev();
  Sample sample;
  ASSIGN_OR_RETURN(sample.counters, nldev.DumpQpCounters(port_));
  RETURN_IF_ERROR(settings.ForgetEndedBindings(sample.counters));
  for (auto& [qp, backoff] : binding_) {
    if (CounterOf(sample.counters, qp) != nullptr) continue;
    absl::Status status = nldev.FindQp(port_, qp).status();
    if (!status.ok()) {
      backoff = Backoff();
    } else {
      status = backoff.Try(tick.monotonic_time, [&] {
        ASSIGN_OR_RETURN(const uint32_t counter, settings.Bind(qp));
        sample.fresh.insert(counter);
        return absl::OkStatus();
      });
    }
    if (!status.ok()) {
      sample.unbound[qp] = absl::StrCat(status.message(), SupportHint(driver));
    }
  }
  if (!sample.fresh.empty()) {
    ASSIGN_OR_RETURN(sample.counters, nldev.DumpQpCounters(port_));
  }
  return sample;
}

void QpPoints::ReportAutomatic(const Sample& sample,
                               const PointReport& out) const {
  const std::string hint = SupportHint(out.device.device().driver());
  if (sample.counters.empty()) {
    out.AddProblem(absl::StrCat(
        "no QP is bound",
        hint.empty() ? "; only QPs that users set up from now on will be"
                     : hint));
  } else if (!missed_qps_.empty()) {
    out.AddProblem(
        "some QPs are older than automatic mode, and are not counted");
  }
}

void QpPoints::Tally(Point& point, std::span<const QpCounter> counters,
                     const Sample& sample, Nldev& nldev, absl::Duration now,
                     const PointReport& out) {
  if (!point.tally) {
    if (counters.empty()) return;
    point.tally.emplace(ChooseColumns(out.point, counters[0],
                                      out.device.device().driver(),
                                      point.unknown_counters));
  }
  point.tally->Update(
      counters, *last_sample_time_, now, [&](const QpCounter& counter) {
        return QpTally::Origin{LabelOf(out.point, counter, nldev, now),
                               sample.fresh.contains(counter.id)};
      });
  for (Reading& reading : point.tally->Readings()) out.Add(std::move(reading));
  for (const std::string& mistake : point.unknown_counters)
    out.AddProblem(mistake);
  if (point.tally->overflows()) {
    out.AddProblem(absl::StrCat("there are more than ", QpTally::kMaxSeries,
                                " series; the rest are summed as tenant ",
                                QpTally::kOverflowTenant));
  }
}

QpTally::Label QpPoints::LabelOf(const SamplingPoint& point,
                                 const QpCounter& counter, Nldev& nldev,
                                 absl::Duration now) const {
  QpTally::Label label;
  if ((point.auto_mask & kByQpType) != 0 && counter.qp_type) {
    label.instance = QpTypeName(*counter.qp_type);
  }
  if (point.auto_mask == kByQpType) return label;

  uint32_t thread = counter.thread;
  if (point.auto_mask == 0) {
    const VerbsObject qp =
        nldev.FindQp(port_, counter.qps[0]).value_or(VerbsObject());
    if (qp.module)
      return {.tenant = kKernelTenant, .job = CleanName(*qp.module)};
    thread = qp.thread;
  }
  const auto process = thread == 0 ? std::nullopt : look_up_(thread, now);
  label.tenant = process ? process->tenant() : kUnknownTenant;
  if (process) label.job = process->job();
  return label;
}

}  // namespace rdmascope
