pkg_check_modules(YAML REQUIRED IMPORTED_TARGET yaml-cpp)

rdmascope_library(config SOURCES quantities.cc setting.cc DEPS common PkgConfig::YAML)
