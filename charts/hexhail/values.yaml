# Build it from the repository's Dockerfile.
image:
  repository: hexhail
  tag: ""  # By default the chart's appVersion.
  pullPolicy: IfNotPresent
imagePullSecrets: []
serviceAccountName: ""

# Any of docs/settings.md, for every process. Give `bootstrap` here or in hexhail.toml, over which these win.
settings:
  host: 0.0.0.0  # In a cluster with IPv6, "::".
  log_format: json

# Settings that are secret, such as sasl_password, api_key and webhooks.
secrets: {}
# Or a Secret of your own, whose keys are variables such as HEXHAIL_SASL_PASSWORD.
existingSecret: ""
# A Secret whose files, such as certificates, appear in /etc/hexhail-tls.
tlsSecret: ""
# Files in /etc/hexhail, by name. One named hexhail.toml is read as settings, and its boundaries go beside it.
files: {}

# Each of these may also have podAnnotations, nodeSelector, tolerations and affinity.
# With `storage` a pod has a volume of its own; without, its state is rebuilt from Kafka at each start.
gate:
  replicas: 2
  port: 9400
  resources: {requests: {cpu: 500m, memory: 256Mi}}
  scaling: {maxReplicas: 12, lag: 5000}
matcher:
  replicas: 2
  port: 9400
  resources: {requests: {cpu: 500m, memory: 384Mi}}
  scaling: {maxReplicas: 12, lag: 5000}
dispatcher:
  replicas: 2
  port: 9400
  resources: {requests: {cpu: 500m, memory: 384Mi}}
  storage: {size: 5Gi, className: ""}
  scaling: {maxReplicas: 6, lag: 5000}
api:
  enabled: true
  replicas: 2
  port: 8000
  metricsPort: 9400
  # A pod that is to stop serves on for so long, while the Service and any balancer stop sending it calls.
  drainSeconds: 15
  resources: {requests: {cpu: 500m, memory: 384Mi}}
  storage: {size: 20Gi, className: ""}
webhooks:
  # They run if `secrets` has webhooks. Set this if HEXHAIL_WEBHOOKS is in existingSecret instead.
  enabled: false
  replicas: 2
  port: 9400
  resources: {requests: {cpu: 100m, memory: 256Mi}}

# Scales each stage by its lag, from `replicas` up, to one process for each `lag` records. It needs KEDA, and a
# Prometheus that scrapes the pods and gives their series the labels `namespace` and `pod`.
autoscaling:
  enabled: false
  prometheusUrl: ""
