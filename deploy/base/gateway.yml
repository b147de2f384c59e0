# Traefik's routes, by gRPC service name. It is a Go template, filled in from the environment.
{{ $apis := dict "flux-model" "FluxModel" "rsm-designer" "RsmDesigner" "optimizer" "Optimizer" "distillation-model" "DistillationModel" "image-gan" "ImageGan" "image-analytics" "ImageAnalytics" "data-ingest" "" }}
http:
  routers:
{{- range $name, $api := $apis }}
    {{ $name }}:
      # data-ingest takes the rest: the catalogue, operations, health and reflection.
      rule: PathPrefix(`/{{ if $api }}retentate.v1.{{ $api }}Service/{{ end }}`)
      service: {{ $name }}
      entryPoints: [grpc]
{{- if env "RETENTATE_TLS_CERT" }}
      tls: {}
{{- end }}
{{- end }}
  # Traefik keeps one connection to an address, which ends at one replica. So each service gets 16,
  # and calls take them in turn.
  serversTransports:
{{- range $lane := until 16 }}
    lane{{ $lane }}: { forwardingTimeouts: { dialTimeout: 5s } }
{{- end }}
  services:
{{- range $name, $api := $apis }}
    {{ $name }}:
      weighted:
        services:
{{- range $lane := until 16 }}
          - name: {{ $name }}-{{ $lane }}
{{- end }}
{{- range $lane := until 16 }}
    {{ $name }}-{{ $lane }}:
      loadBalancer:
        serversTransport: lane{{ $lane }}
        servers:
          - url: {{ env (printf "RETENTATE_%s_SERVER" ($name | upper | replace "-" "_")) | replace "grpc://" "h2c://" }}
{{- end }}
{{- end }}
{{- if env "RETENTATE_TLS_CERT" }}
tls:
  stores:
    default:
      defaultCertificate:
        certFile: {{ env "RETENTATE_TLS_CERT" }}
        keyFile: {{ env "RETENTATE_TLS_KEY" }}
{{- end }}
