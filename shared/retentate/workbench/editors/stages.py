"""The stages of an RO train, a row each, so that no order of choosing can mix them up."""

from dataclasses import replace

from retentate.workbench.editors.quantities import quantity_cells, quantity_row, quantity_text
from retentate.workbench.editors.rows import Cell, Editor, Row
from retentate.workbench.pages import Texts, label_of

_FEED, _CONCENTRATE, _BETWEEN = "feed_pressure", "concentrate_pressure", "interstage_salinity"


class Stages(Editor):
    adds, title, is_shared = "a stage", "Stages", True
    about = (
        "The first row is the stage that the feed meets first. Each stage needs its permeate flow. "
        "If one gauge stands between two stages, choose it once: as the concentrate pressure of the "
        "first, or as the feed pressure of the second."
    )

    @property
    def cells(self) -> list[Cell]:
        cells = [
            cell
            for own in self.options
            for cell in quantity_cells(own, self.subject, f"{own.keyword}_", label_of(own.keyword))
        ]
        between = f"{_BETWEEN}_column"
        return [
            replace(c, label="Salinity between stages") if c.key == between else c for c in cells
        ]

    def rows_of(self, texts: Texts) -> list[Row]:
        given = {own.keyword: list(texts.get(own.keyword, [])) for own in self.options}
        count, feeds, ends = max(map(len, given.values())), given[_FEED], given[_CONCENTRATE]
        if len(ends) == 1 < len(feeds) and ends[0] not in feeds:
            ends[:0] = [""] * (count - 1)
        if given[_BETWEEN]:
            given[_BETWEEN].insert(0, "")
        rows = [Row() for _ in range(max(map(len, given.values())))]
        for own in self.options:
            for row, text in zip(rows, given[own.keyword], strict=False):
                if text:
                    row |= quantity_row(text, own, self.subject, f"{own.keyword}_")
        return rows

    def texts_of(self, rows: list[Row]) -> Texts:
        texts = {
            o.keyword: [quantity_text(row, f"{o.keyword}_") for row in rows] for o in self.options
        }
        is_stage = [any(own) for own in zip(*texts.values(), strict=True)]
        texts = {
            k: [t for t, kept in zip(own, is_stage, strict=True) if kept]
            for k, own in texts.items()
        }
        feeds, ends = texts[_FEED], texts[_CONCENTRATE]
        if not any(texts["pressure_drop"]):
            for n in range(1, len(feeds)):
                feeds[n], ends[n - 1] = feeds[n] or ends[n - 1], ends[n - 1] or feeds[n]
            if ends and not ends[-1]:
                ends.pop()
        # These may be given for the first stage alone.
        for keyword in ("permeate_pressure", *[_FEED] * any(texts["pressure_drop"])):
            if not any(texts[keyword][1:]):
                del texts[keyword][1:]
        if any(texts[_BETWEEN][:1]):
            raise self.fault("choose a salinity between stages in the row of the later stage.")
        texts[_BETWEEN] = texts[_BETWEEN][1:]
        for keyword, own in texts.items():
            if any(own) and not all(own):
                stage = own.index("") + 1 + (keyword == _BETWEEN)
                raise self.fault(f"stage {stage} lacks its {label_of(keyword).lower()}.")
        return {keyword: list(filter(None, own)) for keyword, own in texts.items()}
