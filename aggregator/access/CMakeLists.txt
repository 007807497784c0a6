pkg_check_modules(RE2 REQUIRED IMPORTED_TARGET re2)

rdmascope_library(access
  SOURCES access.cc certificate_rules.cc pattern.cc policy.cc tokens.cc
  DEPS config enrolment tls PkgConfig::RE2)
