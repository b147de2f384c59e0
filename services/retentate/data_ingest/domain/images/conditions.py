"""Gives images their conditions and settings, from folder names and from `batch.csv`."""

import posixpath
import re
from dataclasses import replace
from typing import Any

from retentate.core.batch_files import FileFinder, concentration_in, file_column, tidy_path
from retentate.core.encoding import labels
from retentate.core.errors import InputError
from retentate.core.names import matching_columns, quoted
from retentate.core.table import Table
from retentate.core.units import is_quantity, positive_quantity, split_quantity
from retentate.imaging.batch import CONCENTRATION, Batch, BatchImage, diameter_in_px

MAX_CONDITIONS = 50  # columns of a batch.csv, far more than a study varies
_SETTINGS = ("diameter", "pixel_size", "polarity", "own_count")


def with_folder_conditions(images: list[BatchImage], skipped: dict[str, str]) -> Batch:
    """`PVDF/5 mg_L/a.tif` has the concentration 5 and the folder PVDF."""
    folders = [posixpath.dirname(image.file) for image in images]
    stated = [concentration_in(folder) for folder in folders]
    if not any(value for value, _ in stated):
        # With no concentration beside it, `control` is just a name.
        stated = [
            pair if re.search(r"\d", name) else (None, name)
            for pair, name in zip(stated, folders, strict=True)
        ]
    units = {CONCENTRATION: "mg/L"} if any(value is not None for value, _ in stated) else {}
    # A blank is often named in its own way, so its folder name is ignored here.
    if len({rest for value, rest in stated if value != 0 or not units}) > 1:
        units["folder"] = ""
    described = []
    for image, (value, rest) in zip(images, stated, strict=True):
        found = {CONCENTRATION: value, "folder": rest}
        conditions = {name: v for name, v in found.items() if name in units and v is not None}
        described.append(replace(image, conditions=conditions))
    return Batch(described, units, skipped)


def with_sheet(batch: Batch, table: Table, folder: str) -> Batch:
    """Applies a `batch.csv` that lies in `folder`. Its conditions replace those from folder names."""
    settings = {name: _setting_column(table, name) for name in _SETTINGS}
    files = file_column(table)
    others = [name for name in table.columns if name not in (files, *settings.values())]
    if len(others) > MAX_CONDITIONS:
        raise InputError(
            f"{table.source} has over {MAX_CONDITIONS} columns of conditions. Remove some of them."
        )
    cells, units = {}, {}
    for name in others:
        cells[name], units[name] = _condition(table, name)
    texts = {role: _texts(table, name) for role, name in settings.items() if name}

    finder, images = FileFinder([image.file for image in batch.images]), list(batch.images)
    skipped = dict(batch.skipped)
    unreadable = FileFinder(batch.skipped)
    seen: dict[int, tuple[int, dict[str, Any]]] = {}
    for index, file in enumerate(labels(table.columns[files]).to_pylist()):
        if not file:
            continue
        path, row = posixpath.join(folder, tidy_path(file)), int(table.rows[index])
        changes = _settings(
            {role: values[index] for role, values in texts.items()}, f"Row {row} of {table.source}:"
        )
        if others:
            changes["conditions"] = {
                n: cells[n][index] for n in others if cells[n][index] is not None
            }
        found = finder.find(path)
        if not found and not unreadable.find(path):
            skipped[path] = f"is in row {row} of {table.source}, but is not in the batch."
        for number in found:
            if seen.setdefault(number, (row, changes))[1] != changes:
                raise InputError(
                    f"Rows {seen[number][0]} and {row} of {table.source} give different values for "
                    f"{quoted(file)}. Keep only one of these rows."
                )
            images[number] = replace(images[number], **changes)
    used = {name for image in images for name in image.conditions}
    for name in used:
        if len({isinstance(i.conditions[name], str) for i in images if name in i.conditions}) > 1:
            raise InputError(
                f"{quoted(name)} is a number for some images and text for others. Use the same kind of "
                "value for every image."
            )
    return Batch(images, {n: u for n, u in (batch.units | units).items() if n in used}, skipped)


def _setting_column(table: Table, role: str) -> str | None:
    """Also finds `Pixel size (nm)` and `pixel_size_nm`."""
    pattern = rf"(?i){role.replace('_', '[ _]?')}(_(px|[nuμµm]m))?(\s*[(\[].*)?"
    found = matching_columns(role, list(table.columns)) or [
        n for n in table.columns if re.fullmatch(pattern, n)
    ]
    return found[0] if found else None


def _texts(table: Table, name: str) -> list[str]:
    """A bare number takes the column's unit."""
    column, ending = table.columns[name], re.search(r"_(px|[nuμµm]m)$", name)
    unit = column.unit or (ending[1] if ending else "")
    texts = [text or "" for text in labels(column).to_pylist()]
    return [
        f"{t} {unit}" if unit and is_quantity(t) and not split_quantity(t, name)[1] else t
        for t in texts
    ]


def _condition(table: Table, name: str) -> tuple[list[Any], str]:
    column = table.columns[name]
    if column.problem and re.match("(?i)conc", name):
        raise InputError(column.problem)
    if column.type == "number" and not column.marked.any():
        return column.values.to_pylist(), column.unit
    texts = labels(column).to_pylist()
    stated = [concentration_in(text) if text else (None, "") for text in texts]
    if any(value for value, _ in stated) and not any(rest for _, rest in stated):
        return [value for value, _ in stated], "mg/L"
    return texts, ""


def _settings(texts: dict[str, str], where: str) -> dict[str, Any]:
    changes: dict[str, Any] = {}
    if diameter := texts.get("diameter"):
        diameter_in_px(diameter, None, f"{where} the diameter")
        changes["diameter"] = diameter
    if pixel_size := texts.get("pixel_size"):
        changes["pixel_size_nm"] = positive_quantity(pixel_size, "nm", f"{where} the pixel size")
        changes["scale_source"] = "batch.csv"
    if polarity := texts.get("polarity", "").lower():
        if polarity not in ("bright", "dark"):
            raise InputError(
                f"{where} the polarity must be bright or dark, not {quoted(polarity)}."
            )
        changes["polarity"] = polarity
    if own_count := texts.get("own_count"):
        changes["own_count"] = split_quantity(own_count, f"{where} the count")[0]
    return changes
