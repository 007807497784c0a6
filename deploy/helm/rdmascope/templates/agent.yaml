{{- if .Values.agent.enabled }}
{{- $agent := .Values.agent }}
{{- $self := list . "agent" }}
{{- $config := include "rdmascope.config" $agent.config }}
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ .Release.Name }}-agent-config
  {{- include "rdmascope.metadata" $self | nindent 2 }}
data:
  agent.yaml: {{ toJson $config }}
---
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: {{ .Release.Name }}-agent
  {{- include "rdmascope.metadata" $self | nindent 2 }}
spec:
  selector:
    matchLabels: {{- include "rdmascope.selector" $self | nindent 6 }}
  # A version that fails soon after its start stops the rollout.
  minReadySeconds: 30
  updateStrategy:
    type: RollingUpdate
    rollingUpdate:
      maxUnavailable: {{ $agent.maxUnavailable }}
  template:
    metadata:
      labels: {{- include "rdmascope.selector" $self | nindent 8 }}
      annotations:
        checksum/config: {{ sha256sum $config | quote }}
    spec:
      {{- include "rdmascope.pod" $self | nindent 6 }}
      affinity: {{ toJson $agent.affinity }}
      hostPID: true
      hostNetwork: true
      dnsPolicy: ClusterFirstWithHostNet
      containers:
        - name: agent
          image: {{ include "rdmascope.image" $self }}
          args:
            - --aggregator={{ include "rdmascope.aggregators" . }}
            - --tls_ca=/etc/rdmascope/tls/ca.crt
            - --join_token_file=/etc/rdmascope/tls/join.token
            - --config=/etc/rdmascope/config/agent.yaml
            - --state_dir=/var/lib/rdmascope-agent
            - --sysfs_root=/host/sys
            - --pod_log_dir=/var/log/pods
            - --pin_dir=/sys/fs/bpf/rdmascope
            - --heartbeat_file=/run/rdmascope/heartbeat
            - --farewell=departing
            {{- range $agent.flags }}
            - {{ quote . }}
            {{- end }}
          # Nothing less gives a pod the host's cgroup namespace and its RDMA
          # devices, without taking a device from the node's tenants.
          securityContext:
            privileged: true
            readOnlyRootFilesystem: true
          {{- $probe := printf "find /run/rdmascope/heartbeat -size +0 -newermt '%d seconds ago' | grep -q ." (int $agent.stalledSeconds) }}
          {{- range $name, $timing := dict "startupProbe" (list 5 60) "readinessProbe" (list 60 1) "livenessProbe" (list 60 2) }}
          {{ $name }}:
            exec:
              command: [sh, -c, {{ quote $probe }}]
            timeoutSeconds: 10
            periodSeconds: {{ first $timing }}
            failureThreshold: {{ last $timing }}
          {{- end }}
          resources: {{ toJson $agent.resources }}
          volumeMounts:
            - {name: tls, mountPath: /etc/rdmascope/tls, readOnly: true}
            - {name: config, mountPath: /etc/rdmascope/config, readOnly: true}
            - {name: state, mountPath: /var/lib/rdmascope-agent}
            - {name: run, mountPath: /run/rdmascope}
            - {name: sysfs, mountPath: /host/sys, readOnly: true}
            - {name: bpffs, mountPath: /sys/fs/bpf}
            - {name: pod-logs, mountPath: /var/log/pods, readOnly: true}
            {{- range $path, $type := $agent.hostFiles }}
            - {name: host-{{ sha256sum $path | trunc 8 }}, mountPath: {{ quote $path }}, readOnly: true}
            {{- end }}
      volumes:
        - {name: tls, secret: {secretName: {{ quote $agent.secret }}, defaultMode: 256}}
        - {name: config, configMap: {name: {{ .Release.Name }}-agent-config}}
        - {name: state, hostPath: {path: {{ quote $agent.stateDir }}, type: DirectoryOrCreate}}
        - {name: run, emptyDir: {medium: Memory, sizeLimit: 1Mi}}
        - {name: sysfs, hostPath: {path: /sys, type: Directory}}
        - {name: bpffs, hostPath: {path: /sys/fs/bpf, type: Directory}}
        - {name: pod-logs, hostPath: {path: {{ quote $agent.podLogDir }}, type: Directory}}
        {{- range $path, $type := $agent.hostFiles }}
        - {name: host-{{ sha256sum $path | trunc 8 }}, hostPath: {path: {{ quote $path }}, type: {{ $type }}}}
        {{- end }}
{{- end }}
