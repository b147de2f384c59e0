"""Reads the protos with their comments, and turns those into the gRPC and event reference."""

import re
from collections.abc import Iterator, Sequence
from typing import Any

from google.protobuf import descriptor_pool, message_factory
from google.protobuf.descriptor_pb2 import FieldDescriptorProto, FileDescriptorSet

_INTRODUCTION = """# gRPC and event reference

Generated from the protos in `protos/retentate/v1` by `scripts/protos.py`. Every name is in the package
`retentate.v1`. [Servers](servers.md) covers addresses, the token, operations, results and statuses, and
[Options](options.md) each field's choices and default. The events are [ItemStored](#itemstored) and
[BatchAnalyzed](#batchanalyzed).
"""
# The lists in a file's descriptor, by their field numbers, and each entry's own list of members.
_PLACES = {4: ("message_type", "field"), 5: ("enum_type", "value"), 6: ("service", "method")}


class Protos:
    """Our files in a descriptor set that includes their imports and comments."""

    def __init__(self, descriptor_set: bytes) -> None:
        self._pool = descriptor_pool.DescriptorPool()
        every = FileDescriptorSet.FromString(descriptor_set).file
        for file in every:
            self._pool.AddSerializedFile(file.SerializeToString())
        self.files = sorted((f for f in every if f.package == "retentate.v1"), key=lambda f: f.name)
        self.messages = {
            message.name: message for file in self.files for message in file.message_type
        }
        self.calls = [(s, call) for file in self.files for s in file.service for call in s.method]
        # Each entry is kept beside its comment, so that its id stays its own.
        self._comments: dict[int, tuple[Any, str]] = {}
        for file in self.files:
            for place in file.source_code_info.location:
                if (
                    place.leading_comments
                    and place.path[2:3] in ([], [2])
                    and (lists := _PLACES.get(place.path[0]))
                ):
                    entry = getattr(file, lists[0])[place.path[1]]
                    entry = (
                        getattr(entry, lists[1])[place.path[3]] if len(place.path) == 4 else entry
                    )
                    self._comments[id(entry)] = entry, " ".join(place.leading_comments.split())

    def comment(self, entry: Any) -> str:
        return self._comments[id(entry)][1]

    def extension(self, entry: Any, name: str) -> Any:
        """Returns one of declaration.proto's options of a call, message or field."""
        extension: Any = self._pool.FindExtensionByName(f"retentate.v1.{name}")
        options = message_factory.GetMessageClass(extension.containing_type)
        return options.FromString(entry.options.SerializeToString()).Extensions[extension]


def reference_page(protos: Protos) -> str:
    files = (file for file in protos.files if not file.name.endswith("declaration.proto"))
    return "\n".join([_INTRODUCTION, *(line for file in files for line in _lines(protos, file))])


def _lines(protos: Protos, file: Any) -> Iterator[str]:
    def section(entry: Any, header: tuple[str, ...], rows: list[tuple[str, ...]]) -> str:
        return f"### {entry.name}\n\n{protos.comment(entry)}\n" + f"\n{table(header, rows)}" * bool(
            rows
        )

    def does(call: Any) -> str:
        result = protos.extension(call, "analysis").result
        return protos.comment(call) + f" Its result is a {_link(result)}." * bool(result)

    yield f"## {file.name.rpartition('/')[2]}\n"
    for service in file.service:
        calls: list[tuple[str, ...]] = [
            (
                call.name,
                "stream of " * call.client_streaming + _link(call.input_type),
                "stream of " * call.server_streaming + _link(call.output_type),
                does(call),
            )
            for call in service.method
        ]
        yield section(service, ("Call", "Takes", "Returns", "Does"), calls)
    for message in file.message_type:
        if not re.search(r"No call (takes|returns) this", protos.comment(message)):
            maps = {
                e.name: "map of " + " to ".join(map(_type, e.field)) for e in message.nested_type
            }
            fields: list[tuple[str, ...]] = [
                (
                    f"`{f.name}`",
                    maps.get(f.type_name.rpartition(".")[2]) or _type(f),
                    protos.comment(f),
                )
                for f in message.field
            ]
            yield section(message, ("Field", "Type", "Meaning"), fields)
    for enum in file.enum_type:
        yield section(
            enum, ("Value", "Meaning"), [(f"`{v.name}`", protos.comment(v)) for v in enum.value]
        )


def table(header: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    lines = (header, ("---",) * len(header), *rows)
    return "".join(
        "| " + " | ".join(cell.replace("|", r"\|") for cell in row) + " |\n" for row in lines
    )


def _type(field: FieldDescriptorProto) -> str:
    name = _link(field.type_name) if field.type_name else field.Type.Name(field.type)[5:].lower()
    return (
        "list of " * (field.label == field.LABEL_REPEATED)
        + "optional " * field.proto3_optional
        + name
    )


def _link(type_name: str) -> str:
    name = type_name.removeprefix(".retentate.v1.")
    return name.lstrip(".") if "." in name else f"[{name}](#{name.lower()})"
