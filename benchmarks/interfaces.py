"""Every analysis through every interface, at a usual size and at ten times that. Inputs are simulated.

Each cell is CPU time, of all processes, over that of the plain script of `benchmarks.answers` on the same
input. An analysis with no input file is set beside the script on a small table. The command starts afresh
each time. The others are already running, and the workbench's time includes its report.

Give words to run only the analyses that have them, such as `rsm optimize`.
"""

import argparse
import multiprocessing
import os
import re
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack
from operator import attrgetter
from pathlib import Path

import psutil
import requests

from benchmarks.answers import IMAGE_PEER, TABLE_PEER
from benchmarks.harness import RETENTATE, usage_of
from benchmarks.interface_cases import CASES, Case
from retentate.client import Client
from retentate.client.recipes import typed
from tests.servers import running, served

# How many times the usual size, and the seed. The first round only loads what each analysis imports.
ROUNDS = ((1, 71), (1, 72), (10, 73))
SMALL_TABLE = "x,y\n" + "".join(f"{n},{1 / (n + 9)}\n" for n in range(30))


def by_script(source: Path | None, folder: Path):
    if source and source.is_dir():
        arguments = [IMAGE_PEER, *source.rglob("*.png")]
    else:
        (small := folder / "small.csv").write_text(SMALL_TABLE)
        arguments = [TABLE_PEER, source or small, ""]
    return usage_of([sys.executable, "-c", *arguments], folder / "unused", cwd=folder)


def by_command(case: Case, source: Path | None, texts, folder: Path):
    words = [*case.command.split(), *([source] if source else [])]
    for own in case.analysis.options:
        for text in texts.get(own.keyword, []):
            words += [text] if own.argument else [f"--{own.flag}", text]
    if case.analysis.writes:
        words += ["--out", tempfile.mkdtemp(dir=folder)]
    return usage_of([RETENTATE, *words], folder / "command")


def by_client(client: Client, case: Case, source: Path | None, texts, folder: Path) -> None:
    placed, values = [source] if source else [], {}
    for own in (own for own in case.analysis.options if own.keyword in texts):
        if own.argument:
            placed.append(typed(own, texts[own.keyword]))
        else:
            values[own.keyword] = typed(own, texts[own.keyword])
    if case.analysis.writes:
        values["folder"] = tempfile.mkdtemp(dir=folder)
    attrgetter(case.analysis.method)(client)(*placed, **values)


class Browser:
    """Makes the requests that a browser would."""

    def __init__(self, link: str) -> None:
        self._session = requests.Session()
        self._root = self._session.get(link).url.rstrip("/")

    def run(self, case: Case, source: Path | None, texts) -> None:
        if source:
            keyword = next(own.keyword for own in case.analysis.options if own.argument)
            texts = texts | {keyword: [self._drop(source)]}
        form = f"{self._root}/run/{case.command.replace(' ', '-')}"
        address = self._followed(self._session.post(form, texts))
        if "/library/" in address:
            self._session.get(f"{address}/report").raise_for_status()

    def _drop(self, source: Path) -> str:
        begun = self._session.post(f"{self._root}/drops").json()["address"]
        drop = f"{self._root}/drops/{begun.rpartition('/')[2]}"
        for file in sorted(source.rglob("*.png")) if source.is_dir() else [source]:
            path = file.relative_to(source.parent).as_posix()
            self._session.put(f"{drop}/file", file.read_bytes(), params={"path": path})
        return requests.utils.unquote(self._followed(self._session.post(drop)).rpartition("/")[2])

    def _followed(self, reply: requests.Response) -> str:
        reply.raise_for_status()
        if "/jobs/" in (address := reply.url.partition("?")[0]):
            while not self._session.get(f"{address}/progress").json().get("done"):
                time.sleep(0.3)
            if "/jobs/" in (address := self._session.get(address).url.partition("?")[0]):
                sys.exit(f"The job at {address} failed.")
        return address


def family_cpu_s() -> float:
    """Of this process and all below it, running or ended."""
    family = [psutil.Process(), *psutil.Process().children(recursive=True)]
    return sum(sum(own.cpu_times()[:4]) for own in family)


def spent_s(run, *arguments) -> float:
    start_s = family_cpu_s()
    run(*arguments)
    return family_cpu_s() - start_s


def row(case: Case, folder: Path, clients: list[Client], browser: Browser, pool) -> str:
    ratios, peaks_mb = [], []
    for number, (times, seed) in enumerate(ROUNDS):
        source, texts = case.write(folder, times, seed), case.texts(times, seed)
        warm_s = [spent_s(by_client, own, case, source, texts, folder) for own in clients]
        warm_s.append(spent_s(browser.run, case, source, texts))
        if number:
            peer = pool.apply(by_script, (source, folder))
            command = pool.apply(by_command, (Case(case.command, 0, "", ""), source, texts, folder))
            ratios.append([own / peer.cpu_s for own in (command.cpu_s, *warm_s)])
            peaks_mb.append(f"{command.peak_mb:,.0f}")
    cells = [" / ".join(f"{own:.2f}" for own in pair) for pair in zip(*ratios, strict=True)]
    size = f"{case.size:,} {case.counted}" if case.counted else ""
    return f"| `{case.command}` | {size} | {' | '.join(cells)} | {' / '.join(peaks_mb)} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("words", nargs="*", default=[""])
    words = parser.parse_args().words
    print("| Analysis | Usual size | Command | Client | gRPC | Workbench | The command's MB |")
    print("|---" * 7 + "|")
    with ExitStack() as stack:
        # Commands start from a small process, because a child's peak memory starts from its parent's.
        pool = stack.enter_context(multiprocessing.Pool(1))
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        server = stack.enter_context(served("all", {"RETENTATE_HOME": os.fspath(folder / "grpc")}))
        clients = [
            stack.enter_context(own) for own in (Client(home=folder / "client"), Client(server[1]))
        ]
        workbench = stack.enter_context(
            running(
                [RETENTATE, "ui", "--port", "0", "--no-browser"],
                {"RETENTATE_HOME": os.fspath(folder / "workbench")},
                stdout=subprocess.PIPE,
                text=True,
            )
        )
        browser = Browser(re.search(r"http://[^\s,]+", workbench.stdout.readline())[0])
        for case in CASES:
            if any(word in case.command for word in words):
                print(row(case, folder, clients, browser, pool), flush=True)


if __name__ == "__main__":
    main()
