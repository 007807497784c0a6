find_package(OpenSSL 3 REQUIRED)

rdmascope_library(tls
  SOURCES certificate.cc issuer.cc loopback.cc openssl.cc ssl_server.cc tls_files.cc
    trust.cc
  DEPS common OpenSSL::SSL)
rdmascope_library(tls_dialer SOURCES dialer.cc handshake.cc DEPS tls gRPC::grpc++)
rdmascope_library(tls_flags SOURCES tls_flags.cc DEPS tls absl::flags)
