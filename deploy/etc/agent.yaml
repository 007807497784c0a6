# The config of rdmascope-agent. Every key is optional.

# `systemctl reload rdmascope-agent` applies this list. The sources are netlink,
# sysfs, verbs, ethtool, resources, ah, cq, cm and sets.
disabled_sources: []

# These need a restart. The manual has them in tenants.md and counter-sets.md.
tenant_rules: []
counter_sets: {}
