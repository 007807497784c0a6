rdmascope_library(correlation
  SOURCES case.cc correlator.cc wording.cc
  DEPS incidents watch absl::cleanup)
