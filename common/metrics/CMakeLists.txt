rdmascope_library(metrics
  SOURCES exposition.cc process.cc vocabulary.cc
  DEPS catalog common)
