pkg_check_modules(LIBNL REQUIRED IMPORTED_TARGET libnl-3.0)
pkg_check_modules(LIBIBVERBS REQUIRED IMPORTED_TARGET libibverbs)

add_subdirectory(bpf)
add_subdirectory(os)

rdmascope_library(agent_sources
  SOURCES
    drivers.cc reading_builder.cc registry.cc
    ethtool/ethtool.cc ethtool/ethtool_source.cc
    netlink/channel.cc netlink/netlink_source.cc netlink/nldev.cc
    netlink/nldev_statistics.cc
    resources/census.cc resources/cgroup_limits.cc resources/exact_ahs.cc
    resources/resource_source.cc
    sets/config.cc sets/ledger.cc sets/port_reader.cc sets/port_settings.cc
    sets/qp_points.cc sets/qp_tally.cc sets/sets_source.cc
    sysfs/attribute.cc sysfs/describer.cc sysfs/sysfs_source.cc
    verbs/flow_counter.cc verbs/held_context.cc verbs/open_device.cc
    verbs/verbs_source.cc
  DEPS agent_os catalog common config absl::flat_hash_map absl::flat_hash_set
    agent_ah agent_bpf agent_cm agent_cq PkgConfig::LIBIBVERBS PkgConfig::LIBNL)
