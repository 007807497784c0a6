rdmascope_library(watch
  SOURCES changes.cc engine.cc host_clock.cc place_reader.cc host_state.cc
    recollection.cc signal_table.cc
  DEPS judgement proto_incident)
