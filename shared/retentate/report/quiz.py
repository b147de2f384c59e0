"""A quiz's answer key."""

from retentate.core.wording import figure
from retentate.report.page import Conclusion, Grid, Section, Summary, Tables

TITLE = "Quiz key"


def conclusion(summary: Summary) -> Conclusion:
    return Conclusion([], ["Keep this from the people who take the quiz."])


def sections(summary: Summary, tables: Tables) -> list[Section]:
    rows = [
        [entry["picture"], entry["truth"], figure(entry["condition"])] for entry in summary["key"]
    ]
    return [Section("Key", [Grid(["Picture", "Truth", "Condition"], rows)])]
