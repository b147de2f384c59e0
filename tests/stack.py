"""The Compose file's containers as processes on loopback, each with the environment that it is given."""

import json
import os
import re
import shutil
import signal
import subprocess
import time
from contextlib import contextmanager

import grpc
import trustme
from grpc_health.v1 import health_pb2, health_pb2_grpc
from minio import Minio

from retentate.runtime.registry import SERVICES
from tests.balancer import Balancer
from tests.servers import RETENTATE, ROOT, free_port, healthy, program, until


def made_secrets(file):
    subprocess.run([ROOT / "scripts/secrets", file], check=True)
    return dict(line.split("=") for line in file.read_text().split())


def compose_config(folder, **variables):
    """Returns the secrets, and the file as Compose resolves it with them."""
    secrets = made_secrets(folder / ".env")
    command = [
        program("docker-compose"),
        "--env-file",
        folder / ".env",
        "config",
        "--format",
        "json",
    ]
    resolved = subprocess.check_output(
        command, cwd=ROOT, env={"PATH": os.environ["PATH"], **variables}
    )
    return secrets, json.loads(resolved)


class Site:
    """An installation that is reached on loopback. `ports` are by container."""

    def __init__(self, secrets, ports):
        self.secrets, self.ports = secrets, ports
        self.address, self.token = f"127.0.0.1:{ports['gateway']}", secrets["RETENTATE_TOKEN"]
        self.client_env = {"RETENTATE_SERVER": self.address, "RETENTATE_TOKEN": self.token}

    def bucket(self, user="uploader", secret="RETENTATE_UPLOADER_SECRET_KEY"):
        return Minio(
            endpoint=f"127.0.0.1:{self.ports['store']}",
            access_key=user,
            secret_key=self.secrets[secret],
            secure=False,
        )


