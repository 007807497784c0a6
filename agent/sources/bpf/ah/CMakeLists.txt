rdmascope_bpf_image(ah ah.bpf.c)

rdmascope_library(agent_ah
  SOURCES ah_calls.cc ah_probes.cc ah_source.cc ah_tally.cc
  DEPS agent_bpf ah_bpf_image absl::flat_hash_map absl::flat_hash_set)
