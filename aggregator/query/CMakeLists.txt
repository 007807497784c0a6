rdmascope_library(query
  SOURCES arithmetic.cc census.cc coverage.cc device_users.cc evaluator.cc
    fleet_scan.cc grouping.cc host_queries.cc host_view.cc measure.cc
    range_queries.cc request.cc resource_usage.cc series.cc service_queries.cc
    step_sums.cc
  DEPS catalog store)