class Stack(Site):
    """Only addresses and paths are changed. `settings` adds to the services' environment.

    Replicated, it is as that overlay: three NATS nodes and two of each service, behind one address each.
    """

    def __init__(self, folder, settings, tls, replicated=False):
        self.folder, self.settings, self.processes = folder, settings, {}
        secrets, config = compose_config(folder, **({"GATEWAY_TLS": str(folder)} if tls else {}))
        self.containers = config["services"]
        names = (*SERVICES, "nats", "store", "gateway", "ping")
        super().__init__(secrets, {name: free_port() for name in names})
        self.metrics_ports, self.balancer = {}, None
        self.nodes = ["nats#0", "nats#1", "nats#2"] if replicated else ["nats"]
        self.replicas = (
            [f"{name}#{n}" for name in SERVICES for n in (0, 1)] if replicated else list(SERVICES)
        )
        for name in (*self.nodes, *self.replicas):
            for port in (name, f"{name} monitor", f"{name} route", f"{name} mqtt"):
                self.ports.setdefault(port, free_port())
        if replicated:
            pods = [
                (name.partition("#")[0], self.ports[name]) for name in (*self.nodes, *self.replicas)
            ]
            self.balancer = Balancer(
                {self.ports[name]: [port for own, port in pods if own == name] for name, _ in pods}
            )
        if tls:
            authority = trustme.CA()
            certificate = authority.issue_cert("127.0.0.1")
            authority.cert_pem.write_to_path(folder / "ca.pem")
            certificate.cert_chain_pems[0].write_to_path(folder / "tls.crt")
            certificate.private_key_pem.write_to_path(folder / "tls.key")
            self.client_env["RETENTATE_TLS_CA"] = str(folder / "ca.pem")

    def local(self, text):
        text = re.sub(
            r"([a-z-]+):(?:50051|4222|9000)\b", lambda m: f"127.0.0.1:{self.ports[m[1]]}", text
        )
        paths = {
            "/etc/gateway-tls": self.folder,
            "/etc/gateway": ROOT / "deploy/base",
            "/data": self.folder / "store",
            "/tmp": self.folder,
        }
        for inside, outside in paths.items():
            if text.startswith(inside):
                return text.replace(inside, str(outside), 1)
        own = {":9000": "store", ":50051": "gateway", ":8080": "ping"}
        return f"127.0.0.1:{self.ports[own[text]]}" if text in own else text

    def environment(self, name):
        return {
            key: self.local(value) for key, value in self.containers[name]["environment"].items()
        }

    def start(self, name):
        """A replica is named like `flux-model#1`."""
        container = name.partition("#")[0]
        env = {
            "PATH": os.environ["PATH"],
            "PYTHONPATH": os.environ.get("PYTHONPATH", ""),
            "HOME": str(self.folder),
        }
        env |= self.environment(container)
        if container in SERVICES:
            self.metrics_ports[name] = free_port()
            env |= self.settings | {"RETENTATE_METRICS_PORT": str(self.metrics_ports[name])}
            command = [RETENTATE, "serve", container, "--port", str(self.ports[name])]
        elif container == "nats":
            env |= {"NODE_NAME": name.replace("#", "-"), "ROUTE_PASSWORD": env["NATS_PASSWORD"]}
            for number, node in enumerate(self.nodes):
                route = f"route:{env['NATS_PASSWORD']}@127.0.0.1:{self.ports[f'{node} route']}"
                env[f"ROUTE_{number}"] = f"nats://{route}"
            command = [program("nats-server"), "--config", self._nats_config(name)]
        elif name == "store":
            command = [program("minio"), *map(self.local, self.containers[name]["command"])]
        else:
            command = (
                [RETENTATE, *self.containers[name]["command"][1:]]
                if name == "setup"
                else [program("traefik")]
            )
        with (self.folder / f"{name}.log").open("a") as log:
            self.processes[name] = subprocess.Popen(command, env=env, stdout=log, stderr=log)

    def kill(self, name):
        self.processes[name].kill()
        self.processes[name].wait()

    def throw(self, what, whom, seconds):
        if whom.startswith("nats"):  # three nodes promise to outlast the loss of one at a time
            until(lambda: all(healthy(f"{self.monitor(node)}/healthz") for node in self.nodes), 180)
        for name in whom.split():
            if what == "freeze":
                os.kill(self.processes[name].pid, signal.SIGSTOP)
            else:
                self.kill(name)
            if what == "lose":
                shutil.rmtree(self.folder / name)
        time.sleep(seconds)
        for name in whom.split():
            if what == "freeze":
                os.kill(self.processes[name].pid, signal.SIGCONT)

    def supervise(self):
        """Restarts whatever has stopped, as Compose and Kubernetes do."""
        for name, process in list(self.processes.items()):
            if name != "setup" and process.poll() is not None:
                self.start(name)

    def health(self, name, service=""):
        with grpc.insecure_channel(
            f"127.0.0.1:{self.ports[name]}", [("grpc.enable_http_proxy", 0)]
        ) as channel:
            request = health_pb2.HealthCheckRequest(service=service)
            try:
                return health_pb2_grpc.HealthStub(channel).Check(request, timeout=5).status == 1
            except grpc.RpcError:
                return False

    def log(self, name):
        return (self.folder / f"{name}.log").read_text("utf-8")

    def monitor(self, node):
        return f"http://127.0.0.1:{self.ports[f'{node} monitor']}"

    def up(self):
        for node in self.nodes:
            self.start(node)
        until(lambda: all(healthy(f"{self.monitor(node)}/healthz") for node in self.nodes))
        self.start("store")
        until(lambda: healthy(f"http://127.0.0.1:{self.ports['store']}/minio/health/cluster"))
        self.start("setup")
        assert self.processes["setup"].wait() == 0, self.log("setup")
        for name in ("gateway", *self.replicas):
            self.start(name)
        until(
            lambda: (
                all(map(self.health, self.replicas))
                and healthy(f"http://127.0.0.1:{self.ports['ping']}/ping")
            ),
            180,
        )

    def _nats_config(self, node):
        changes = {
            "0.0.0.0:4222": f"127.0.0.1:{self.ports[node]}",
            "0.0.0.0:8222": f"127.0.0.1:{self.ports[f'{node} monitor']}",
            "0.0.0.0:6222": f"127.0.0.1:{self.ports[f'{node} route']}",
            "0.0.0.0:1883": f"127.0.0.1:{self.ports[f'{node} mqtt']}",
            '"/data"': f'"{self.folder / node}"',
        }
        (folder := self.folder / f"{node} config").mkdir(exist_ok=True)
        for file in ("bundled/nats.conf", "replicated/cluster.conf"):
            text = (ROOT / "deploy/overlays" / file).read_text()
            for old, new in changes.items():
                text = text.replace(old, new)
            (folder / file.partition("/")[2]).write_text(text)
        return folder / ("cluster.conf" if self.balancer else "nats.conf")


@contextmanager
def stack(folder, *, tls=False, replicated=False, kind=Stack, **settings):
    variables = {f"RETENTATE_{key.upper()}": str(value) for key, value in settings.items()}
    made = kind(folder, variables, tls, replicated)
    try:
        made.up()
        yield made
    finally:
        for process in made.processes.values():
            process.kill()
            process.wait()
        if made.balancer:
            made.balancer.close()
