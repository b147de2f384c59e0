"""An analysis as its proto declares it. `retentate.declared.forms` holds one for each.

The command line, the client, validation and any form are all made from these.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace


@dataclass(frozen=True)
class Option:
    """A request's field, or one way of spelling it. Most attributes are explained in declaration.proto.

    Attributes:
        path: The field, after those of the messages that it lies in, as `log.area`.
        attribute: Its name in the dataclass that science gets, as `area_m2`.
        kind: `text`, `integer`, `number`, `switch`, `map`, `bytes`, or the name of a message or enum.
        optional: Whether zero differs from not given.
        refers_to: `dataset`, `batch`, `model` or `result`.
        one_of: Options that share this exclude each other.
    """

    path: str
    attribute: str
    keyword: str
    flag: str
    help: str
    kind: str = "text"
    repeated: bool = False
    optional: bool = False
    one_of: str = ""
    metavar: str = ""
    panel: str = ""
    argument: bool = False
    required: bool = False
    default: str = ""
    choices: tuple[str, ...] = ()
    unit: tuple[str, ...] = ()
    min: float | None = None
    max: float | None = None
    column: bool = False
    lenient: bool = False
    refers_to: str = ""
    usual_columns: tuple[str, ...] = ()
    needs: tuple[str, ...] = ()
    syntax: str = ""
    type: str = ""
    hidden: bool = False
    usual: bool = False
    of_one_file: bool = False
    editor: str = ""

    @property
    def described(self) -> str:
        """The help, with the choices and the default."""
        listed = f" One of: {', '.join(self.choices)}." if self.choices else ""
        default = f" Default: {self.default.replace(';', ', ')}." if self.default else ""
        return self.help + listed + default


@dataclass(frozen=True)
class Analysis:
    """`options` are its request's, and `reading` those for files that are uploaded on the way."""

    rpc: str
    api: str
    request: str
    about: str
    options: tuple[Option, ...]
    reading: tuple[Option, ...]
    command: str
    example: str
    method: str
    job: str = ""
    result: str = ""
    name: str = "{}"
    writes: str = ""
    title: str = ""
    question: str = ""


def flattened(
    fields: Mapping[str, tuple[Option, ...]], message: str, within: str = ""
) -> Iterator[Option]:
    """Yields the options of a message and of the messages in it, but for those that only gRPC has."""
    for option in sorted(fields[message], key=lambda option: option.kind == "JobOptions"):
        if option.kind in fields and not option.syntax and not option.hidden:
            yield from flattened(fields, option.kind, f"{within}{option.path}.")
        elif not option.hidden:
            yield replace(option, path=within + option.path)
