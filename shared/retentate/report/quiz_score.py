"""The report of `gan score`."""

from retentate.report.page import Conclusion, Grid, Section, Summary, Tables, records

TITLE = "Quiz score"


def conclusion(summary: Summary) -> Conclusion:
    return Conclusion(
        [
            f"{truth.capitalize()} pictures: {said['said_real']:,} answers of real, and "
            f"{said['said_generated']:,} of generated."
            for truth, said in summary["confusion"].items()
        ]
    )


def sections(summary: Summary, tables: Tables) -> list[Section]:
    header = ["Truth", "Taken for real", "Taken for generated"]
    matrix = [[truth, *map(str, said.values())] for truth, said in summary["confusion"].items()]
    each = [
        [str(row[key]) for key in ("picture", "truth", "said_real", "said_generated")]
        for row in records(tables["pictures"])
    ]
    return [
        Section("Confusion matrix", [Grid(header, matrix)]),
        Section("Each picture", [Grid(["Picture", *header], each)]),
    ]
