# The config of rdmascope-aggregator. `systemctl reload rdmascope-aggregator`
# applies all of it. For hooks, see /usr/share/rdmascope/examples.
access:
  # `rdmascope-ca DIR token ROLE NAME` prints an entry for this list.
  tokens: []
