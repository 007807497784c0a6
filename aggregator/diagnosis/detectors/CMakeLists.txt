rdmascope_library(detectors
  SOURCES agent_silent.cc clock_skew.cc cm_failures.cc cnp_storm.cc
    congestion_control.cc cq_overload.cc credit_stall.cc device_errors.cc
    device_missing.cc distress.cc exhaustion.cc floor_history.cc knobs.cc
    leak.cc parts.cc pfc_storm.cc physical_errors.cc port_down.cc
    port_flapping.cc port_slow.cc room.cc source_blind.cc straggler.cc
    threshold_rule.cc
  DEPS config watch)
