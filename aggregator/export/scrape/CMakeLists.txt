rdmascope_library(scrape
  SOURCES health.cc query_meters.cc rollups.cc
  DEPS export_vocabulary query)
