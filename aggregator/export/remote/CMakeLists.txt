find_package(Snappy CONFIG REQUIRED)

rdmascope_library(remote_write
  SOURCES exporter.cc findings.cc follower.cc host_reading.cc ledger.cc packer.cc
    remote_writer.cc sender.cc series_key.cc tally.cc target.cc
  DEPS access alerts export_vocabulary proto_export query write_request Snappy::snappy)
