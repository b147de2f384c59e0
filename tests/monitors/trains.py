"""Simulated trains whose last reading is of now, and a webhook to tell of them."""

import json
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
import pandas as pd

PLANT = {
    "time": "time",
    "flux": "flux",
    "pressure": "tmp",
    "temperature": "20 degC",
    "tmp_limit": "0.4 bar",
}


def hourly(tmp_bar, seed=0, ends=None):
    """A UF plant at 40 LMH, with this TMP at each hour."""
    rng, count = np.random.default_rng(seed), len(tmp_bar)
    last = pd.Timestamp(ends) if ends else pd.Timestamp.now().floor("h")
    return pd.DataFrame(
        {
            "time": pd.date_range(end=last, periods=count, freq="h"),
            "flux (LMH)": (40 + rng.normal(0, 0.05, count)).round(3),
            "tmp (bar)": (tmp_bar * rng.normal(1, 0.002, count)).round(5),
        }
    )


def fouling(days, **how):
    """It reaches its limit on day 100."""
    return hourly(0.2 + 0.002 * np.arange(24 * days) / 24, **how)


def started(client, log, name="uf", **options):
    return client.monitors.add(name, client.flux.plant(log, name=name, **PLANT), **options)


def metrics(log, **more):
    """Returns each row as Telegraf's JSON."""
    return [
        json.dumps(
            {
                "name": "uf",
                "fields": {"flux": flux, "tmp": tmp},
                "timestamp": int(at.to_pydatetime().timestamp()),
            }
            | more
        )
        for at, flux, tmp in log.itertuples(index=False)
    ]


@contextmanager
def webhook(secret="s3cr3t-path"):
    """Yields a server with its `address`, the titles that it `heard`, and `refusals` to make."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            server.refusals -= (refuses := server.refusals > 0)
            server.heard += [] if refuses else [body["title"]]
            self.send_response(500 if refuses else 200)
            self.end_headers()

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.heard, server.refusals = [], 0
        server.address = f"json://127.0.0.1:{server.server_port}/{secret}"
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server
        server.shutdown()
