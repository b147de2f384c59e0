"""The examples of a manual. For a release, save them: `python -m tests.released.manual`."""

import json
import re
import shlex
import sys
from pathlib import Path

from tests.servers import ROOT


def pages(root=ROOT):
    return [root / "README.md", *sorted((root / "docs").glob("*.md"))]


def examples(root=ROOT):
    """Returns, for each page, the `retentate` lines of its sh blocks, and its Python blocks."""
    found = {}
    for page in pages(root):
        shell, python = (
            "".join(re.findall(rf"(?ms)^```{language}\n(.*?)^```", page.read_text("utf-8")))
            for language in ("sh", "python")
        )
        lines = shell.replace("\\\n", " ").splitlines()
        commands = [
            shlex.split(line, comments=True) for line in lines if line.startswith("retentate ")
        ]
        if commands or python:
            found[page.name] = {"commands": list(map(shlex.join, commands)), "python": python}
    return found


def released_examples():
    """Returns those of each release, but each only once, and none that today's manual has too."""
    known, found = list(examples().values()), {}
    for file in sorted(Path(__file__).with_name("manuals").glob("*.json")):
        for page, own in json.loads(file.read_text("utf-8")).items():
            if own not in known:
                known.append(own)
                found[f"{file.stem}-{page}"] = own
    return found


if __name__ == "__main__":
    print(json.dumps(examples(*map(Path, sys.argv[1:])), indent=1, ensure_ascii=False))
