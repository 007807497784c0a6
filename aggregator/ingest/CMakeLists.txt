rdmascope_library(ingest SOURCES committer.cc session.cc DEPS store)
