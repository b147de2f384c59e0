"""What a release offered still works. `scripts/protos.py --check` holds the RPCs to it as well."""

import json
from pathlib import Path

import pytest

from tests.released import surface
from tests.servers import retentate

RELEASES = [json.loads(path.read_text("utf-8")) for path in Path(__file__).parent.glob("*.json")]
# Parts of the client that the manual never offered.
INTERNAL = (
    "distill.front_tables",
    "jobs.run ",
    "data.reference",
    "data.table",
    "batches.reference",
    ".wrap ",
    ".settings.transforms.",  # an empty name for no transform
    "-front-1 ",  # which reading a still's tables used to store
)


def missing(part, facts):
    released = {fact for release in RELEASES for fact in release[part]}
    assert len(released) > 100
    return sorted(
        fact for fact in released - set(facts) if not any(name in fact for name in INTERNAL)
    )


def test_commands_and_flags():
    assert missing("commands", surface.commands()) == []


def test_client_keywords(client):
    assert missing("keywords", surface.keywords(client)) == []


def test_result_keys_and_csv_columns(client, tmp_path):
    assert missing("results", surface.results(client, tmp_path)) == []


@pytest.mark.parametrize(
    ("code", "arguments"),
    [
        (0, "models list"),
        (2, "flux fit --wrong"),
        (2, "report nothing"),
        (2, "rsm design --factor a=3:1"),
    ],
)
def test_exit_codes(code, arguments):
    assert retentate(*arguments.split(), code=code).returncode == code
