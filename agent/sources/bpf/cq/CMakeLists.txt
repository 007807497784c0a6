rdmascope_bpf_image(cq cq.bpf.c)
rdmascope_library(agent_cq
  SOURCES cpu_budget.cc cq_source.cc poll_sets.cc poll_watcher.cc run_timer.cc
  DEPS agent_bpf_summary cq_bpf_image)
