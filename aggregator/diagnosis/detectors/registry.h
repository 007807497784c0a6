// The detectors. docs/detectors.md gives each one's condition and settings.

#ifndef RDMASCOPE_AGGREGATOR_DIAGNOSIS_DETECTORS_REGISTRY_H_
#define RDMASCOPE_AGGREGATOR_DIAGNOSIS_DETECTORS_REGISTRY_H_

#include <memory>

#include "absl/status/statusor.h"
#include "aggregator/diagnosis/detectors/knobs.h"
#include "aggregator/diagnosis/watch/detector.h"

namespace rdmascope {

using MakeDetector = std::unique_ptr<Detector>(Knobs&);

MakeDetector AgentSilentDetector, ClockSkewDetector, CmFailuresDetector,
    CnpStormDetector, CongestionControlDetector, CqOverloadDetector,
    CreditStallDetector, DeviceErrorsDetector, DeviceMissingDetector,
    EfaDistressDetector, ExhaustionDetector, LeakDetector, PfcStormDetector,
    PhysicalErrorsDetector, PortDownDetector, PortFlappingDetector,
    PortSlowDetector, SourceBlindDetector, StragglerDetector,
    TransportDistressDetector;

inline constexpr MakeDetector* kDetectors[] = {
    CnpStormDetector,      CongestionControlDetector, PfcStormDetector,
    CreditStallDetector,   TransportDistressDetector, EfaDistressDetector,
    LeakDetector,          ExhaustionDetector,        PortDownDetector,
    PortFlappingDetector,  PortSlowDetector,          PhysicalErrorsDetector,
    DeviceMissingDetector, DeviceErrorsDetector,      AgentSilentDetector,
    SourceBlindDetector,   ClockSkewDetector,         StragglerDetector,
    CmFailuresDetector,    CqOverloadDetector,
};

// One of the operator's own rules.
absl::StatusOr<std::unique_ptr<Detector>> ThresholdRule(Knobs& knobs);

}  // namespace rdmascope

#endif  // RDMASCOPE_AGGREGATOR_DIAGNOSIS_DETECTORS_REGISTRY_H_
