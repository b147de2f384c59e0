"""The report for each type of stored result."""

import importlib
from typing import Protocol, cast

from retentate.core.errors import StorageError
from retentate.report.page import Conclusion, Section, Summary, Tables

TYPES = (
    "fouling",
    "permeability",
    "trained",
    "plant",
    "steps",
    "design",
    "surface",
    "optimum",
    "cleaning",
    "distillation",
    "deposition",
    "detector",
    "micrographs",
    "generator",
    "quiz",
    "quiz_score",
)


class ReportKind(Protocol):
    """A module of this package, named after the type that it reports."""

    TITLE: str

    def conclusion(self, summary: Summary) -> Conclusion: ...

    def sections(self, summary: Summary, tables: Tables) -> list[Section]: ...


def kind_of(summary: Summary) -> ReportKind:
    if summary["type"] not in TYPES:
        raise StorageError(f"Upgrade Retentate to report on a result of type {summary['type']}.")
    return cast(ReportKind, importlib.import_module(f"retentate.report.{summary['type']}"))
