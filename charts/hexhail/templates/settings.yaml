{{- $name := include "hexhail.name" . }}
{{- $secrets := deepCopy .Values.secrets }}
{{- if or .Values.settings.webhooks (regexMatch `(?m)^\s*\[?\s*["']?webhooks["']?\s*[.=\]]` (get .Values.files "hexhail.toml")) }}
{{- fail "webhooks hold secrets, and `settings` and `files` become ConfigMaps: put them in secrets.webhooks" }}
{{- end }}
{{- $inFile := regexMatch `(?m)^\s*["']?api_(key|jwks_url)["']?\s*=` (get .Values.files "hexhail.toml") }}
{{- if and .Values.api.enabled (not (or $secrets.api_key .Values.settings.api_key .Values.settings.api_jwks_url $inFile)) }}
{{- /* The API serves no network without a login, so a key is made once and then kept. One in existingSecret wins over it. */}}
{{- $kept := dig "data" "HEXHAIL_API_KEY" "" (lookup "v1" "Secret" .Release.Namespace $name) | b64dec }}
{{- $_ := set $secrets "api_key" ($kept | default (randAlphaNum 48)) }}
{{- end }}
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ $name }}
data: {{- include "hexhail.variables" .Values.settings | nindent 2 }}
---
apiVersion: v1
kind: Secret
metadata:
  name: {{ $name }}
data:
  {{- range $variable, $value := include "hexhail.variables" $secrets | fromYaml }}
  {{ $variable }}: {{ b64enc $value | quote }}
  {{- end }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ $name }}-files
data: {{- toYaml .Values.files | nindent 2 }}
