{{- define "hexhail.name" -}}
{{- ternary .Release.Name (printf "%s-hexhail" .Release.Name) (contains "hexhail" .Release.Name) | trunc 40 | trimSuffix "-" -}}
{{- end -}}

{{/* Takes the chart's context and a process's name. */}}
{{- define "hexhail.labels" -}}
app.kubernetes.io/name: hexhail
app.kubernetes.io/instance: {{ (first .).Release.Name | quote }}
app.kubernetes.io/component: {{ last . }}
{{- end -}}

{{/* Settings as variables. All but text goes through JSON, or a large number would get an exponent. */}}
{{- define "hexhail.variables" -}}
{{- $variables := dict -}}
{{- range $name, $value := . -}}
{{- if not (kindIs "invalid" $value) -}}
{{- $_ := set $variables (printf "HEXHAIL_%s" (upper $name)) (ternary $value (toJson $value) (kindIs "string" $value)) -}}
{{- end -}}
{{- end -}}
{{- toYaml $variables -}}
{{- end -}}

{{/* The format of the records that this version's stages exchange. */}}
{{- define "hexhail.format" -}}2{{- end -}}

{{/*
Takes the chart's context and a workload's name. A rolling update would run two formats side by side,
and the old pods would then crash until each is replaced. A workload with no annotation is of format 1.
*/}}
{{- define "hexhail.refuseOtherFormat" -}}
{{- $release := (first .).Release -}}
{{- $name := last . -}}
{{- range $kind := list "Deployment" "StatefulSet" -}}
{{- with lookup "apps/v1" $kind $release.Namespace $name -}}
{{- $running := dig "metadata" "annotations" "hexhail/format" "1" . -}}
{{- if ne $running (include "hexhail.format" .) -}}
{{- $stop := printf "kubectl delete deployment,statefulset --cascade=foreground -n %s -l app.kubernetes.io/name=hexhail,app.kubernetes.io/instance=%s" $release.Namespace $release.Name -}}
{{- fail (printf "%s is of format %s, and cannot run beside this version. Stop the old processes, which keeps their volumes, and then upgrade again: %s" $name $running $stop) -}}
{{- end -}}
{{- end -}}
{{- end -}}
{{- end -}}
