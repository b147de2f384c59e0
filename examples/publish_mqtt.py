"""Sends readings by MQTT. It needs only paho-mqtt.

Usage: publish_mqtt.py HOST:PORT MONITOR < FILE, with NATS_PLANT_PASSWORD set.
Each line of FILE is like {"timestamp": 1767225600, "fields": {"flux": 40.1, "tmp": 0.21}}.
"""

import os
import sys
import uuid

from paho.mqtt import publish

address, monitor = sys.argv[1:]
host, _, port = address.rpartition(":")
# With QoS 1, the server acknowledges each message when it has stored it.
publish.multiple(
    [
        {"topic": f"retentate_readings/{monitor}", "payload": line, "qos": 1}
        for line in sys.stdin.buffer
    ],
    hostname=host,
    port=int(port),
    client_id=uuid.uuid4().hex,
    auth={"username": "plant", "password": os.environ["NATS_PLANT_PASSWORD"]},
)
