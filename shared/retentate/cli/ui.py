"""`retentate ui`"""

from typing import Annotated

from retentate.cli.options import option
from retentate.cli.terminal import say


def ui(
    port: Annotated[
        int | None, option("The port. By default 8765, or any free port if that is in use.", "N")
    ] = None,
    host: Annotated[
        str,
        option(
            "The address to listen on. Any but a loopback address needs RETENTATE_UI_TOKEN.", "HOST"
        ),
    ] = "127.0.0.1",
    no_browser: Annotated[bool, option("Only print the link.", None, None, "--no-browser")] = False,
) -> None:
    """Open the workbench in a browser.

    Example: retentate ui
    """
    from retentate.workbench.server import serve

    serve(host, port, say, open_browser=not no_browser)
