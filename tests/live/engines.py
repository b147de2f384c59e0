"""A Docker engine and a cluster of one node, for a Debian 12 machine that has neither. It needs root.

`python -m tests.live.engines COMMAND...` runs the command beside them, in network, mount and process
namespaces of its own. Nothing inside can reach another machine, and all of it ends with the command.
"""

import json
import os
import secrets
import shutil
import subprocess
import sys
import tempfile
from contextlib import suppress
from pathlib import Path

import trustme

from tests.live import downloads
from tests.live.downloads import KEPT
from tests.live.shell import run, say
from tests.servers import ROOT, until

_NODE, _WHEELS_PORT = "10.200.0.1", 8000
_PODS, _SERVICES = "10.244.0.0/24", "10.96.0.0/24"
_CONTAINERD = "/run/containerd/containerd.sock"
_CGROUP = "retentate-live"
_PAUSE = "retentate-live/pause:1"
# The engines would change these for the whole machine, so they are given plain files in their place.
_KERNEL_SETTINGS = """
    vm/overcommit_memory vm/panic_on_oom kernel/panic kernel/panic_on_oops
    kernel/keys/root_maxkeys kernel/keys/root_maxbytes
"""


def _outside(command):
    downloads.fetch()
    cgroups = Path("/sys/fs/cgroup")
    before = set(cgroups.glob("*/*/"))
    apart = ["unshare", "--net", "--mount", "--pid", "--fork", "--kill-child", "--mount-proc"]
    try:
        with tempfile.TemporaryDirectory(prefix="retentate-live-") as folder:
            inner = [sys.executable, "-m", "tests.live.engines", "--inside", folder, *command]
            # The first process must collect those whose parents have ended.
            return subprocess.call([*apart, KEPT / "debian/usr/bin/tini", "--", *inner], cwd=ROOT)
    finally:
        for made in set(cgroups.glob("*/*/")) - before:
            if made.name in (_CGROUP, "k8s.io"):
                for group, _, _ in os.walk(made, topdown=False):
                    with suppress(OSError):
                        Path(group).rmdir()


def _inside(folder, command):
    os.chdir(folder)
    Path(folder).chmod(0o755)
    _isolate()
    _start_docker()
    _start_cluster()
    _make_stand_ins()
    _start(sys.executable, "-m", "http.server", _WHEELS_PORT, "--directory", KEPT / "wheels")
    index = f"--no-index --trusted-host {_NODE} --find-links http://{_NODE}:{_WHEELS_PORT}/"
    os.environ |= {
        "LIVE_BASE": "retentate-live/base:1",
        "LIVE_PIP_OPTIONS": index,
        "LIVE_STAND_INS": "retentate-live",
        "LIVE_LOAD": f"ctr --address {_CONTAINERD} --namespace k8s.io images import -",
    }
    say("The engines are up")
    return subprocess.call(command, cwd=ROOT)


def _start(program, *arguments):
    with Path(f"{Path(program).name}.log").open("w") as log:
        subprocess.Popen([program, *map(str, arguments)], stdout=log, stderr=log)


def _succeeds(*command):
    return subprocess.run(command, capture_output=True).returncode == 0


def _written(name, content):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_text(content if isinstance(content, str) else json.dumps(content))
    return Path(name).resolve()


def _isolate():
    run("mount", "--types=overlay", "overlay", f"--options=lowerdir={KEPT}/debian/usr:/usr", "/usr")
    for place in ("/run", "/var/lib", "/var/log"):
        Path(own := f"root{place}").mkdir(parents=True)
        run("mount", "--bind", own, place)
    for name in _KERNEL_SETTINGS.split():
        own = _written(f"kernel/{name}", Path("/proc/sys", name).read_text())
        run("mount", "--bind", own, f"/proc/sys/{name}")
    network = f"""
        link set lo up
        link add node type veth peer name nowhere
        address add {_NODE}/24 dev node
        link set node up
        link set nowhere up
        route add default dev node
    """
    run("ip", "-batch", "-", text=network)
    paths = [
        KEPT / "debian/usr/bin",
        KEPT / "conda/bin",
        ROOT / ".tools/bin",
        "/usr/sbin",
        os.environ["PATH"],
    ]
    os.environ |= {
        "PATH": os.pathsep.join(map(str, paths)),
        "DOCKER_HOST": "unix:///run/docker.sock",
        "DOCKER_CONFIG": str(Path("docker-client").resolve()),
        "KUBECONFIG": str(Path("kubeconfig").resolve()),
        "KUBECACHEDIR": str(Path("kube-cache").resolve()),
    }


def _start_docker():
    address_pool = {"type": "host-local", "subnet": _PODS, "routes": [{"dst": "0.0.0.0/0"}]}
    plugins = [{"type": "ptp", "ipam": address_pool}]
    cni = _written("cni/pods.conflist", {"cniVersion": "1.0.0", "name": "pods", "plugins": plugins})
    containerd = f"""
        version = 2
        disabled_plugins = ["io.containerd.internal.v1.opt"]
        [plugins."io.containerd.grpc.v1.cri"]
        sandbox_image = "{_PAUSE}"
        restrict_oom_score_adj = true
        cni = {{ bin_dir = "/usr/lib/cni", conf_dir = "{cni.parent}" }}
    """
    _start("containerd", "--config", _written("containerd.toml", containerd))
    until(Path(_CONTAINERD).exists)
    settings = {
        "containerd": _CONTAINERD,
        "cgroup-parent": f"/{_CGROUP}",
        "exec-opts": ["native.cgroupdriver=cgroupfs"],
        "deprecated-key-path": "/run/docker-key.json",
        "init-path": "/usr/bin/tini-static",
    }
    _start("dockerd", "--config-file", _written("docker.json", settings))
    until(lambda: _succeeds("docker", "info"))
    run("iptables", "--policy", "FORWARD", "ACCEPT")  # Docker's own policy would cut the pods off


