apiVersion: v2
name: rdmascope
description: Telemetry and diagnosis for fleets of RDMA hosts
type: application
version: 0.1.0
appVersion: 0.1.0
kubeVersion: '>=1.25.0-0'
