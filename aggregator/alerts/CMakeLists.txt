find_package(CURL REQUIRED)
find_package(OpenSSL REQUIRED)
pkg_check_modules(RE2 REQUIRED IMPORTED_TARGET re2)

rdmascope_library(alerts
  SOURCES alertmanager.cc courier.cc hooks.cc http_post.cc matchers.cc notification.cc
    notifier.cc outbox.cc receiver.cc silences.cc test_alert.cc webhook.cc
  DEPS config incidents proto_alert query tls CURL::libcurl OpenSSL::Crypto
    PkgConfig::RE2)
