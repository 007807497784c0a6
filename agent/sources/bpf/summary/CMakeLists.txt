rdmascope_library(agent_bpf_summary SOURCES summary.cc top_sets.cc DEPS agent_bpf)
