"""Every overlay against a real API server."""

import json
import secrets
import subprocess

import pytest
import trustme
import yaml

from tests.servers import ROOT, free_port, program, running, until

OVERLAYS = sorted(path.name for path in (ROOT / "deploy/overlays").iterdir())
# It lets the server take a ScaledObject, and checks nothing inside one.
KEDA_STAND_IN = {
    "apiVersion": "apiextensions.k8s.io/v1",
    "kind": "CustomResourceDefinition",
    "metadata": {"name": "scaledobjects.keda.sh"},
    "spec": {
        "group": "keda.sh",
        "scope": "Namespaced",
        "names": {"kind": "ScaledObject", "plural": "scaledobjects"},
        "versions": [
            {
                "name": "v1alpha1",
                "served": True,
                "storage": True,
                "schema": {
                    "openAPIV3Schema": {
                        "type": "object",
                        "x-kubernetes-preserve-unknown-fields": True,
                    }
                },
            }
        ],
    },
}


@pytest.fixture(scope="module")
def kubectl(tmp_path_factory):
    folder, token = tmp_path_factory.mktemp("kubernetes"), secrets.token_hex(8)
    store, peer, port = (
        f"http://127.0.0.1:{free_port()}",
        f"http://127.0.0.1:{free_port()}",
        free_port(),
    )
    trustme.CA().private_key_pem.write_to_path(folder / "sa.key")
    (folder / "tokens.csv").write_text(f"{token},admin,1,system:masters\n")
    etcd = [
        program("etcd"),
        "--listen-client-urls",
        store,
        "--advertise-client-urls",
        store,
        "--listen-peer-urls",
        peer,
    ]
    server = [
        program("kube-apiserver"),
        *(f"--etcd-servers={store}", f"--secure-port={port}", "--cert-dir=certs"),
        *(
            "--bind-address=127.0.0.1",
            "--advertise-address=127.0.0.1",
            "--endpoint-reconciler-type=none",
        ),
        *("--token-auth-file=tokens.csv", "--service-cluster-ip-range=10.96.0.0/24"),
        *("--service-account-key-file=sa.key", "--service-account-signing-key-file=sa.key"),
        "--service-account-issuer=https://localhost",
    ]

    def run(*arguments, text=None):
        access = [
            f"--server=https://127.0.0.1:{port}",
            "--certificate-authority=certs/apiserver.crt",
            f"--token={token}",
        ]
        command = [
            program("kubectl"),
            "--kubeconfig=/dev/null",
            "--cache-dir=cache",
            *access,
            *arguments,
        ]
        return subprocess.run(command, input=text, cwd=folder, capture_output=True, text=True)

    quiet = {"cwd": folder, "stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    with running(etcd, **quiet), running(server, **quiet) as process:
        until(lambda: run("get", "--raw=/readyz").returncode == 0, 120)
        run("apply", "-f", ROOT / "deploy/base/namespace.yaml").check_returncode()
        run("apply", "-f", "-", text=json.dumps(KEDA_STAND_IN)).check_returncode()
        until(lambda: run("get", "scaledobjects").returncode == 0)
        yield run
        process.kill()


@pytest.mark.parametrize("overlay", OVERLAYS)
def test_an_overlay_is_accepted_and_needs_only_the_documented_secrets(kubectl, overlay, tmp_path):
    folder = ROOT / "deploy/overlays" / overlay
    applied = kubectl("apply", "--dry-run=server", "--warnings-as-errors", "-k", folder)
    assert (applied.returncode, applied.stderr) == (0, "")

    subprocess.run([ROOT / "scripts/secrets", tmp_path / "made"], check=True)
    made = {line.split("=")[0] for line in (tmp_path / "made").read_text().split()}
    made |= {"RETENTATE_NATS_URL"} if overlay == "external" else set()
    objects = list(yaml.safe_load_all(kubectl("kustomize", folder).stdout))
    maps = {entry["metadata"]["name"] for entry in objects if entry["kind"] == "ConfigMap"}
    for pod in (
        entry["spec"]["template"]["spec"]
        for entry in objects
        if "template" in entry.get("spec", {})
    ):
        (container,) = pod["containers"]
        assert {
            e["valueFrom"]["secretKeyRef"]["key"]
            for e in container.get("env", [])
            if "secretKeyRef" in e.get("valueFrom", {})
        } <= made | ({"RETENTATE_ALERT_URLS"} if "flux-model" in container["image"] else set())
        assert {source["configMapRef"]["name"] for source in container.get("envFrom", [])} <= maps
        assert container["resources"]["limits"]["memory"]


@pytest.mark.parametrize("file", ["alerts.yaml", "plants.yaml"])
def test_the_ways_in_and_out_for_monitors_are_accepted(kubectl, file):
    path = ROOT / "deploy/monitors" / file
    applied = kubectl("apply", "--dry-run=server", "--warnings-as-errors", "-f", path)
    assert (applied.returncode, applied.stderr) == (0, "")


def test_the_server_would_refuse_a_privileged_pod(kubectl):
    done = kubectl(
        "create",
        "deployment",
        "plain",
        "-n",
        "retentate",
        "--image=x",
        "--dry-run=server",
        "--warnings-as-errors",
    )
    assert (done.returncode, "PodSecurity" in done.stderr) == (1, True)
