# scripts/up makes the secrets in .env, and starts this.
name: retentate

x-confined: &confined
  restart: unless-stopped
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  logging: { options: { max-size: 20m, max-file: "5" } }

# Nothing waits for a health check, and each one takes CPU.
x-seldom: &seldom { interval: 60s, timeout: 10s, start_period: 60s }

x-store-access: &store-access
  RETENTATE_S3_ENDPOINT: http://store:9000
  RETENTATE_S3_ACCESS_KEY: retentate
  RETENTATE_S3_SECRET_KEY: ${RETENTATE_S3_SECRET_KEY:?run scripts/up}

x-service: &service
  <<: *confined
  init: true
  stop_grace_period: 30s
  tmpfs: [/tmp]
  env_file: deploy/base/addresses.env
  environment: &service-settings
    <<: *store-access
    RETENTATE_TOKEN: ${RETENTATE_TOKEN:?run scripts/up}
    RETENTATE_NATS_URL: nats://retentate:${NATS_PASSWORD:?run scripts/up}@nats:4222
    RETENTATE_METRICS_PORT: "9090"
    # Docker may hand containers a company's proxy, which calls between services must not use.
    no_grpc_proxy: &services data-ingest,flux-model,rsm-designer,optimizer,distillation-model,image-gan,image-analytics
  depends_on:
    setup: { condition: service_completed_successfully }
  healthcheck:
    <<: *seldom
    # It reads one metric with bash, since starting Python would cost a hundred times as much.
    test:
      - CMD
      - bash
      - -c
      - >-
        exec 3<>/dev/tcp/127.0.0.1/9090
        && printf 'GET /?name[]=retentate_ready HTTP/1.0\r\n\r\n' >&3
        && grep -q '^retentate_ready 1' <&3

services:
  data-ingest:
    <<: *service
    image: retentate/data-ingest:0.3.0
    build: { context: ., args: { SERVICE: data-ingest } }
    # An uploaded zip waits here, and may be too large for memory.
    tmpfs: []
    volumes: ["zips:/tmp"]

  flux-model:
    <<: *service
    image: retentate/flux-model:0.3.0
    build: { context: ., args: { SERVICE: flux-model } }
    environment:
      <<: *service-settings
      RETENTATE_ALERT_URLS: ${RETENTATE_ALERT_URLS:-}

  rsm-designer:
    <<: *service
    image: retentate/rsm-designer:0.3.0
    build: { context: ., args: { SERVICE: rsm-designer } }

  optimizer:
    <<: *service
    image: retentate/optimizer:0.3.0
    build: { context: ., args: { SERVICE: optimizer } }

  distillation-model:
    <<: *service
    image: retentate/distillation-model:0.3.0
    build: { context: ., args: { SERVICE: distillation-model } }

  image-gan:
    <<: *service
    image: retentate/image-gan:0.3.0
    build: { context: ., args: { SERVICE: image-gan } }

  image-analytics:
    <<: *service
    image: retentate/image-analytics:0.3.0
    build: { context: ., args: { SERVICE: image-analytics } }

  workbench:
    <<: *confined
    image: retentate/workbench:0.3.0
    build: { context: ., args: { SERVICE: workbench } }
    command: [retentate, ui, --host, 0.0.0.0, --port, "8765"]
    init: true
    volumes: ["drops:/tmp"]
    env_file: deploy/base/addresses.env
    environment:
      RETENTATE_TOKEN: ${RETENTATE_TOKEN:?run scripts/up}
      RETENTATE_UI_HOSTS: ${WORKBENCH_HOSTS:-}
      no_grpc_proxy: *services
    ports: ["${WORKBENCH_BIND:-127.0.0.1}:8765:8765"]
    healthcheck:
      <<: *seldom
      test: [CMD, bash, -c, "exec 3<>/dev/tcp/127.0.0.1/8765"]

  setup:
    <<: *confined
    restart: on-failure:10
    build: { context: ., args: { SERVICE: data-ingest } }
    command: [retentate, store, setup]
    environment:
      <<: *store-access
      MINIO_ROOT_USER: admin
      MINIO_ROOT_PASSWORD: ${MINIO_ROOT_PASSWORD:?run scripts/up}
      RETENTATE_UPLOADER_SECRET_KEY: ${RETENTATE_UPLOADER_SECRET_KEY:?run scripts/up}
    depends_on: [store]

  gateway:
    <<: *confined
    image: traefik:v3.7.1
    # The user who owns the TLS key, if there is one.
    user: ${GATEWAY_USER:-65532}
    env_file: [deploy/base/addresses.env, deploy/base/gateway.env]
    environment:
      RETENTATE_TLS_CERT: ${GATEWAY_TLS:+/etc/gateway-tls/tls.crt}
      RETENTATE_TLS_KEY: ${GATEWAY_TLS:+/etc/gateway-tls/tls.key}
    volumes:
      - ./deploy/base/gateway.yml:/etc/gateway/gateway.yml:ro,z
      - ${GATEWAY_TLS:-./deploy/base}:/etc/gateway-tls:ro
    ports: ["${GATEWAY_BIND:-127.0.0.1}:50051:50051"]
    healthcheck:
      <<: *seldom
      test: [CMD, wget, -q, -Y, "off", --spider, "http://127.0.0.1:8080/ping"]

  nats:
    <<: *confined
    image: nats:2.15.3-alpine
    command: [nats-server, --config, /etc/nats/nats.conf]
    environment:
      NATS_PASSWORD: ${NATS_PASSWORD:?run scripts/up}
      NATS_MINIO_PASSWORD: ${NATS_MINIO_PASSWORD:?run scripts/up}
      NATS_PLANT_PASSWORD: ${NATS_PLANT_PASSWORD:?run scripts/up}
    volumes: ["nats:/data", "./deploy/overlays/bundled/nats.conf:/etc/nats/nats.conf:ro,z"]
    healthcheck:
      <<: *seldom
      test: [CMD, wget, -q, -Y, "off", --spider, "http://127.0.0.1:8222/healthz"]

  store:
    <<: *confined
    image: ${STORE_IMAGE:-pgsty/silo:RELEASE.2026-11-12T00-00-00Z@sha256:c20d112390b9a9ce8c11b8af95ad35bcaa62f4759663c09c936cd8d2b511f329}
    command: [server, /data/objects, --address, ":9000", --certs-dir, /tmp/certs]
    env_file: deploy/overlays/bundled/store.env
    environment:
      MINIO_ROOT_PASSWORD: ${MINIO_ROOT_PASSWORD:?run scripts/up}
      MINIO_NOTIFY_NATS_PASSWORD_PRIMARY: ${NATS_MINIO_PASSWORD:?run scripts/up}
      MC_CONFIG_DIR: /tmp/mc
    volumes: ["store:/data"]
    tmpfs: [/tmp]
    ports: ["${STORE_BIND:-127.0.0.1}:9000:9000"]
    depends_on: [nats]
    healthcheck:
      <<: *seldom
      test: [CMD, mc, ready, local]

volumes:
  nats:
  store:
  zips:
  drops:
