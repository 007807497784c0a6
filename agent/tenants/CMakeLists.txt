pkg_check_modules(RE2 REQUIRED IMPORTED_TARGET re2)
pkg_check_modules(YAML REQUIRED IMPORTED_TARGET yaml-cpp)

rdmascope_library(agent_tenants
  SOURCES cgroup.cc process_resolver.cc procfs.cc tenant_rules.cc
  DEPS common PkgConfig::RE2 PkgConfig::YAML)
