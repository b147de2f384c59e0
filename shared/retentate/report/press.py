"""Draws a report in a second process, which loads its libraries while the analysis runs.

Loading them takes as long as a whole small analysis, and threads could not share that work.
"""

import os
import pickle
import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

Files = dict[str, bytes]


def draw_here(*arguments: Any) -> Files:
    from retentate.report.folder import page_files

    return page_files(*arguments)


@contextmanager
def press() -> Iterator[Callable[..., Files]]:
    """Yields a function like `page_files`, which may be called once."""
    if (os.cpu_count() or 1) < 2:
        yield draw_here
        return
    # -P keeps the user's folder off the module path.
    command, pipe = [sys.executable, "-P", "-m", __name__], subprocess.PIPE
    quiet = os.environ | {"OPENBLAS_NUM_THREADS": "1"}
    with subprocess.Popen(
        command, stdin=pipe, stdout=pipe, stderr=subprocess.DEVNULL, env=quiet
    ) as helper:

        def draw(*arguments: Any) -> Files:
            drawn = helper.communicate(pickle.dumps(arguments))[0]
            # After a failure, the same work is done here, where its error can be seen.
            return pickle.loads(drawn) if drawn and not helper.returncode else draw_here(*arguments)

        try:
            yield draw
        finally:
            helper.kill()


def _serve() -> None:
    import gc

    gc.disable()
    import pandas as pd

    from retentate.report import folder
    from retentate.report.charts import house_style, new_chart
    from retentate.report.page import Chart

    with house_style():  # a first figure loads the fonts and the writers
        figure, axes = new_chart("0", "0", 1)
        axes.plot(pd.Series([0.0, 1.0]))
        folder.chart_files(Chart("", "", figure), simulated=False)
    with suppress(EOFError):
        sys.stdout.buffer.write(pickle.dumps(folder.page_files(*pickle.load(sys.stdin.buffer))))
        sys.stdout.flush()
    os._exit(0)


if __name__ == "__main__":
    _serve()
