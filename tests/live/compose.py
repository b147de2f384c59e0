"""The real Compose file, in a project of its own and on ports that are free."""

import json
import re
import shutil
import statistics
import subprocess
import time
from collections import defaultdict
from contextlib import contextmanager

from tests.live import images, proxy, uses
from tests.live.shell import run, say
from tests.servers import ROOT, free_port, retentate, until
from tests.stack import Site, made_secrets

_PORTS = {"gateway": 50051, "workbench": 8765, "store": 9000, "nats": 4222}
_REST_S = 120  # which holds two of each health check
_MB = {"B": 1e-6, "KiB": 2**10 / 1e6, "MiB": 2**20 / 1e6, "GiB": 2**30 / 1e6}


class Project(Site):
    def __init__(self, folder, tag):
        super().__init__(made_secrets(folder / ".env"), {name: free_port() for name in _PORTS})
        own = {name: images.name_of(name, tag) for name in images.NAMES}
        own |= {"setup": own["data-ingest"]}
        own |= {name: image for name, (_, image) in images.stand_ins().items()}
        lines = ["services:"]
        for name in {*own, *_PORTS}:
            lines.append(f"  {name}:")
            if name in own:
                lines.append(f"    image: {own[name]}")
            if name in _PORTS:
                lines.append(
                    f"    ports: !override ['127.0.0.1:{self.ports[name]}:{_PORTS[name]}']"
                )
        (folder / "own.yml").write_text("\n".join(lines))
        self._command = [
            *(["docker-compose"] if shutil.which("docker-compose") else ["docker", "compose"]),
            *(f"--project-name={tag}", f"--env-file={folder / '.env'}"),
            *(f"--file={ROOT / 'docker-compose.yml'}", f"--file={folder / 'own.yml'}"),
        ]

    def compose(self, *arguments):
        return run(*self._command, *arguments)

    def up(self):
        start_s = time.monotonic()
        self.compose("up", "--detach", "--no-build")
        until(lambda: self._is_ready(), 180)
        say(f"Compose answers {time.monotonic() - start_s:.0f} s after `up`")

    def _is_ready(self):
        try:
            return retentate("health", env=self.client_env)
        except AssertionError:
            return False


@contextmanager
def project(folder, tag):
    made = Project(folder, tag)
    try:
        yield made
    except Exception:
        print(made.compose("logs", "--tail=15"))
        raise
    finally:
        made.compose("down", "--volumes")


def show_all(folder, tag):
    volumes = set(run("docker", "volume", "ls", "--quiet").split())
    with project(folder, tag) as site:
        site.up()
        until(lambda: set(site.compose("ps", "--format={{.Health}}").split()) == {"healthy"}, 180)
        say("Every container is healthy")
        _measure_rest(site, "after it starts")
        uses.show_all(site)
        _measure_rest(site, "after all that")
        proxy.show_largest_uploads(site, folder)
        site.compose("down")
        left = set(run("docker", "volume", "ls", "--quiet").split()) - volumes
        assert all(name.startswith(tag) for name in left), left
        site.up()
        uses.workbench(site)
        say("`down` leaves no anonymous volume, and `up` finds what was stored")


def _measure_rest(site, when):
    """Docker reports each container about once a second, with its health checks."""
    command = ["docker", "stats", "--format={{json .}}", *site.compose("ps", "--quiet").split()]
    cores, memory_mb, end_s = defaultdict(list), {}, time.monotonic() + _REST_S
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as stats:
        while time.monotonic() < end_s:
            row = json.loads(re.search(r"\{.*\}", stats.stdout.readline())[0])
            if used := re.match(r"([\d.]+)(\w+)", row["MemUsage"]):
                cores[row["Name"]].append(float(row["CPUPerc"].rstrip("%")) / 100)
                memory_mb[row["Name"]] = float(used[1]) * _MB[used[2]]
        stats.terminate()
    for name in sorted(cores):
        print(f"{name:>50} {statistics.mean(cores[name]):.4f} cores {memory_mb[name]:5.0f} MB")
    total = sum(map(statistics.mean, cores.values()))
    say(f"At rest {when}: {total:.3f} cores and {sum(memory_mb.values()):,.0f} MB")
