"""Generates Python and two pages of the manual from the protos.

With --check, lints them, holds them to what was released, and fails if what they generate is stale.
"""

import argparse
import os
import shutil
import subprocess
import sys
import tempfile
from importlib.metadata import distribution
from pathlib import Path

from declarations import Declarations
from proto_reference import Protos, reference_page

ROOT = Path(__file__).resolve().parents[1]
PROTOS = ROOT / "protos"
PACKAGE = Path("retentate/v1")


def stage(folder: Path) -> None:
    """Lays our protos beside Google's, under the names by which they are imported."""
    google = Path(str(distribution("googleapis-common-protos").locate_file("google")))
    for package in ("api", "rpc"):
        (folder / "google" / package).mkdir(parents=True)
        for proto in (google / package).glob("*.proto"):
            shutil.copy(proto, folder / "google" / package)
    (folder / "google/longrunning").mkdir()
    shutil.copy(
        google / "longrunning/operations_proto.proto",
        folder / "google/longrunning/operations.proto",
    )
    shutil.copytree(PROTOS / PACKAGE, folder / PACKAGE, ignore=shutil.ignore_patterns("*_pb2*"))
    shutil.copy(PROTOS / "buf.yaml", folder)


def generate(folder: Path) -> dict[Path, str]:
    """Returns the generated files' text by path."""
    protos = sorted(path.relative_to(folder) for path in (folder / PACKAGE).glob("*.proto"))
    with_services = [path for path in protos if "\nservice " in (folder / path).read_text("utf-8")]
    plugin_path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    for sources, outputs in (
        (protos, ["--python_out=.", "--mypy_out=quiet:."]),
        (protos, ["--include_imports", "--include_source_info", "--descriptor_set_out=all.pb"]),
        (with_services, ["--grpc_python_out=.", "--mypy_grpc_out=quiet:."]),
    ):
        subprocess.run(
            [sys.executable, "-m", "grpc_tools.protoc", "-I.", *outputs, *sources],
            cwd=folder,
            env={**os.environ, "PATH": plugin_path},
            check=True,
        )
    described = Protos((folder / "all.pb").read_bytes())
    declared = Declarations(described)
    (modules := folder / "retentate/declared").mkdir()
    for name, source in declared.modules().items():
        (modules / name).write_text(source, "utf-8")
    for command in (["check", "--select=F401,I", "--fix"], ["format", "--line-length=100"]):
        flags = ["--quiet", "--isolated", "--no-cache"]
        subprocess.run([sys.executable, "-m", "ruff", *command, *flags, str(modules)], check=True)
    pages = {"grpc.md": reference_page(described), "options.md": declared.page()}
    return generated_code(folder) | {ROOT / "docs" / name: page for name, page in pages.items()}


def generated_code(root: Path) -> dict[Path, str]:
    paths = (*root.glob(f"{PACKAGE}/*_pb2*.py*"), *root.glob("retentate/declared/[a-z]*.py"))
    return {PROTOS / path.relative_to(root): path.read_text("utf-8") for path in paths}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--check", action="store_true")
    parser.add_argument(
        "--save", type=Path, help="Write the image that holds later protos to these."
    )
    arguments = parser.parse_args()
    check = arguments.check
    with tempfile.TemporaryDirectory() as scratch:
        stage(Path(scratch))
        if arguments.save:
            build = ["buf", "build", "--exclude-source-info", "-o", arguments.save.resolve()]
            subprocess.run(build, cwd=scratch, check=True)
        if check:
            subprocess.run(["buf", "lint"], cwd=scratch, check=True)
            for release in ROOT.glob("tests/released/*.binpb"):
                subprocess.run(["buf", "breaking", "--against", release], cwd=scratch, check=True)
        fresh = generate(Path(scratch))
    stale = generated_code(PROTOS).keys() - fresh.keys()
    if check and (
        stale or any(not p.exists() or p.read_text("utf-8") != t for p, t in fresh.items())
    ):
        sys.exit("The generated code is stale. Run: python scripts/protos.py")
    for path in () if check else stale:
        path.unlink()
    for path, text in () if check else fresh.items():
        path.write_text(text, "utf-8", newline="\n")


if __name__ == "__main__":
    main()
