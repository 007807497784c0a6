{{/* These take a list of the root and a component: "agent" or "aggregator". */}}

{{- define "rdmascope.selector" -}}
app.kubernetes.io/name: rdmascope
app.kubernetes.io/instance: {{ (first .).Release.Name | quote }}
app.kubernetes.io/component: {{ last . }}
{{- end }}

{{- define "rdmascope.metadata" -}}
namespace: {{ (first .).Release.Namespace | quote }}
labels:
  {{- include "rdmascope.selector" . | nindent 2 }}
  app.kubernetes.io/managed-by: {{ (first .).Release.Service }}
{{- end }}

{{- define "rdmascope.image" -}}
{{- $root := first . }}
{{- $registry := required "image.registry must say where you pushed the images" $root.Values.image.registry }}
{{- $tag := (get $root.Values (last .)).tag | default $root.Chart.AppVersion }}
{{- printf "%s/rdmascope-%s:%s" $registry (last .) $tag | quote }}
{{- end }}

{{/* What the specs of both kinds of pod have. */}}
{{- define "rdmascope.pod" -}}
{{- $values := get (first .).Values (last .) -}}
automountServiceAccountToken: false
enableServiceLinks: false
imagePullSecrets: {{ toJson (first .).Values.image.pullSecrets }}
nodeSelector: {{ toJson (merge (dict "kubernetes.io/os" "linux") $values.nodeSelector) }}
tolerations: {{ toJson $values.tolerations }}
priorityClassName: {{ quote $values.priorityClassName }}
{{- end }}

{{/* A config file's text, from a map or from text. */}}
{{- define "rdmascope.config" -}}
{{- if kindIs "string" . }}{{ . }}{{ else }}{{ toYaml (. | default dict) }}{{ end }}
{{- end }}

{{/* For --aggregator. It takes the root. */}}
{{- define "rdmascope.aggregators" -}}
{{- $addresses := .Values.agent.aggregators }}
{{- if not $addresses }}
  {{- if not .Values.aggregator.enabled }}
    {{- fail "with aggregator.enabled off, agent.aggregators must list HOST:PORT" }}
  {{- end }}
  {{- range until (int .Values.aggregator.replicas) }}
    {{- $addresses = append $addresses (printf "%s-aggregator-%d.%s.svc:7410" $.Release.Name . $.Release.Namespace) }}
  {{- end }}
{{- end }}
{{- join "," $addresses }}
{{- end }}
