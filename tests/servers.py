"""Real NATS, MinIO and Retentate processes, on free loopback ports."""

import itertools
import json
import os
import secrets
import shutil
import socket
import subprocess
import sys
import time
import urllib.request
from contextlib import contextmanager, suppress
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[1]
RETENTATE = str(Path(sys.executable).with_name("retentate"))
_PORTS = itertools.count(10_000 + os.getpid() % 40 * 500)


def program(name):
    path = shutil.which(name, path=f"{ROOT / '.tools/bin'}{os.pathsep}{os.environ['PATH']}")
    if path is None:
        stop = pytest.fail if os.environ.get("CI") else pytest.skip
        stop(f"{name} is missing; scripts/get-tools gets it")
    return path


def free_port():
    """From below the range that outgoing connections use, so that a server can come back to it."""
    while True:
        with socket.socket() as probe, suppress(OSError):
            probe.bind(("127.0.0.1", next(_PORTS)))
            return probe.getsockname()[1]


def until(condition, timeout_s=60):
    """Returns the first true result. A refused connection counts as false."""
    deadline = time.monotonic() + timeout_s
    while time.monotonic() < deadline:
        try:
            if result := condition():
                return result
        except OSError:
            pass
        time.sleep(0.05)
    raise AssertionError("The condition never came true.")


@contextmanager
def running(command, env=None, **options):
    process = subprocess.Popen(command, env={**os.environ, **(env or {})}, **options)
    try:
        yield process
    finally:
        process.terminate()
        try:
            process.communicate(timeout=30)
        except subprocess.TimeoutExpired:
            process.kill()
            process.communicate()


def healthy(url):
    with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(url, timeout=2) as reply:
        return reply.status == 200


@contextmanager
def nats_server(folder):
    port, monitor = free_port(), free_port()
    command = [program("nats-server"), "-js", "-a", "127.0.0.1", "-sd", folder]
    with running([*command, "-p", str(port), "-m", str(monitor)], stderr=subprocess.DEVNULL):
        until(lambda: healthy(f"http://127.0.0.1:{monitor}/healthz"))
        yield f"nats://127.0.0.1:{port}"


@contextmanager
def minio_server(folder, nats_url=None):
    """Yields the RETENTATE_S3_* variables. Given NATS, it sends bucket events there."""
    address, secret = f"127.0.0.1:{free_port()}", secrets.token_hex(12)
    env = {
        "MINIO_ROOT_USER": "tests",
        "MINIO_ROOT_PASSWORD": secret,
        "MINIO_UPDATE": "off",
        "MINIO_CALLHOME_ENABLE": "off",
        "MINIO_BROWSER": "off",
    }
    if nats_url:
        target = {
            "ENABLE": "on",
            "ADDRESS": nats_url.removeprefix("nats://"),
            "SUBJECT": "minio.events",
        }
        target |= {"JETSTREAM": "on", "QUEUE_DIR": str(folder / "events")}
        env |= {f"MINIO_NOTIFY_NATS_{name}_PRIMARY": value for name, value in target.items()}
    command = [program("minio"), "server", folder / "data", "--certs-dir", folder / "certs"]
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    with running([*command, "--address", address], env, **quiet):
        until(lambda: healthy(f"http://{address}/minio/health/cluster"))
        yield {
            "RETENTATE_S3_ENDPOINT": f"http://{address}",
            "RETENTATE_S3_ACCESS_KEY": "tests",
            "RETENTATE_S3_SECRET_KEY": secret,
        }


@contextmanager
def served(service, env, port=0, **options):
    """Yields the process and the address of `retentate serve`."""
    command = [RETENTATE, "serve", service, "--port", str(port)]
    with running(command, env, stdout=subprocess.PIPE, text=True, **options) as process:
        line = process.stdout.readline()
        assert line, f"{service} did not start"
        yield process, json.loads(line)["address"]


def retentate(*arguments, env=None, code=0):
    done = subprocess.run(
        [RETENTATE, *map(str, arguments)],
        env={**os.environ, **(env or {})},
        capture_output=True,
        encoding="utf-8",
        timeout=400,
    )
    assert done.returncode == code, done.stderr
    assert "Traceback" not in done.stderr
    return done
