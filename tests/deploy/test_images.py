"""Each service needs only its own dependency group."""

import sys
import tomllib
from importlib.metadata import packages_distributions

import grimp
import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from retentate.runtime.registry import SERVICES
from tests.servers import ROOT

PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))
GROUPS = {
    name: [
        entry
        for entry in (*entries, *PROJECT["dependency-groups"]["host"])
        if isinstance(entry, str)
    ]
    for name, entries in PROJECT["dependency-groups"].items()
}
# These come with minio and pydantic-settings. Only a client writes workbooks.
IMPLIED = {"urllib3", "pydantic", "openpyxl"}


@pytest.fixture(scope="module")
def graph():
    roots = PROJECT["tool"]["importlinter"]["root_packages"]
    return grimp.build_graph(
        *roots, include_external_packages=True, exclude_type_checking_imports=True, cache_dir=None
    )


@pytest.mark.parametrize("service", [*SERVICES, "workbench"])
def test_a_group_holds_all_that_its_service_imports(graph, service):
    own = graph.find_descendants(f"retentate.{service.replace('-', '_')}") | {
        "retentate.runtime.metrics",
        "retentate.adapters",
    }
    imported = {
        name
        for module in own
        for name in graph.find_upstream_modules(module)
        if not name.startswith("retentate")
    }
    held = {canonicalize_name(Requirement(entry).name) for entry in GROUPS[service]} | IMPLIED
    providers = packages_distributions()
    assert [
        name
        for name in imported - sys.stdlib_module_names
        if not held & set(map(canonicalize_name, providers[name]))
    ] == []
    assert ("torch" in held) == service.startswith("image-")
    assert set(GROUPS[service]) <= set(PROJECT["project"]["dependencies"])
