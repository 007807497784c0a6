// What the aggregator's /metrics says of the aggregator. None of it reads the
// disk, so it is there when the store has failed.

#ifndef RDMASCOPE_AGGREGATOR_EXPORT_SCRAPE_HEALTH_H_
#define RDMASCOPE_AGGREGATOR_EXPORT_SCRAPE_HEALTH_H_

#include "absl/time/time.h"
#include "common/metrics/exposition.h"
#include "rdmascope/v1/query.pb.h"

namespace rdmascope {

class IngestMeters;

// No more than `status` tells, so it is fit for whoever was given that.
void AddStatus(const v1::GetStatusResponse& status, absl::Time now,
               MetricSink& out);

void AddIngest(const IngestMeters& meters, Exposition& out);

// Of --tls_cert.
void AddCertificateExpiry(absl::Time expiry, MetricSink& out);

}  // namespace rdmascope

#endif  // RDMASCOPE_AGGREGATOR_EXPORT_SCRAPE_HEALTH_H_
