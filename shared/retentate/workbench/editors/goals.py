"""Editors of what a search should reach, and of where it may look."""

from retentate.client.specs import parse_specs
from retentate.workbench.editors.rows import Cell, Editor, Row, menu_of, written
from retentate.workbench.pages import Texts
from retentate.workbench.unit_menus import Choice

_AIMS = {
    "maximize": "As high as possible",
    "minimize": "As low as possible",
    "targets": "Near a target",
    "limits": "Only within limits",
}
_SCORED = "aim=maximize|minimize|targets"


class Goals(Editor):
    adds, title, is_shared = "a goal", "Goals", True
    about = (
        "For a result that should be high, a value below Low is worthless and one above High is ideal. "
        "For a result that should be low, it is the other way round. If you leave them empty, they come "
        "from the model. A goal with twice the importance counts twice."
    )

    @property
    def cells(self) -> list[Cell]:
        names = menu_of([*self.subject.outputs, *self.subject.inputs])
        return [
            Cell("name", "Response or setting", "select", names, "…"),
            Cell("aim", "Should be", "select", [Choice(*aim) for aim in _AIMS.items()], "Anything"),
            Cell("low", "Low", when="aim"),
            Cell("best", "Target", when="aim=targets"),
            Cell("high", "High", when="aim"),
            Cell("importances", "Importance", blank="1", when=_SCORED),
            Cell("weights", "Weight", blank="1", when=_SCORED),
        ]

    def rows_of(self, texts: Texts) -> list[Row]:
        rows = []
        for aim in _AIMS:
            for spec in parse_specs(texts.get(aim, [])):
                keys = {0: (), 1: ("best",), 2: ("low", "high")}.get(
                    len(spec.numbers), ("low", "best", "high")
                )
                if spec.levels or (keys and ("best" in keys) != (aim == "targets")):
                    raise self.fault("its numbers do not suit its aim.")
                numbers = dict(zip(keys, written(*spec.numbers), strict=False))
                rows.append(Row(numbers, name=self.subject.full_name(spec.name), aim=aim))
        for keyword in ("importances", "weights"):
            for spec in parse_specs(texts.get(keyword, [])):
                for row in (
                    row for row in rows if row["name"] == self.subject.full_name(spec.name)
                ):
                    row[keyword] = written(spec.number(keyword))[0]
        others = dict.fromkeys(own.name for own in self.subject.outputs)
        return rows + [
            Row(name=name) for name in others if all(row["name"] != name for row in rows)
        ]

    def texts_of(self, rows: list[Row]) -> Texts:
        texts: Texts = {own.keyword: [] for own in self.options}
        for row in (row for row in rows if row["aim"] in _AIMS):
            name, numbers = self.name(row), [self.number(row, end) for end in ("low", "high")]
            if row["aim"] == "limits" and not any(numbers):
                self.number(row, "low", needed_for=name)
            if row["aim"] == "targets":
                best = self.number(row, "best", needed_for=name)
                numbers = [numbers[0], best, numbers[1]] if any(numbers) else [best]
            texts[row["aim"]].append(f"{name}={':'.join(numbers)}" if any(numbers) else name)
            for keyword in ("importances", "weights"):
                if row[keyword] and row["aim"] != "limits":
                    texts[keyword].append(f"{name}={self.number(row, keyword)}")
        return texts


class Ranges(Editor):
    adds, title, is_shared = "a setting", "Ranges of the settings", True
    about = "A setting with no row here stays within the range of its data."

    @property
    def cells(self) -> list[Cell]:
        categories = [own for own in self.subject.inputs if own.levels]
        numeric = "name=" + "|".join(own.name for own in self.subject.inputs if not own.levels)
        return [
            Cell("name", "Setting", "select", menu_of(self.subject.inputs), "…"),
            Cell("low", "From", when=numeric),
            Cell("high", "To", when=numeric),
            Cell("fixed", "Or held at", when=numeric),
            Cell("integers", "Whole numbers", "switch", when=numeric),
            *(
                Cell(
                    f"level{n}",
                    "Held at",
                    "select",
                    [Choice(v, v) for v in own.levels],
                    "Any",
                    f"name={own.name}",
                )
                for n, own in enumerate(categories)
            ),
        ]

    def rows_of(self, texts: Texts) -> list[Row]:
        rows: dict[str, Row] = {}
        for spec in parse_specs([*texts.get("bounds", []), *texts.get("fixed", [])]):
            row = rows.setdefault(name := self.subject.full_name(spec.name), Row(name=name))
            menu = next(
                (cell.key for cell in self.cells if cell.when == f"name={name}" and cell.choices),
                "",
            )
            if len(spec.levels) > 1 or (spec.levels and not menu):
                raise self.fault("a row holds one level.")
            if len(spec.numbers) == 2:
                row.update(zip(("low", "high"), written(*spec.numbers), strict=True))
            else:
                row[menu or "fixed"] = "".join([*spec.levels, *written(*spec.numbers)])
        for name in map(self.subject.full_name, texts.get("integers", [])):
            rows.setdefault(name, Row(name=name))["integers"] = "on"
        return list(rows.values())

    def texts_of(self, rows: list[Row]) -> Texts:
        texts: Texts = {
            "bounds": [],
            "fixed": [],
            "integers": [r["name"] for r in rows if r["integers"]],
        }
        for row in rows:
            name, level = (
                self.name(row),
                next((v for k, v in row.items() if k.startswith("level")), ""),
            )
            held = level or self.number(row, "fixed")
            if held and (row["low"] or row["high"]):
                raise self.fault("give a setting a range or hold it, but not both.")
            if held:
                texts["fixed"].append(f"{name}={held}")
            elif row["low"] or row["high"]:
                texts["bounds"].append(
                    f"{name}={self.number(row, 'low')}:{self.number(row, 'high')}"
                )
        return texts
