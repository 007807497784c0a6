image:
  # Required: where you pushed rdmascope-agent and rdmascope-aggregator.
  registry: ''
  pullSecrets: []

aggregator:
  # Off for a release of only agents, such as a canary.
  enabled: true
  # 1, or 2 independent aggregators on different nodes. Agents report to both.
  replicas: 1
  # Of the image. By default, the chart's appVersion.
  tag: ''
  # A Secret with ca.crt, tls.crt and tls.key. It may be rotated in place.
  secret: rdmascope-aggregator
  # The file of --config, as a map or as text. It must list a join token.
  config: null
  # Further flags, such as --retention=90d.
  flags: []
  storage:
    size: 100Gi
    className: ''
  # Each replica has a Service of its own.
  service:
    type: ClusterIP
    annotations: {}
  resources:
    requests: {cpu: '1', memory: 4Gi}
    limits: {memory: 8Gi}
  nodeSelector: {}
  tolerations: []
  priorityClassName: ''
  # For files that the config or a flag names.
  extraVolumes: []
  extraVolumeMounts: []

agent:
  enabled: true
  tag: ''
  # A Secret with ca.crt and join.token. Not the aggregator's, since a node can
  # read all of a Secret that one of its pods mounts.
  secret: rdmascope-agent
  # HOST:PORT of each aggregator. By default, this release's.
  aggregators: []
  # The file of --config, as a map or as text.
  config:
    disabled_sources: []
  # Further flags, such as --labels=pool=gpu.
  flags: []
  # The spool and the host's key. They must outlive the pod.
  stateDir: /var/lib/rdmascope-agent
  podLogDir: /var/log/pods
  # Where the host's id, its users' names and its RDMA device nodes come from.
  # Set one to null on a system that lacks it.
  hostFiles:
    /dev/infiniband: DirectoryOrCreate
    /etc/machine-id: File
    /etc/passwd: File
    /run/cloud-init: DirectoryOrCreate
  # A pod with no tick for this long is restarted. Keep it above --interval.
  stalledSeconds: 120
  maxUnavailable: 10%
  resources:
    requests: {cpu: 10m, memory: 64Mi}
    limits: {cpu: 500m, memory: 512Mi}
  nodeSelector: {}
  affinity: {}
  tolerations:
    - operator: Exists
  priorityClassName: ''
