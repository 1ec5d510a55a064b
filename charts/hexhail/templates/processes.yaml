{{- range $process := list "gate" "matcher" "dispatcher" "api" "webhooks" }}
{{- $own := get $.Values $process }}
{{- $isApi := eq $process "api" }}
{{- $isStage := has $process (list "gate" "matcher" "dispatcher") }}
{{- if or $isStage $own.enabled (and (eq $process "webhooks") $.Values.secrets.webhooks) }}
{{- $shared := include "hexhail.name" $ }}
{{- $name := printf "%s-%s" $shared $process }}
{{- $labels := include "hexhail.labels" (list $ $process) }}
{{- $metricsPort := int ($own.metricsPort | default $own.port) }}
{{- $probed := ternary "http" "metrics" $isApi }}
{{- $drainSeconds := int $own.drainSeconds }}
{{- include "hexhail.refuseOtherFormat" (list $ $name) }}
---
apiVersion: apps/v1
kind: {{ ternary "Deployment" "StatefulSet" (empty $own.storage) }}
metadata:
  name: {{ $name }}
  labels: {{- $labels | nindent 4 }}
  annotations:
    hexhail/format: {{ include "hexhail.format" $ | quote }}
spec:
  {{- if not (and $isStage $.Values.autoscaling.enabled) }}
  replicas: {{ $own.replicas }}
  {{- end }}
  selector:
    matchLabels: {{- $labels | nindent 6 }}
  {{- with $own.storage }}
  serviceName: {{ $name }}
  podManagementPolicy: Parallel
  volumeClaimTemplates:
    - metadata: {name: state}
      spec:
        accessModes: [ReadWriteOnce]
        resources: {requests: {storage: {{ .size | quote }}}}
        {{- with .className }}
        storageClassName: {{ quote . }}
        {{- end }}
  {{- end }}
  template:
    metadata:
      labels: {{- $labels | nindent 8 }}
      annotations:
        checksum/settings: {{ list $.Values.settings $.Values.secrets $.Values.files | toJson | sha256sum | quote }}
        prometheus.io/scrape: "true"
        prometheus.io/port: {{ quote $metricsPort }}
        {{- with $own.podAnnotations }}{{ toYaml . | nindent 8 }}{{ end }}
    spec:
      enableServiceLinks: false
      terminationGracePeriodSeconds: {{ add 30 $drainSeconds }}
      securityContext:
        runAsNonRoot: true
        runAsUser: 1000
        fsGroup: 1000
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: {type: RuntimeDefault}
      {{- range $field, $value := merge (pick $own "nodeSelector" "tolerations" "affinity") (pick $.Values "imagePullSecrets" "serviceAccountName") }}
      {{- with $value }}
      {{ $field }}: {{ toJson . }}
      {{- end }}
      {{- end }}
      containers:
        - name: {{ $process }}
          image: "{{ $.Values.image.repository }}:{{ $.Values.image.tag | default $.Chart.AppVersion }}"
          imagePullPolicy: {{ $.Values.image.pullPolicy }}
          command: [hexhail]
          args: {{ ternary (list "api") (list "run" $process) $isApi | toJson }}
          envFrom:
            - configMapRef: {name: {{ $shared }}}
            - secretRef: {name: {{ $shared }}}
            {{- with $.Values.existingSecret }}
            - secretRef: {name: {{ quote . }}}
            {{- end }}
          env:
            - {name: HEXHAIL_STATE_DIR, value: /state}
            {{- if $isApi }}
            - {name: HEXHAIL_API_PORT, value: {{ int $own.port | quote }}}
            - {name: HEXHAIL_API_METRICS_PORT, value: {{ quote $metricsPort }}}
            {{- else }}
            - {name: HEXHAIL_METRICS_PORT, value: {{ quote $metricsPort }}}
            {{- end }}
            {{- if hasKey $.Values.files "hexhail.toml" }}
            - {name: HEXHAIL_CONFIG, value: /etc/hexhail/hexhail.toml}
            {{- end }}
          ports:
            - {name: metrics, containerPort: {{ $metricsPort }}}
            {{- if $isApi }}
            - {name: http, containerPort: {{ int $own.port }}}
            {{- end }}
          startupProbe:
            httpGet: {path: /healthz, port: {{ $probed }}}
            periodSeconds: 2
            failureThreshold: 300
          livenessProbe:
            httpGet: {path: /healthz, port: {{ $probed }}}
            timeoutSeconds: 5
          readinessProbe:
            httpGet: {path: /readyz, port: {{ $probed }}}
            periodSeconds: 5
            timeoutSeconds: 3
          {{- if $drainSeconds }}
          lifecycle:
            preStop:
              exec: {command: [sleep, {{ quote $drainSeconds }}]}
          {{- end }}
          resources: {{ toJson $own.resources }}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: state, mountPath: /state}
            - {name: tmp, mountPath: /tmp}
            - {name: files, mountPath: /etc/hexhail, readOnly: true}
            {{- if $.Values.tlsSecret }}
            - {name: tls, mountPath: /etc/hexhail-tls, readOnly: true}
            {{- end }}
      volumes:
        - {name: tmp, emptyDir: {}}
        - {name: files, configMap: {name: {{ $shared }}-files}}
        {{- if not $own.storage }}
        - {name: state, emptyDir: {}}
        {{- end }}
        {{- with $.Values.tlsSecret }}
        - {name: tls, secret: {secretName: {{ quote . }}}}
        {{- end }}
---
apiVersion: v1
kind: Service
metadata:
  name: {{ $name }}
  labels: {{- $labels | nindent 4 }}
spec:
  selector: {{- $labels | nindent 4 }}
  {{- if not $isApi }}
  clusterIP: None
  {{- end }}
  ports:
    - {name: {{ $probed }}, port: {{ int $own.port }}, targetPort: {{ $probed }}}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: {{ $name }}
spec:
  maxUnavailable: 1
  # While Kafka is away no pod is ready, and that must not keep a node from being drained.
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {{- $labels | nindent 6 }}
{{- end }}
{{- end }}
