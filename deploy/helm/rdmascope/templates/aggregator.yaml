{{- if .Values.aggregator.enabled }}
{{- $aggregator := .Values.aggregator }}
{{- $self := list . "aggregator" }}
{{- $name := printf "%s-aggregator" .Release.Name }}
{{- $config := required "aggregator.config must list a join token under access.tokens" $aggregator.config | include "rdmascope.config" }}
# A Secret, as hooks may have passwords.
apiVersion: v1
kind: Secret
metadata:
  name: {{ $name }}-config
  {{- include "rdmascope.metadata" $self | nindent 2 }}
stringData:
  aggregator.yaml: {{ toJson $config }}
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: {{ $name }}
  {{- include "rdmascope.metadata" $self | nindent 2 }}
spec:
  serviceName: {{ $name }}
  replicas: {{ $aggregator.replicas }}
  # The replicas share nothing, so neither waits for the other to start.
  podManagementPolicy: Parallel
  minReadySeconds: 30
  selector:
    matchLabels: {{- include "rdmascope.selector" $self | nindent 6 }}
  template:
    metadata:
      labels: {{- include "rdmascope.selector" $self | nindent 8 }}
      annotations:
        checksum/config: {{ sha256sum $config | quote }}
    spec:
      {{- include "rdmascope.pod" $self | nindent 6 }}
      affinity:
        podAntiAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            - topologyKey: kubernetes.io/hostname
              labelSelector:
                matchLabels: {{- include "rdmascope.selector" $self | nindent 18 }}
      terminationGracePeriodSeconds: 300
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        fsGroup: 65532
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: aggregator
          image: {{ include "rdmascope.image" $self }}
          args:
            - --data_dir=/var/lib/rdmascope/data
            - --backup_dir=/var/lib/rdmascope/backups
            - --config=/etc/rdmascope/config/aggregator.yaml
            - --grpc_listen=0.0.0.0:7410
            - --http_listen=0.0.0.0:7411
            - --tls_ca=/etc/rdmascope/tls/ca.crt
            - --tls_cert=/etc/rdmascope/tls/tls.crt
            - --tls_key=/etc/rdmascope/tls/tls.key
            {{- range $aggregator.flags }}
            - {{ quote . }}
            {{- end }}
          ports:
            - {name: grpc, containerPort: 7410}
            - {name: https, containerPort: 7411}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          # The kubelet shows no certificate, and these routes need none. A start
          # may take half an hour to replay the journal.
          startupProbe:
            httpGet: {scheme: HTTPS, port: https, path: /healthz}
            timeoutSeconds: 5
            periodSeconds: 5
            failureThreshold: 360
          readinessProbe:
            httpGet: {scheme: HTTPS, port: https, path: /readyz}
            timeoutSeconds: 5
          livenessProbe:
            httpGet: {scheme: HTTPS, port: https, path: /healthz}
            timeoutSeconds: 10
            periodSeconds: 30
            failureThreshold: 10
          resources: {{ toJson $aggregator.resources }}
          volumeMounts:
            - {name: data, mountPath: /var/lib/rdmascope}
            - {name: tls, mountPath: /etc/rdmascope/tls, readOnly: true}
            - {name: config, mountPath: /etc/rdmascope/config, readOnly: true}
            {{- range $aggregator.extraVolumeMounts }}
            - {{ toJson . }}
            {{- end }}
      volumes:
        - {name: tls, secret: {secretName: {{ quote $aggregator.secret }}, defaultMode: 288}}
        - {name: config, secret: {secretName: {{ $name }}-config, defaultMode: 288}}
        {{- range $aggregator.extraVolumes }}
        - {{ toJson . }}
        {{- end }}
  volumeClaimTemplates:
    - metadata: {name: data}
      spec:
        accessModes: [ReadWriteOnce]
        {{- with $aggregator.storage.className }}
        storageClassName: {{ quote . }}
        {{- end }}
        resources:
          requests: {storage: {{ quote $aggregator.storage.size }}}
---
apiVersion: v1
kind: Service
metadata:
  name: {{ $name }}
  {{- include "rdmascope.metadata" $self | nindent 2 }}
spec:
  clusterIP: None
  selector: {{- include "rdmascope.selector" $self | nindent 4 }}
{{- range until (int $aggregator.replicas) }}
---
# One for each replica, never one for both: each must get every batch.
apiVersion: v1
kind: Service
metadata:
  name: {{ $name }}-{{ . }}
  {{- include "rdmascope.metadata" $self | nindent 2 }}
  annotations: {{ toJson $aggregator.service.annotations }}
spec:
  type: {{ $aggregator.service.type }}
  # One whose disk is full is not ready, but still answers, and says why.
  publishNotReadyAddresses: true
  selector:
    statefulset.kubernetes.io/pod-name: {{ $name }}-{{ . }}
  ports:
    - {name: grpc, port: 7410, targetPort: grpc}
    - {name: https, port: 7411, targetPort: https}
{{- end }}
{{- if eq (int $aggregator.replicas) 2 }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: {{ $name }}
  {{- include "rdmascope.metadata" $self | nindent 2 }}
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {{- include "rdmascope.selector" $self | nindent 6 }}
{{- end }}
{{- end }}
