"""Makes the fields that users write in a syntax of their own. A declaration's `syntax` names a method."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from retentate.client.datasets import Data, Datasets
from retentate.client.specs import Spec, Specs, by_name, parse_specs
from retentate.core.encoding import labels
from retentate.core.errors import InputError
from retentate.core.names import printable, quoted
from retentate.core.options import option

Fields = dict[str, Any]
_MAX_CASE_BYTES = 200 << 10  # a case file is a few kilobytes


class Syntax:
    def __init__(self, datasets: Datasets) -> None:
        self._datasets = datasets

    def layers(self, hidden: Sequence[int] | str) -> Sequence[int]:
        if not isinstance(hidden, str):
            return hidden
        try:
            return [int(units) for units in hidden.replace("-", ",").split(",") if hidden]
        except ValueError:
            raise InputError(f"Write {option('hidden')} as 10 or 8,8.") from None

    def factors(self, factors: Specs, integers: Sequence[str], limits: Specs = ()) -> list[Fields]:
        specs = parse_specs(factors)
        names = [spec.name for spec in specs]
        whole, hard = by_name(integers, names, "integers"), by_name(limits, names, "limits")
        return [
            {"name": spec.name, "integer": spec.name in whole}
            | ({"levels": spec.levels} if len(spec.levels) > 1 else spec.ends("factors"))
            | (hard[spec.name].ends("limits", "hard_min", "hard_max") if spec.name in hard else {})
            for spec in specs
        ]

    def transforms(self, transform: str | Sequence[str] | Mapping[str, str]) -> Mapping[str, str]:
        if isinstance(transform, Mapping):
            return transform
        entries = transform if isinstance(transform, list | tuple) else [transform]
        return dict(str(entry).rpartition("=")[::2] for entry in entries if entry != "")

    def goals(
        self, weights: Specs, importances: Specs, targets: Specs, **aims: Specs
    ) -> list[Fields]:
        goals: list[Fields] = [
            {"name": spec.name, "aim": f"AIM_{aim.upper()}", **spec.ends(aim)}
            for aim, specs in aims.items()
            for spec in parse_specs(specs)
        ]
        for spec in parse_specs(targets):
            if not (ends := {1: ("best",), 3: ("low", "best", "high")}.get(len(spec.numbers))):
                raise InputError(
                    f"Write {option('targets')} for {quoted(spec.name)} as X=LOW:BEST:HIGH or X=BEST."
                )
            goals.append(
                {
                    "name": spec.name,
                    "aim": "AIM_TARGET",
                    **dict(zip(ends, spec.numbers, strict=True)),
                }
            )
        for field, specs in (("weight", weights), ("importance", importances)):
            given = by_name(specs, [goal["name"] for goal in goals], f"{field}s")
            for goal in (goal for goal in goals if goal["name"] in given):
                goal[field] = given[goal["name"]].number(f"{field}s")
        return goals

    def bounds(self, bounds: Specs, fixed: Specs) -> list[Fields]:
        def held(spec: Spec) -> Fields:
            if len(spec.levels) == 1:
                return {"levels": spec.levels}
            return dict.fromkeys(("low", "high"), spec.number("fixed"))

        def ranged(spec: Spec) -> Fields:
            if len(spec.numbers) == 1:
                return held(spec)
            return {"levels": spec.levels} if spec.levels else spec.ends("bounds")

        pairs = ((ranged, bounds), (held, fixed))
        return [{"name": s.name} | read(s) for read, specs in pairs for s in parse_specs(specs)]

    def limits(self, limits: Specs) -> list[Fields]:
        return [{"name": spec.name} | spec.ends("limits") for spec in parse_specs(limits)]

    def case_file(self, case: str | Path | None) -> Fields | None:
        if case is None:
            return None
        try:
            with Path(case).open("rb") as file:
                data = file.read(_MAX_CASE_BYTES + 1)
        except OSError as error:
            raise InputError(f"Cannot read {case}: {error.strerror}.") from None
        if not 0 < len(data) <= _MAX_CASE_BYTES:
            raise InputError(f"{case} is empty, or over {_MAX_CASE_BYTES >> 10} KiB.")
        return {"name": printable(Path(case).name), "data": data}

    def answers(self, answers: Sequence[Data]) -> list[Fields]:
        found = []
        for table in (self._datasets.table(data, ["picture", "answer"], {}) for data in answers):
            columns = (labels(table.column(name)).to_pylist() for name in ("picture", "answer"))
            for row, picture, answer in zip(table.rows, *columns, strict=True):
                if answer and answer.lower() not in ("real", "generated"):
                    raise InputError(
                        f"Row {row} of {table.source} has {quoted(answer)}. An answer must be real or "
                        "generated."
                    )
                if answer:
                    found.append({"picture": picture, "real": answer.lower() == "real"})
        return found
