pkg_check_modules(RE2 REQUIRED IMPORTED_TARGET re2)

rdmascope_library(agent_tenants
  SOURCES cgroup.cc cgroup_paths.cc process_resolver.cc procfs.cc tenant_rules.cc
  DEPS config PkgConfig::RE2)
