# The fleet-wide questions, across cells, on what remote write sends. Load them
# as recording rules, or paste an expr into a query: none depends on another.
#
# The two aggregators of a cell send the same series under different values of
# "replica", so each query keeps one before it sums. See docs/prometheus.md.
groups:
  - name: rdmascope-fleet
    rules:
      # Can the answers be trusted? A cell that has stopped writing is absent
      # from all of the others.
      - record: cell:rdma_lag:seconds
        expr: |
          time() - max by (cell) (max_over_time(timestamp(rdma_cell_info)[1d:1m]))

      # Where replicas disagree, the better state counts.
      - record: cell_state:rdma_hosts:count
        expr: |
          count by (cell, state) (max without (replica) (
            rdma_host_state{state="active"}
            or rdma_host_state{state="maintenance"}
              unless ignoring (replica, state) rdma_host_state{state="active"}
            or rdma_host_state{state="silent"}
              unless ignoring (replica, state) rdma_host_state{state=~"active|maintenance"}
          ))

      # What is wrong now, by each cell's own detectors? Where replicas
      # disagree, the higher severity counts.
      - record: kind_severity:rdma_incidents:count
        expr: |
          count by (kind, severity) (max without (replica) (
            rdma_incident_open{severity="critical"}
            or rdma_incident_open{severity="warning"}
              unless ignoring (replica, severity) rdma_incident_open{severity="critical"}
            or rdma_incident_open{severity="info"}
              unless ignoring (replica, severity) rdma_incident_open{severity=~"critical|warning"}
          ))

      # Which tenants leak AHs, and how many an hour? A job counts where its AHs
      # have kept rising for 25 minutes, which churn and warm-up do not.
      - record: tenant:rdma_ah_leak:per_hour
        expr: |
          sum by (tenant) (max without (replica) (
            deriv(rdma_resources{type="ah"}[15m]) * 3600 > 100
            and min_over_time(rdma_resources{type="ah"}[5m])
              > max_over_time(rdma_resources{type="ah"}[5m] offset 10m)
            and min_over_time(rdma_resources{type="ah"}[5m] offset 10m)
              > max_over_time(rdma_resources{type="ah"}[5m] offset 20m)
          ))

      # Who holds what?
      - record: tenant_type:rdma_resources:sum
        expr: |
          sum by (tenant, type) (max without (replica) (rdma_resources))

      # Which devices' tables are fullest? On EFA, the limit for AHs is one of
      # slots. Where those are not traced, the AHs are an upper bound.
      - record: device_type:rdma_limit_used:ratio
        expr: |
          topk(20, max without (replica) (
            (label_replace(rdma_device_address_handles, "type", "ah", "", "")
              or ignoring (method) rdma_device_resources)
            / ignoring (method) (rdma_device_resource_limit > 0)
          ))

      # Where are the CNP storms? The congested receivers, at 20,000 CNPs a
      # second and three times the hour before.
      - record: port:rdma_cnp_storm_sources:rate5m
        expr: |
          max without (replica) (
            rate(rdma_cnp_sent_total[5m]) > 20000
            unless rate(rdma_cnp_sent_total[5m])
              < 3 * rate(rdma_cnp_sent_total[1h] offset 15m)
          )

      # Whom do they hurt? The throttled senders.
      - record: port:rdma_cnp_storm_victims:rate5m
        expr: |
          max without (replica) (
            rate(rdma_cnp_received_total[5m]) > 20000
            unless rate(rdma_cnp_received_total[5m])
              < 3 * rate(rdma_cnp_received_total[1h] offset 15m)
          )

      # How much traffic, by a label of the hosts?
      - record: cell_rack:rdma_tx_bytes:rate5m
        expr: |
          sum by (cell, label_rack) (max without (replica) (
            rate(rdma_tx_bytes_total[5m])
            * on (cell, replica, host, host_id) group_left (label_rack)
              topk by (cell, replica, host, host_id) (1, rdma_host_info)
          ))
