# Publishes MQTT and NATS for plants' readings. Neither is encrypted. To use it, add to .env:
# COMPOSE_FILE=docker-compose.yml:deploy/monitors/compose.yml
services:
  nats:
    ports: ["${MQTT_BIND:-127.0.0.1}:1883:1883", "${NATS_BIND:-127.0.0.1}:4222:4222"]
