rdmascope_bpf_image(cm cm.bpf.c)
rdmascope_library(agent_cm
  SOURCES cm_names.cc cm_sets.cc cm_source.cc event_counter.cc
  DEPS agent_bpf_summary cm_bpf_image)
