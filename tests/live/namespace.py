"""An installation in a namespace of its own, on the cluster that kubectl is set to."""

import json
import os
import subprocess
import threading
import time
from contextlib import contextmanager

from tests.live import images
from tests.live.shell import run, say
from tests.servers import free_port, until
from tests.stack import Site, made_secrets

_PORTS = {"gateway": 50051, "workbench": 8765, "store": 9000, "nats": 4222}
# These let an overlay for several nodes fit on one small node.
_ASKING_LITTLE = {
    "target": {"kind": "Deployment|StatefulSet"},
    "patch": '[{"op": "add", "path": "/spec/template/spec/containers/0/resources/requests",'
    ' "value": {"cpu": "20m", "memory": "64Mi"}},'
    ' {"op": "add", "path": "/spec/template/spec/affinity", "value": {}}]',
}
_SMALL_STORE = {
    "target": {"kind": "StatefulSet", "name": "store"},
    "patch": '[{"op": "add", "path": "/spec/volumeClaimTemplates/0/spec/resources/requests/storage",'
    ' "value": "20Gi"}]',
}


class Namespace(Site):
    def __init__(self, folder, name):
        self.folder, self.name = folder / name, name
        self.folder.mkdir()
        super().__init__(made_secrets(self.folder / ".env"), {name: free_port() for name in _PORTS})
        self._forwards, self._closing = {}, threading.Event()

    def kubectl(self, *arguments):
        return run("kubectl", f"--namespace={self.name}", *arguments)

    def apply(self, source, overlay, tag):
        """Changes the overlay's namespace and images. Any but `small` is also made to ask for less."""
        names = {f"retentate/{name}": images.name_of(name, tag) for name in images.NAMES}
        names |= dict(images.stand_ins().values())
        kustomization = {
            "namespace": self.name,
            "resources": [os.path.relpath(source / "deploy/overlays" / overlay, self.folder)],
            "images": [
                dict(zip(("name", "newName", "newTag"), (old, *new.rsplit(":", 1)), strict=True))
                for old, new in names.items()
            ],
            "patches": [] if overlay == "small" else [_ASKING_LITTLE, _SMALL_STORE],
        }
        (self.folder / "kustomization.yaml").write_text(json.dumps(kustomization))
        self.kubectl("apply", "--warnings-as-errors", "--kustomize", self.folder)

    def pods(self, app=None):
        """Returns those that are not being deleted."""
        listed = self.kubectl(
            "get", "pods", "--output=json", f"--selector=app{f'={app}' if app else ''}"
        )
        return [p for p in json.loads(listed)["items"] if "deletionTimestamp" not in p["metadata"]]

    def wait_until_ready(self, what):
        start_s = time.monotonic()
        for workload in self.kubectl("get", "deployments,statefulsets", "--output=name").split():
            self.kubectl("rollout", "status", workload, "--timeout=10m")
        pods = self.pods()
        restarts = sum(c["restartCount"] for p in pods for c in p["status"]["containerStatuses"])
        say(
            f"{what}: {len(pods)} pods ready in {time.monotonic() - start_s:.0f} s, after {restarts} restarts"
        )

    def throw(self, app, grace_s, choice):
        """Deletes one of an app's pods, once one has started. After its grace, it is killed."""

        def started():
            states = ((p, p["status"].get("containerStatuses", [{}])[0]) for p in self.pods(app))
            names = [pod["metadata"]["name"] for pod, state in states if state.get("started")]
            return sorted(names) or time.sleep(0.5)

        names = until(started, 600)
        options = [f"--grace-period={grace_s}", "--wait=false", "--ignore-not-found"]
        self.kubectl("delete", "pod", names[choice % len(names)], *options)

    def supervise(self):
        """The cluster does this itself."""

    def forward(self):
        for name in _PORTS:
            threading.Thread(target=self._keep_forwarding, args=[name], daemon=True).start()

    def _keep_forwarding(self, name):
        """A forwarded port leads to one pod, and ends with it."""
        ports = f"{self.ports[name]}:{_PORTS[name]}"
        command = ["kubectl", f"--namespace={self.name}", "port-forward", f"service/{name}", ports]
        while not self._closing.wait(0.3):
            self._forwards[name] = subprocess.Popen(
                command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
            )
            self._forwards[name].wait()

    def close(self):
        self._closing.set()
        time.sleep(0.3)
        for process in self._forwards.values():
            process.kill()


@contextmanager
def namespace(folder, name):
    site = Namespace(folder, name)
    run("kubectl", "create", "namespace", name)
    try:
        site.kubectl("label", "namespace", name, "pod-security.kubernetes.io/enforce=restricted")
        site.kubectl(
            "create", "secret", "generic", "retentate", f"--from-env-file={site.folder}/.env"
        )
        site.forward()
        yield site
    except Exception:
        print(site.kubectl("get", "pods"))
        logs = ["logs", "--selector=role=service", "--prefix", "--tail=25", "--ignore-errors"]
        subprocess.run(["kubectl", f"--namespace={name}", *logs])
        raise
    finally:
        site.close()
        run("kubectl", "delete", "namespace", name)
