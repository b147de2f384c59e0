"""Editors of an experiment's factors, and of the constraints, terms and transforms in them."""

import re
from collections import Counter

from retentate.client.specs import by_name, parse_specs
from retentate.core.constraints import parse_constraints
from retentate.core.names import quoted
from retentate.workbench.editors.quantities import named_row, with_unit
from retentate.workbench.editors.rows import Cell, Editor, Row, menu_of, written
from retentate.workbench.pages import Texts
from retentate.workbench.unit_menus import Choice

_KINDS = [
    Choice("integers", "Whole number"),
    Choice("levels", "Category"),
    Choice("components", "Part of a mixture"),
]
_NUMERIC = "kind=|integers|components"


class Factors(Editor):
    """Those of a design that is being planned."""

    adds, is_shared = "a factor", True
    about = (
        "The settings that you will vary. Some designs go beyond low and high, "
        "but never beyond the hard limits."
    )

    @property
    def cells(self) -> list[Cell]:
        return [
            Cell("name", "Name", "text"),
            Cell("kind", "Kind", "select", _KINDS, "Number"),
            Cell("low", "Low", when=_NUMERIC),
            Cell("high", "High", when=_NUMERIC),
            Cell("unit", "Unit", "text", when=_NUMERIC),
            Cell("least", "Never under", when=_NUMERIC),
            Cell("most", "Never over", when=_NUMERIC),
            *(
                Cell(
                    f"level{n}",
                    f"Level {n}",
                    "text",
                    when=f"level{n - 1}" if n > 2 else "kind=levels",
                )
                for n in range(1, 21)
            ),
            Cell("hard_to_change", "Hard to change", "switch"),
        ]

    def rows_of(self, texts: Texts) -> list[Row]:
        specs = parse_specs(texts.get("factors", []))
        marked = {
            keyword: by_name(texts.get(keyword, []), [spec.name for spec in specs], keyword)
            for keyword in ("integers", "components", "limits", "hard_to_change")
        }
        rows = []
        for spec in specs:
            if spec.levels:
                row = Row(name=spec.name, kind="levels")
                row |= {f"level{n}": level for n, level in enumerate(spec.levels, 1)}
            else:
                row = named_row(spec.name)
                row["kind"] = next(
                    (k for k in ("integers", "components") if spec.name in marked[k]), ""
                )
                row.update(zip(("low", "high"), written(*spec.numbers), strict=False))
            if limits := marked["limits"].get(spec.name):
                row.update(zip(("least", "most"), written(*limits.numbers), strict=False))
            rows.append(
                Row(row, hard_to_change="on" if spec.name in marked["hard_to_change"] else "")
            )
        return rows or [Row(), Row()]

    def texts_of(self, rows: list[Row]) -> Texts:
        texts: Texts = {own.keyword: [] for own in self.options}
        for row in rows:
            name = with_unit(self.name(row), row["unit"])
            texts["factors"].append(f"{name}={self._settings(row, name)}")
            if row["least"] or row["most"]:
                texts["limits"].append(
                    f"{name}={self.number(row, 'least')}:{self.number(row, 'most')}"
                )
            if row["kind"] in ("integers", "components"):
                texts[row["kind"]].append(name)
            if row["hard_to_change"]:
                texts["hard_to_change"].append(name)
        return texts

    def _settings(self, row: Row, name: str) -> str:
        if row["kind"] != "levels":
            return ":".join(self.number(row, end, needed_for=name) for end in ("low", "high"))
        levels = [row[cell.key] for cell in self.cells if "level" in cell.key and row[cell.key]]
        if len(levels) < 2 or any(re.search("[,=]", level) for level in levels):
            raise self.fault(
                f"{quoted(name)} needs two or more levels, with no comma or equals sign."
            )
        return ",".join(levels)


class ColumnsSet(Editor):
    """The factors of an experiment that was run."""

    adds, is_shared = "a factor", True
    about = (
        "The columns that you varied. Leave this empty for a run sheet that Retentate made. "
        "Low and high are the values that are coded as −1 and +1."
    )

    @property
    def cells(self) -> list[Cell]:
        return [
            Cell("name", "Column", "select", self.subject.column_menu(), "Not given"),
            *(
                Cell(end, end.capitalize(), blank="from the runs", when="name")
                for end in ("low", "high")
            ),
            Cell("integers", "Whole numbers", "switch", when="name"),
        ]

    def rows_of(self, texts: Texts) -> list[Row]:
        whole, rows = set(map(self.subject.full_name, texts.get("integers", []))), []
        for spec in parse_specs(texts.get("factors", [])):
            row = Row(name=self.subject.full_name(spec.name))
            row.update(zip(("low", "high"), written(*spec.ends("factors").values()), strict=False))
            rows.append(Row(row, integers="on" if row["name"] in whole else ""))
        return rows

    def texts_of(self, rows: list[Row]) -> Texts:
        def text(row: Row) -> str:
            if not (row["low"] or row["high"]):
                return self.name(row)
            ends = (self.number(row, end, needed_for=self.name(row)) for end in ("low", "high"))
            return f"{row['name']}={':'.join(ends)}"

        return {
            "factors": list(map(text, rows)),
            "integers": [r["name"] for r in rows if r["integers"]],
        }


