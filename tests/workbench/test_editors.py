"""An editor's rows mean what the command line's texts do."""

import pytest

from retentate.client.recipes import typed_options
from retentate.core.errors import InputError
from retentate.declared.forms import ANALYSES
from retentate.v1.catalog_pb2 import TableColumn
from retentate.v1.prediction_pb2 import Variable
from retentate.workbench.editors.rows import Subject
from retentate.workbench.fields import fields_of, texts_of

TABLE = Subject(
    [
        TableColumn(name=name, type="number")
        for name in ["P1", "P2", "P3", "Q1", "Q2", "S", "a", "b", "y"]
    ]
)
MODEL = Subject(
    inputs=[Variable(name="a"), Variable(name="b (bar)"), Variable(name="m", levels=["x", "y"])],
    outputs=[Variable(name="J"), Variable(name="R"), Variable(name="E")],
)


def posted(options, texts, subject):
    """What a browser sends for a form that nobody changed."""
    sent = {}
    for field in fields_of(options, texts, subject):
        if not field.editor:
            assert not (field.texts and field.declared.editor)
            sent[field.declared.keyword] = field.texts
        for place, row in enumerate(field.rows):
            for cell in (cell for cell in field.editor.cells if row[cell.key]):
                sent[f"{field.declared.keyword}.{place}.{cell.key}"] = [row[cell.key]]
    return {name: own for name, own in sent.items() if own}


@pytest.mark.parametrize(
    ("rpc", "subject", "given"),
    [
        (
            "FitFlux",
            TABLE,
            "area=13.4 cm2;pressure=P1;temperature=20 degC;thresholds=50 %;thresholds=9 LMH;units=Q1=L/h",
        ),
        (
            "NormaliseRo",
            TABLE,
            "feed_pressure=P1;feed_pressure=P2;concentrate_pressure=P2;"
            "concentrate_pressure=P3;permeate_flow=Q1;permeate_flow=Q2;"
            "permeate_pressure=0.5 bar;interstage_salinity=S;design=P1=12 bar;cleanings=40 d",
        ),
        (
            "CreateDesign",
            Subject(),
            (
                "factors=T (°C)=20:40;factors=n=1:5;factors=m=PES,0.22 "
                "um;integers=n;limits=n=0:;hard_to_change=m;responses=J "
                "(LMH);constraints=2*T (°C) - n <= -3.5;constraints=n >= 2"
            ),
        ),
        (
            "FitSurface",
            TABLE,
            "factors=a=1:3;factors=b;integers=b;only_terms=a:b;only_terms=a^2;terms=b;"
            "transform=y=ln;transform=0.5",
        ),
        (
            "Optimize",
            MODEL,
            "maximize=J;minimize=E=1:9;targets=R=1:2:3;importances=J=2;limits=J=5:;"
            "bounds=a=1:2;fixed=b (bar)=3;fixed=m=x;integers=a;constraints=a + b (bar) = 4",
        ),
        ("PlanDiafiltration", Subject(), "components=lactose=48 g/L:5%"),
    ],
)
def test_rows_give_back_what_they_show(rpc, subject, given):
    options, texts = typed_options(ANALYSES[rpc]), {}
    for keyword, _, text in (entry.partition("=") for entry in given.split(";")):
        texts.setdefault(keyword, []).append(text)
    assert texts_of(options, posted(options, texts, subject), subject) == texts


def test_what_rows_cannot_show_stays_as_text():
    fields = fields_of(ANALYSES["Optimize"].options, {"constraints": ["a*a < 2"]}, MODEL)
    assert [(f.widget, f.texts) for f in fields if f.texts] == [("lines", ["a*a < 2"])]


def stages(*rows):
    keys = ("feed_pressure", "permeate_flow", "concentrate_pressure")
    sent = {
        f"feed_pressure.{place}.{key}_column": [name]
        for place, row in enumerate(rows)
        for key, name in zip(keys, row, strict=True)
        if name
    }
    return texts_of(ANALYSES["NormaliseRo"].options, sent, TABLE)


def test_a_gauge_between_stages_is_the_same_on_either_row():
    first = stages(("P1", "Q1", "P2"), ("", "Q2", ""))
    assert (
        first
        == stages(("P1", "Q1", ""), ("P2", "Q2", ""))
        == stages(("P1", "Q1", "P2"), ("P2", "Q2", ""))
    )
    assert (first["feed_pressure"], first["concentrate_pressure"]) == (["P1", "P2"], ["P2"])


def test_a_gap_in_a_stage_is_named_and_never_closed_up():
    with pytest.raises(InputError, match="stage 1 lacks its permeate flow"):
        stages(("P1", "", "P2"), ("", "Q2", "P3"))


def test_a_fields_help_names_no_command_and_drops_only_whole_examples():
    helps = {
        (analysis.command, field.label): field.help
        for analysis in ANALYSES.values()
        for field in fields_of(analysis.options, {})
    }
    commands = [f"`{analysis.command}`" for analysis in ANALYSES.values()]
    assert [text for text in helps.values() if any(c in text for c in ("--", *commands))] == []
    assert "`" not in helps["flux fit", "Area"]
    assert "900 LMH" in helps["flux fit", "Thresholds"]
