rdmascope_library(ingest
  SOURCES committer.cc pacer.cc report_parser.cc roster.cc session.cc
  DEPS store)
