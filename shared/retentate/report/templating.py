"""The one Jinja set-up of reports and the workbench, in which users' text is always escaped."""

from pathlib import Path

import jinja2


def templates_beside(module_file: str) -> jinja2.Environment:
    return jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(module_file).with_name("templates")),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