def _start_cluster():
    token, authority = secrets.token_hex(16), trustme.CA()
    authority.private_key_pem.write_to_path("accounts.key")
    cluster = {"server": "https://127.0.0.1:6443", "insecure-skip-tls-verify": True}
    access = _written(
        "kubeconfig",
        {
            "clusters": [{"name": "own", "cluster": cluster}],
            "users": [{"name": "own", "user": {"token": token}}],
            "contexts": [{"name": "own", "context": {"cluster": "own", "user": "own"}}],
            "current-context": "own",
        },
    )
    _start("etcd", "--data-dir=etcd-data", "--unsafe-no-fsync")
    _start(
        "kube-apiserver",
        *("--etcd-servers=http://127.0.0.1:2379", "--cert-dir=certs"),
        *(f"--advertise-address={_NODE}", f"--service-cluster-ip-range={_SERVICES}"),
        f"--token-auth-file={_written('tokens.csv', f'{token},admin,1,system:masters')}",
        "--service-account-key-file=accounts.key",
        "--service-account-signing-key-file=accounts.key",
        "--service-account-issuer=https://localhost",
        "--kubelet-preferred-address-types=InternalIP",
    )
    until(lambda: _succeeds("kubectl", "get", "--raw=/readyz"), 120)
    for program in ("kube-controller-manager", "kube-scheduler"):
        _start(program, f"--kubeconfig={access}", "--leader-elect=false", "--secure-port=0")
    kubelet = {
        "apiVersion": "kubelet.config.k8s.io/v1beta1",
        "kind": "KubeletConfiguration",
        "authentication": {"anonymous": {"enabled": True}, "webhook": {"enabled": False}},
        "authorization": {"mode": "AlwaysAllow"},
        "cgroupsPerQOS": False,
        "enforceNodeAllocatable": [],
        "failSwapOn": False,
        "clusterDNS": [_NODE],
        "clusterDomain": "cluster.local",
        "resolvConf": "",
        "volumePluginDir": "/run/volume-plugins",
        # Images cannot be pulled again, so none may be removed to free the disk.
        "imageGCHighThresholdPercent": 100,
        "evictionHard": {"nodefs.available": "1Gi"},
    }
    node = [f"--kubeconfig={access}", "--hostname-override=node"]
    _start("kubelet", *node, f"--node-ip={_NODE}", f"--config={_written('kubelet.json', kubelet)}")
    # With 0, it leaves the size of the machine's connection table as it is.
    _start("kube-proxy", *node, "--conntrack-max-per-core=0")
    names = f".:53 {{\nbind {_NODE}\nkubernetes cluster.local {{\nkubeconfig {access} own\n}}\n}}"
    _start("coredns", "-conf", _written("Corefile", names))
    until(lambda: _succeeds("kubectl", "wait", "--for=condition=Ready", "node/node"), 120)
    for number in range(12):
        _add_volume(f"volume-{number}")


def _add_volume(name):
    (folder := Path(name).resolve()).mkdir()
    here = {"key": "kubernetes.io/hostname", "operator": "In", "values": ["node"]}
    volume = {
        "apiVersion": "v1",
        "kind": "PersistentVolume",
        "metadata": {"name": name},
        "spec": {
            "capacity": {"storage": "200Gi"},
            "accessModes": ["ReadWriteOnce"],
            "local": {"path": str(folder)},
            "nodeAffinity": {"required": {"nodeSelectorTerms": [{"matchExpressions": [here]}]}},
        },
    }
    run("kubectl", "apply", "--filename=-", text=json.dumps(volume))


def _make_stand_ins():
    """Each is the base and the real program, under a name that no published image has."""
    run("docker", "import", KEPT / "base.tar", "retentate-live/base:1")
    images = {
        "pause": ([], 'ENTRYPOINT ["sleep", "infinity"]'),
        "nats": (["nats-server"], ""),
        "traefik": (["traefik"], 'CMD ["traefik"]'),
        "silo": (["minio", "mc"], 'ENTRYPOINT ["minio"]'),
    }
    for name, (programs, last_line) in images.items():
        lines = ["FROM retentate-live/base:1", "COPY . /usr/local/bin/", last_line]
        context = _written(f"stand-ins/{name}/Dockerfile", "\n".join(lines)).parent
        for program in programs:
            shutil.copy(shutil.which(program), context)
        run("docker", "build", "--tag", f"retentate-live/{name}:1", context)
    run("docker", "save", "--output=stand-ins.tar", *(f"retentate-live/{n}:1" for n in images))
    run("ctr", "--address", _CONTAINERD, "--namespace=k8s.io", "images", "import", "stand-ins.tar")


if __name__ == "__main__":
    words = sys.argv[1:]
    sys.exit(_inside(words[1], words[2:]) if words[0] == "--inside" else _outside(words))
