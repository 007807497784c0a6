#include "aggregator/export/remote/tally.h"

#include <utility>

#include "absl/strings/str_cat.h"
#include "common/proto_time.h"

namespace rdmascope {

v1::RemoteWriteStatus RemoteTally::Status() const {
  v1::RemoteWriteStatus status;
  status.set_url(url);
  if (sent_time) *status.mutable_sent_time() = ToProto(*sent_time);
  if (last_success) {
    *status.mutable_last_success_time() = ToProto(*last_success);
  }
  status.set_error(error.empty() && !late_error.empty()
                       ? "with late samples: " + late_error
                       : error);
  status.set_samples_sent(on_time.accepted + late.accepted);
  status.set_samples_refused(on_time.refused + late.refused);
  status.set_late_samples_refused(late.refused);
  return status;
}

std::vector<std::string> RemoteTally::Warnings(absl::Time now) const {
  std::vector<std::string> warnings;
  for (const Loss* loss : {&last_refusal, &last_skip}) {
    if (now - loss->time > absl::Hours(24)) continue;
    warnings.push_back(absl::StrCat("remote write ", name, ": ", loss->what));
  }
  return warnings;
}

void RemoteTally::AddTo(MetricSink& out) const {
  const MetricLabels labels = {{"receiver", name}};
  for (const auto& [timing, samples] :
       {std::pair("on_time", on_time), std::pair("late", late)}) {
    for (const auto& [outcome, count] :
         {std::pair("accepted", samples.accepted),
          std::pair("refused", samples.refused),
          std::pair("in_doubt", samples.in_doubt)}) {
      out.Add({"rdmascope_remote_write_samples_total",
               "Samples, by the receiver's answer to their request."},
              {labels[0], {"timing", timing}, {"outcome", outcome}},
              static_cast<double>(count));
    }
  }
  out.Add({"rdmascope_remote_write_failures_total",
           "Attempts that failed and are made again."},
          labels, static_cast<double>(failures));
  out.Add({"rdmascope_remote_write_failing", "1 if the last attempt failed."},
          labels, error.empty() && late_error.empty() ? 0 : 1);
  out.Add({"rdmascope_remote_write_skipped_seconds_total",
           "History that was dropped or damaged before it was sent."},
          labels, absl::ToDoubleSeconds(skipped));
  out.Add({"rdmascope_remote_write_gaps",
           "Gaps in hosts' history that are watched for a backlog."},
          labels, static_cast<double>(gaps));
  if (!sent_time) return;
  out.Add({"rdmascope_remote_write_sent_timestamp_seconds",
           "The sample time up to which the fleet has been sent."},
          labels, static_cast<double>(absl::ToUnixSeconds(*sent_time)));
}

}  // namespace rdmascope
