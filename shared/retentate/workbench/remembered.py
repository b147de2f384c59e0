"""What the user said of an earlier file with the same columns, so that it need not be said again."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress

from retentate.client import Client
from retentate.client.datasets import reading_of
from retentate.client.recipes import recipe_of
from retentate.core.errors import NotFoundError
from retentate.core.forms import Analysis
from retentate.core.names import matching_columns
from retentate.runtime.manifests import reference_to
from retentate.v1.catalog_pb2 import Item
from retentate.workbench.pages import Texts

_LOOKED_AT = 40  # of the newest things of a kind, which bounds a page's time


def read_as_before(client: Client, item: Item) -> tuple[Item, Item | None]:
    """Gives a new table the units and roles of the last one like it. Returns it, and that one."""
    for listed in client.data.newest(_LOOKED_AT):
        with suppress(NotFoundError):
            earlier = client.data.get(reference_to(listed))
            if (
                _are_alike(earlier, item)
                and (again := described_like(client, item, earlier)) != item
            ):
                return again, earlier
    return item, None


def described_like(client: Client, item: Item, earlier: Item) -> Item:
    """A unit that the file itself states is kept."""
    given = reading_of(earlier).get("units") or {}
    names = [column.name for column in item.columns if not column.unit]
    units = {name: unit for name, unit in given.items() if matching_columns(name, names)}
    roles = {column.name: column.role for column in earlier.columns if column.role}
    return client.data.described(item, units, roles)


def described_alike(
    client: Client,
    items: Sequence[Item],
    units: Mapping[str, str],
    roles: Mapping[str, str] | None = None,
) -> list[Item]:
    """Gives tables what was said of the first. One that has a unit of its own for a column keeps it."""
    before = {column.name: column.unit for column in items[0].columns}

    def units_for(item: Item) -> dict[str, str]:
        own = {column.name: column.unit for column in item.columns}
        return {
            name: unit
            for name, unit in units.items()
            if item is items[0]
            or all(own[n] in ("", before.get(name)) for n in matching_columns(name, list(own)))
        }

    return [client.data.described(item, units_for(item), roles) for item in items]


def last_settings(client: Client, analysis: Analysis, item: Item) -> tuple[Texts, Item | None]:
    """Returns the settings of the last such analysis of a table like this, and its result.

    What this very table was given outranks that: by the same analysis, or else the quantities, such as
    the area, by another.
    """
    carried = [o for o in analysis.options if not (o.argument or o.of_one_file)]
    shared: tuple[Texts, Item | None] = {}, None
    alike: tuple[Texts, Item | None] = {}, None
    for result, other, texts, source in _earlier(client):
        if not _are_alike(source, item):
            continue
        if other is analysis:
            keywords = ["units", *(o.keyword for o in carried)]
            settings = {keyword: texts[keyword] for keyword in keywords if keyword in texts}
            if source.name == item.name:
                return settings, result
            alike = alike if alike[1] else (settings, result)
            continue
        same = {
            o.keyword: texts[o.keyword]
            for o in carried
            if o.unit and o in other.options and o.keyword in texts
        }
        if same and source.name == item.name and not shared[1]:
            shared = same, result
    return alike[0] | shared[0], shared[1] or alike[1]


def _earlier(client: Client) -> Iterator[tuple[Item, Analysis, Texts, Item]]:
    """Yields each recent result of a table, newest first, with how it was made and that table."""
    made = [
        (own, kind) for kind in (client.models, client.results) for own in kind.newest(_LOOKED_AT)
    ]
    for listed, kind in sorted(made, key=lambda pair: -pair[0].create_time.ToNanoseconds())[
        :_LOOKED_AT
    ]:
        with suppress(NotFoundError):  # its table may have been deleted
            result = kind.get(reference_to(listed))
            if (recipe := recipe_of(result)) and "data" in recipe.texts:
                yield (
                    result,
                    recipe.analysis,
                    recipe.texts,
                    client.data.get(recipe.texts["data"][0]),
                )


def _are_alike(one: Item, other: Item) -> bool:
    """A simulated table is never like a real one, so an example's settings do not reach real data."""
    names = [sorted(column.name for column in item.columns) for item in (one, other)]
    return names[0] == names[1] and one.simulated == other.simulated
