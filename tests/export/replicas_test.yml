# For `promtool test rules`: a cell's two aggregators that disagree.
rule_files: [../../deploy/prometheus/fleet.rules.yml]
tests:
  - interval: 1m
    input_series:
      - {series: 'rdma_host_state{cell="c",replica="a",host="h1",state="active"}', values: '1'}
      - {series: 'rdma_host_state{cell="c",replica="b",host="h1",state="silent"}', values: '1'}
      - {series: 'rdma_host_state{cell="c",replica="a",host="h2",state="maintenance"}', values: '1'}
      - {series: 'rdma_host_state{cell="c",replica="b",host="h2",state="active"}', values: '1'}
      - {series: 'rdma_host_state{cell="c",replica="a",host="h3",state="silent"}', values: '1'}
      - {series: 'rdma_host_state{cell="c",replica="b",host="h3",state="maintenance"}', values: '1'}
      - {series: 'rdma_host_state{cell="c",replica="a",host="h4",state="silent"}', values: '1'}
      - {series: 'rdma_host_state{cell="c",replica="b",host="h4",state="silent"}', values: '1'}
      - {series: 'rdma_host_state{cell="c",replica="b",host="h5",state="silent"}', values: '1'}
      - {series: 'rdma_incident_open{replica="a",kind="leak",scope="s1",severity="warning"}', values: '1'}
      - {series: 'rdma_incident_open{replica="b",kind="leak",scope="s1",severity="critical"}', values: '1'}
      - {series: 'rdma_incident_open{replica="a",kind="leak",scope="s2",severity="warning"}', values: '1'}
      - {series: 'rdma_incident_open{replica="b",kind="leak",scope="s2",severity="info"}', values: '1'}
      - {series: 'rdma_incident_open{replica="a",kind="leak",scope="s3",severity="info"}', values: '1'}
    promql_expr_test:
      - expr: sum by (state) (cell_state:rdma_hosts:count)
        exp_samples:
          - {labels: '{state="active"}', value: 2}
          - {labels: '{state="maintenance"}', value: 1}
          - {labels: '{state="silent"}', value: 2}
      - expr: sum by (severity) (kind_severity:rdma_incidents:count)
        exp_samples:
          - {labels: '{severity="critical"}', value: 1}
          - {labels: '{severity="warning"}', value: 1}
          - {labels: '{severity="info"}', value: 1}
