"""Turns the protos' own comments into the gRPC and event reference."""

import re
import subprocess
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path

from google.protobuf.descriptor_pb2 import (
    FieldDescriptorProto,
    FileDescriptorProto,
    FileDescriptorSet,
)

_INTRODUCTION = """# gRPC and event reference

Generated from [the protos](../protos/retentate/v1) by `scripts/protos.py`. Every name is in the package
`retentate.v1`. [Servers](servers.md) covers addresses, the token, operations and statuses. The events
are [ItemStored](#itemstored) and [BatchAnalyzed](#batchanalyzed).
"""
# Field numbers in descriptor.proto, by which a comment's place is given.
_MESSAGES, _ENUMS, _SERVICES, _MEMBERS = 4, 5, 6, 2


def reference_page(folder: Path, package: Path) -> str:
    protos = sorted(path.relative_to(folder) for path in (folder / package).glob("*.proto"))
    options = ["-I.", "--include_source_info", "--descriptor_set_out=all.pb"]
    subprocess.run(
        [sys.executable, "-m", "grpc_tools.protoc", *options, *protos], cwd=folder, check=True
    )
    files = FileDescriptorSet.FromString((folder / "all.pb").read_bytes()).file
    return "\n".join([_INTRODUCTION, *(line for file in files for line in _lines(file))])


def _lines(file: FileDescriptorProto) -> Iterator[str]:
    said = {
        tuple(place.path): " ".join(place.leading_comments.split()).replace("|", r"\|")
        for place in file.source_code_info.location
    }
    yield f"## {Path(file.name).name}\n"
    for number, service in enumerate(file.service):
        calls = [
            (
                call.name,
                "stream of " * call.client_streaming + _link(call.input_type),
                "stream of " * call.server_streaming + _link(call.output_type),
                said[_SERVICES, number, _MEMBERS, n],
            )
            for n, call in enumerate(service.method)
        ]
        yield from _section(
            service.name, said[_SERVICES, number], ("Call", "Takes", "Returns", "Does"), calls
        )
    for number, message in enumerate(file.message_type):
        if re.search(r"No call (takes|returns) this", about := said[_MESSAGES, number]):
            continue
        maps = {
            entry.name: "map of " + " to ".join(map(_type, entry.field))
            for entry in message.nested_type
        }
        fields = [
            (
                f"`{field.name}`",
                maps.get(field.type_name.rpartition(".")[2]) or _type(field),
                said[_MESSAGES, number, _MEMBERS, n],
            )
            for n, field in enumerate(message.field)
        ]
        yield from _section(message.name, about, ("Field", "Type", "Meaning"), fields)
    for number, enum in enumerate(file.enum_type):
        values = [
            (f"`{v.name}`", said[_ENUMS, number, _MEMBERS, n]) for n, v in enumerate(enum.value)
        ]
        yield from _section(enum.name, said[_ENUMS, number], ("Value", "Meaning"), values)


def _section(
    name: str, about: str, header: tuple[str, ...], rows: Sequence[tuple[str, ...]]
) -> Iterator[str]:
    yield f"### {name}\n\n{about}\n"
    if rows:
        yield (
            "\n".join(f"| {' | '.join(row)} |" for row in (header, ("---",) * len(header), *rows))
            + "\n"
        )


def _type(field: FieldDescriptorProto) -> str:
    name = (
        _link(field.type_name)
        if field.type_name
        else FieldDescriptorProto.Type.Name(field.type)[5:].lower()
    )
    return (
        "list of " * (field.label == field.LABEL_REPEATED)
        + "optional " * field.proto3_optional
        + name
    )


def _link(type_name: str) -> str:
    name = type_name.removeprefix(".retentate.v1.")
    return name.lstrip(".") if "." in name else f"[{name}](#{name.lower()})"
