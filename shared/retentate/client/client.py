"""The one object that a script needs."""

from pathlib import Path
from typing import Any

from retentate.client.commands import Commands


class Client(Commands):
    """Talks to a server if one is set, and otherwise runs the services in this process.

    Args:
        server: The server's or gateway's address. By default, RETENTATE_SERVER.
        token: The bearer token. By default, RETENTATE_TOKEN.
        home: Use this folder as the store, and no server. By default, RETENTATE_HOME.
        progress: Called with the share done and the current step during long work.

    Errors are those of `retentate.core.errors`.
    """

    def demo(
        self, folder: str | Path, *, seed: int = 0, name: str = "demo"
    ) -> tuple[Path, dict[str, dict[str, Any]]]:
        """Runs the demo's studies and starts its fleet. Returns the index page, and each study's summary."""
        from retentate.client.demo.studies import run_demo

        return run_demo(self, Path(folder), name, seed)
