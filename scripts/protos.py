"""Generates Python and docs/grpc.md from the protos. With --check, lints them and fails if stale."""

import argparse
import os
import shutil
import subprocess
import sys
import tempfile
from importlib.metadata import distribution
from pathlib import Path

from proto_reference import reference_page

PROTOS = Path(__file__).resolve().parents[1] / "protos"
REFERENCE = PROTOS.parent / "docs/grpc.md"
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


def generate(folder: Path) -> dict[str, str]:
    """Returns the generated files' text by name."""
    protos = sorted(path.relative_to(folder) for path in (folder / PACKAGE).glob("*.proto"))
    with_services = [path for path in protos if "\nservice " in (folder / path).read_text("utf-8")]
    plugin_path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    for sources, outputs in (
        (protos, ["--python_out=.", "--mypy_out=quiet:."]),
        (with_services, ["--grpc_python_out=.", "--mypy_grpc_out=quiet:."]),
    ):
        subprocess.run(
            [sys.executable, "-m", "grpc_tools.protoc", "-I.", *outputs, *sources],
            cwd=folder,
            env={**os.environ, "PATH": plugin_path},
            check=True,
        )
    return generated_files(folder)


def generated_files(root: Path) -> dict[str, str]:
    return {path.name: path.read_text("utf-8") for path in (root / PACKAGE).glob("*_pb2*.py*")}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--check", action="store_true")
    check = parser.parse_args().check
    with tempfile.TemporaryDirectory() as scratch:
        stage(Path(scratch))
        if check:
            subprocess.run(["buf", "lint"], cwd=scratch, check=True)
        fresh = generate(Path(scratch))
        page = reference_page(Path(scratch), PACKAGE)
    committed = generated_files(PROTOS)
    if check:
        if fresh != committed or page != REFERENCE.read_text("utf-8"):
            sys.exit("The generated code is stale. Run: python scripts/protos.py")
        return
    REFERENCE.write_text(page, "utf-8")
    for name in committed:
        (PROTOS / PACKAGE / name).unlink()
    for name, text in fresh.items():
        (PROTOS / PACKAGE / name).write_text(text, "utf-8")


if __name__ == "__main__":
    main()
