"""Sends the largest uploads that the manual allows through its nginx settings."""

import http.client
import json
import shutil
import socket
import ssl

import numpy as np
import trustme

from retentate.core.formats import MAX_TABLE_BYTES, MAX_ZIP_BYTES
from tests.live.shell import say
from tests.servers import ROOT, free_port, retentate, running, until


def show_largest_uploads(site, folder):
    if not shutil.which("nginx"):
        say("NOT SHOWN: uploads through a proxy, since there is no nginx")
        return
    authority, pages_port, grpc_port = trustme.CA(), free_port(), free_port()
    certificate = authority.issue_cert("127.0.0.1")
    authority.cert_pem.write_to_path(folder / "ca.pem")
    certificate.cert_chain_pems[0].write_to_path(folder / "tls.crt")
    certificate.private_key_pem.write_to_path(folder / "tls.key")
    settings = (ROOT / "deploy/proxy/nginx.conf").read_text()
    for old, new in {
        "/etc/retentate": folder,
        "listen 443": f"listen 127.0.0.1:{pages_port}",
        "listen 8443": f"listen 127.0.0.1:{grpc_port}",
        "127.0.0.1:8765": f"127.0.0.1:{site.ports['workbench']}",
        "127.0.0.1:50051": site.address,
    }.items():
        settings = settings.replace(old, str(new))
    kinds = ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
    places = "".join(f"{kind}_temp_path {folder}/nginx; " for kind in kinds)
    (folder / "nginx.conf").write_text(
        f"daemon off; master_process off; pid {folder}/nginx.pid; events {{}}\n"
        f"http {{ access_log off; {places}\n{settings} }}"
    )
    with running(["nginx", "-e", "stderr", "-c", folder / "nginx.conf"]):
        until(lambda: socket.create_connection(("127.0.0.1", grpc_port))).close()
        trusting = {
            "RETENTATE_SERVER": f"127.0.0.1:{grpc_port}",
            "RETENTATE_TLS_CA": str(folder / "ca.pem"),
        }
        _table_by_grpc(folder / "largest.csv", site.client_env | trusting)
        context = ssl.create_default_context(cafile=folder / "ca.pem")
        _zip_to_workbench(
            site, http.client.HTTPSConnection("127.0.0.1", pages_port, context=context)
        )


def _table_by_grpc(file, env):
    rows = np.random.default_rng(0).uniform(1, 9, (4096, 8))
    block = "".join(",".join(f"{value:.13f}" for value in row) + "\n" for row in rows).encode()
    blocks = MAX_TABLE_BYTES // len(block) - 1
    with file.open("wb") as table:
        table.writelines([b"a,b,c,d,e,f,g,h\n", *[block] * blocks])
    printed = retentate("data", "upload", file, env=env).stdout
    assert f"{blocks * len(rows):,}" in printed, printed
    say(f"A table of {file.stat().st_size / 2**20:.1f} MiB passes nginx and the gateway")
    file.unlink()


def _zip_to_workbench(site, connection):
    """The workbench opens a zip only later, so zeros will do."""
    headers = {"Authorization": f"Bearer {site.token}"}
    connection.request("POST", "/drops", headers=headers)
    address = json.load(connection.getresponse())["address"]
    headers["Content-Length"], mebibyte = str(MAX_ZIP_BYTES), bytes(2**20)
    body = (mebibyte for _ in range(MAX_ZIP_BYTES >> 20))
    connection.request("PUT", f"{address}/file?path=largest.zip", body, headers)
    assert connection.getresponse().status == 200
    say(f"A file of {MAX_ZIP_BYTES >> 30} GiB passes nginx into the workbench")
