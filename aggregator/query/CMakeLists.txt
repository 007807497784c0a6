rdmascope_library(query
  SOURCES arithmetic.cc census.cc coverage.cc device_users.cc evaluator.cc
    fleet_scan.cc grouping.cc histogram_sum.cc history_scan.cc host_map.cc
    host_queries.cc host_troubles.cc host_view.cc measure.cc range_queries.cc request.cc
    resource_usage.cc series.cc service_queries.cc step_sums.cc tally.cc
    tenant_history.cc tenure.cc threads.cc trace_counts.cc trace_summary.cc watch.cc
  DEPS catalog proto_host_map proto_trace store)
