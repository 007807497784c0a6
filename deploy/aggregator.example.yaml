# An example for `rdmascope-aggregator --config=FILE`. Every top-level key is
# optional. docs/alerts.md describes the hooks, docs/prometheus.md remote write,
# and docs/detectors.md the rules.

# Two aggregators that watch the same hosts must have the same cell.
cell: us-east-1a

hooks:
  # Pages. List every Alertmanager, never a load balancer in front of them.
  - name: pages
    type: alertmanager
    url: &alertmanagers
      - http://127.0.0.1:9093
      - http://127.0.0.1:9095
    labels: {team: network, severity: critical}
    route: {min_severity: critical}
    heartbeat: 1m

  # One tenant's faults, warnings included, for its own routing tree.
  - name: vision
    type: alertmanager
    url: *alertmanagers
    labels: {team: vision}
    route:
      tenants: [vision]
      except_kinds: [agent_silent]

  - name: tickets
    type: webhook
    url: http://127.0.0.1:8080/rdmascope
    secret: change-me  # Better: secret_file, with a path.
    timeout: 5s

# Every cell writes to the same store, which answers across them.
remote_write:
  - name: fleet
    url: http://127.0.0.1:8428/api/v1/write
    replica: a  # And b on this cell's other aggregator.
    labels: {region: us-east-1}
    except_metrics: ['rdma_cq_.*']

detectors:
  port_down: {hold: 30s}