class _OfFactors(Editor):
    def _factor(self, key: str, label: str, when: str = "") -> Cell:
        """A design's factors are known only to the page."""
        menu = self.subject.column_menu() or menu_of(self.subject.inputs)
        return Cell(key, label, "select" if menu else "factor", menu, "…", when)

    def _names(self, texts: Texts) -> list[str]:
        return self.subject.names or [spec.name for spec in parse_specs(texts.get("factors", []))]


class Constraints(_OfFactors):
    adds, about = (
        "a constraint",
        "A limit on a weighted sum of the factors, in their own units.",
    )
    _PLACES = range(1, 11)

    @property
    def cells(self) -> list[Cell]:
        cells = []
        for n in self._PLACES:
            when = f"name{n - 1}" if n > 1 else ""
            cells += [
                Cell(f"times{n}", "Plus" if n > 1 else "Number", blank="1", when=when),
                self._factor(f"name{n}", "times", when),
            ]
        relations = [Choice(">=", "at least"), Choice("=", "exactly")]
        return [
            *cells,
            Cell("relation", "is", "select", relations, "at most"),
            Cell("limit", "Limit"),
        ]

    def rows_of(self, texts: Texts) -> list[Row]:
        rows = []
        for found in parse_constraints(texts.get(self.keyword, []), self._names(texts)):
            if len(found.slopes) > len(self._PLACES):
                raise self.fault("it has too many factors for a row.")
            sign = -1 if max(found.slopes.values()) < 0 else 1
            relation = "=" if found.is_equality else ">=" if sign < 0 else ""
            row = Row(relation=relation, limit=written(sign * found.limit + 0)[0])
            for n, (name, slope) in enumerate(found.slopes.items(), 1):
                row |= {f"name{n}": name, f"times{n}": written(sign * slope)[0]}
            rows.append(row)
        return rows

    def texts_of(self, rows: list[Row]) -> Texts:
        def text(row: Row) -> str:
            total = " + ".join(
                f"{self.number(row, f'times{n}') or 1}*{row[f'name{n}']}"
                for n in self._PLACES
                if row[f"name{n}"]
            )
            limit = self.number(row, "limit", needed_for=self.name(row, "name1"))
            tidy = re.sub(r"(^|[-+] )1\*", r"\1", total.replace("+ -", "- "))
            return f"{tidy} {row['relation'] or '<='} {limit}"

        return {self.keyword: list(map(text, rows))}


class Terms(_OfFactors):
    adds = "a term"

    @property
    def label(self) -> str:
        return "Keep only these terms" if self.keyword == "only_terms" else "Add these terms"

    @property
    def about(self) -> str:  # type: ignore[override]
        whole = (
            "The model has only these terms."
            if self.keyword == "only_terms"
            else "These terms are added to the model."
        )
        return f"{whole} Choose two factors for an interaction, or the same factor twice for its square."

    @property
    def cells(self) -> list[Cell]:
        later = (self._factor(f"name{n}", "times", f"name{n - 1}") for n in (2, 3, 4))
        return [self._factor("name1", "Factor"), *later]

    def rows_of(self, texts: Texts) -> list[Row]:
        rows, known = [], self._names(texts)
        for text in texts.get(self.keyword, []):
            parts = (part.partition("^") for part in ([text] if text in known else text.split(":")))
            names = [
                self.subject.full_name(name)
                for name, _, power in parts
                for _ in range({"2": 2, "3": 3}.get(power, 5 if power else 1))
            ]
            if len(names) > len(self.cells) or not {*names} <= {*known}:
                raise self.fault("a term must be a product of the factors.")
            rows.append(Row({f"name{n}": name for n, name in enumerate(names, 1)}))
        return rows

    def texts_of(self, rows: list[Row]) -> Texts:
        powers = (Counter(row.values()).items() for row in rows)
        return {
            self.keyword: [":".join(f"{f}^{n}" if n > 1 else f for f, n in own) for own in powers]
        }


class Transforms(Editor):
    adds, about = "a transform", "Box-Cox chooses the transform that suits the data best."
    _NAMES = (
        *(Choice(*pair) for pair in (("ln", "ln"), ("log10", "log₁₀"), ("sqrt", "Square root"))),
        *(
            Choice(*pair)
            for pair in (("inverse", "Inverse"), ("inverse-sqrt", "Inverse square root"))
        ),
        *(Choice(*pair) for pair in (("logit", "Logit"), ("boxcox", "Box-Cox"), ("none", "None"))),
    )

    @property
    def cells(self) -> list[Cell]:
        return [
            Cell("value", "Transform", "select", self._NAMES, "Not given"),
            Cell(
                "name",
                "Of",
                "select",
                self.subject.column_menu("number"),
                "Every response",
                "value",
            ),
        ]

    def rows_of(self, texts: Texts) -> list[Row]:
        pairs = (text.rpartition("=") for text in texts.get(self.keyword, []))
        return [
            Row(name=name and self.subject.full_name(name), value=value) for name, _, value in pairs
        ]

    def texts_of(self, rows: list[Row]) -> Texts:
        return {
            self.keyword: [
                f"{r['name']}={r['value']}".removeprefix("=") for r in rows if r["value"]
            ]
        }
