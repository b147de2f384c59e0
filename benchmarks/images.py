"""Installs each service with only its dependency group and runs the demo on them; or builds real images.

`groups` needs pip 25.1 or later. `build BASE SERVICE...` needs root and buildah, and a local base image
with Python 3.11 and its venv module. It downloads the wheels first, and builds with no network.
"""

import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from retentate.runtime.registry import SERVICES
from tests.servers import ROOT, free_port, retentate, running, until
from tests.stack import Stack, stack

PIP = [sys.executable, "-m", "pip", "--quiet"]
PINS = ["--constraint", ROOT / "constraints.txt"]


def run(*command):
    return subprocess.check_output(list(map(str, command)), cwd=ROOT, text=True).strip()


class Apart(Stack):
    def executable(self, service):
        environment, source = self.folder / f"{service}-venv", self.folder / f"{service}-source"
        others = [name.replace("-", "_") for name in SERVICES if name != service]
        for root in ("protos", "shared", "services"):
            shutil.copytree(
                ROOT / root, source / root, ignore=shutil.ignore_patterns("__pycache__", *others)
            )
        for name in ("pyproject.toml", "README.md", "LICENSE"):
            shutil.copy(ROOT / name, source)
        run(sys.executable, "-m", "venv", "--without-pip", environment)
        install = [*PIP, "--python", environment / "bin/python", "install", "--no-compile", *PINS]
        run(*install, "--group", service)
        run(*install, "--no-deps", source)
        has_torch = any(environment.glob("lib/*/site-packages/torch"))
        print(
            f"| {service} | {run('du', '-sm', environment).split()[0]} | {'yes' if has_torch else 'no'} |",
            flush=True,
        )
        return environment / "bin/retentate"


def groups():
    print("| Service | MB installed | torch |\n|---|---|---|")
    with tempfile.TemporaryDirectory() as folder, stack(Path(folder), kind=Apart) as made:
        print(retentate("demo", "--out", Path(folder) / "demo", env=made.client_env).stdout)


def build(base, *services):
    for service in services:
        with tempfile.TemporaryDirectory() as wheels:
            run(*PIP, "wheel", "--wheel-dir", wheels, *PINS, "--group", service, "pip", "hatchling")
            arguments = {
                "BASE": base,
                "SERVICE": service,
                "PIP_OPTIONS": "--no-index --find-links /wheels",
            }
            options = [f"--build-arg={name}={value}" for name, value in arguments.items()]
            run(
                "buildah",
                "bud",
                "--isolation=chroot",
                "--pull-never",
                "--format=docker",
                f"--volume={wheels}:/wheels:ro",
                *options,
                f"--tag=localhost/{service}",
                ".",
            )
        container, port = (
            run("buildah", "from", "--pull-never", f"localhost/{service}"),
            free_port(),
        )
        inside = [
            "buildah",
            "run",
            "--isolation=chroot",
            "--mount=type=tmpfs,destination=/tmp",
            container,
            "--",
        ]
        with running(
            [*inside, "retentate", "serve", service, "--port", str(port)], start_new_session=True
        ) as server:
            until(
                lambda inside=inside, port=port: (
                    not subprocess.call([*inside, "retentate", "health", f"127.0.0.1:{port}"])
                )
            )
            print(f"{service} answers, as user {run(*inside, 'id', '-u')}.", flush=True)
            os.killpg(server.pid, 15)
        run("buildah", "rm", container)


if __name__ == "__main__":
    {"groups": groups, "build": build}[sys.argv[1]](*sys.argv[2:])
