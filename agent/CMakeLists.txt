add_subdirectory(sim)

# Code is most of the agent's memory, and runs too seldom to stay in a cache.
add_compile_options($<$<CONFIG:Release>:-Os>)

add_subdirectory(check)
add_subdirectory(collector)
add_subdirectory(enrolment)
add_subdirectory(identity)
add_subdirectory(metrics)
add_subdirectory(once)
add_subdirectory(service)
add_subdirectory(sources)
add_subdirectory(spool)
add_subdirectory(tenants)
add_subdirectory(uplink)

rdmascope_program(rdmascope-agent
  SOURCES flags.cc main.cc
  DEPS agent_batcher agent_collector agent_enrolment agent_identity
    agent_metrics agent_once agent_tenants agent_uplink agent_check agent_service
    config absl::flags)
