pkg_check_modules(LIBNL REQUIRED IMPORTED_TARGET libnl-3.0)
pkg_check_modules(LIBIBVERBS REQUIRED IMPORTED_TARGET libibverbs)

add_subdirectory(bpf)
add_subdirectory(os)

rdmascope_library(agent_sources
  SOURCES
    drivers.cc reading_builder.cc registry.cc
    ethtool/ethtool.cc ethtool/ethtool_source.cc
    netlink/channel.cc netlink/netlink_source.cc netlink/nldev.cc
    resources/census.cc resources/resource_source.cc
    sysfs/attribute.cc sysfs/describer.cc sysfs/sysfs_source.cc
    verbs/held_context.cc verbs/verbs_source.cc
  DEPS agent_os catalog common absl::flat_hash_map absl::flat_hash_set
    agent_bpf PkgConfig::LIBIBVERBS PkgConfig::LIBNL)
