"""Who may use the workbench, and what it may touch."""

import http.client
import json
from urllib.parse import urlencode, urlsplit

import pytest

from retentate.core.formats import MAX_TABLE_BYTES
from tests.servers import retentate

PRIVATE = [
    "/",
    "/library",
    "/jobs/0/progress",
    "/library/dataset/a@1/files/original",
    "/library/batch/a@1/images/1/plain",
]


def asker(link):
    def ask(path, method="GET", body=None, **headers):
        connection = http.client.HTTPConnection("127.0.0.1", urlsplit(link).port, timeout=60)
        connection.request(
            method, path, body, {name.replace("_", "-"): v for name, v in headers.items()}
        )
        reply = connection.getresponse()
        return reply.status, reply.headers, reply.read().decode()

    return ask


@pytest.fixture(scope="module")
def site(workbench, tmp_path_factory):
    folder = tmp_path_factory.mktemp("site")
    (folder / "secret.csv").write_text("t,private\n1,2\n")
    (folder / "runs@1").write_text("t,private\n1,2\n")
    with workbench({"RETENTATE_HOME": str(folder / "home")}, cwd=folder) as link:
        ask, token = asker(link), link.partition("token=")[2]
        yield ask, token, ask(f"/?token={token}")[1]["Set-Cookie"].partition(";")[0], folder


def test_nothing_is_served_without_the_token(site):
    ask, token, cookie, _ = site
    assert {ask(path + query)[0] for path in PRIVATE for query in ("", "?token=wrong")} == {401}
    assert (ask("/drops", "POST")[0], ask("/drops/a/file", "PUT", b"x")[0]) == (401, 401)
    status, headers, _ = ask(f"/library?q=a&token={token}")
    assert (status, headers["Location"]) == (303, "/library?q=a")
    assert ("HttpOnly" in headers["Set-Cookie"], token in cookie) == (True, False)
    assert ask(f"//elsewhere.example/?token={token}")[1]["Location"] == "/elsewhere.example/"
    assert ask("/", Cookie=cookie)[0] == 200


def test_other_names_and_other_sites_are_refused(site):
    ask, token, cookie, _ = site
    assert ask(f"/?token={token}", Host="elsewhere.example")[0] == 400
    for headers in (
        {"Origin": "http://127.0.0.1:1"},
        {"Origin": "null"},
        {"Sec_Fetch_Site": "same-site"},
    ):
        assert ask("/drops", "POST", Cookie=cookie, **headers)[0] == 403


def test_no_text_is_taken_for_a_path(site):
    ask, _, cookie, folder = site
    ask("/paste", "POST", urlencode({"name": "runs", "cells": "a\ty\n1\t2\n2\t3\n"}), Cookie=cookie)
    for name in ("secret.csv", folder / "secret.csv", "runs@1"):
        form = urlencode({"data": name, "target": "private", "inputs": "t"})
        assert ask("/run/flux-train", "POST", form, Cookie=cookie)[0] == 400
    assert "private" not in ask("/library/dataset/runs@1", Cookie=cookie)[2]

    drop = json.loads(ask("/drops", "POST", Cookie=cookie)[2])["address"]
    ask(
        f"{drop}/file?{urlencode({'path': folder / 'secret.csv'})}",
        "PUT",
        b"a,b\n1,2\n",
        Cookie=cookie,
    )
    assert ask(drop, "POST", Cookie=cookie)[1]["Location"] == "/library/dataset/secret@1"
    assert "private" in (folder / "secret.csv").read_text()


def test_a_file_that_is_too_large_is_refused_before_it_is_sent(site):
    ask, _, cookie, _ = site
    drop = json.loads(ask("/drops", "POST", Cookie=cookie)[2])["address"]
    status, _, text = ask(
        f"{drop}/file?path=a.csv", "PUT", Cookie=cookie, Content_Length=MAX_TABLE_BYTES + 1
    )
    assert (status, "512 MiB" in text) == (400, True)


def test_beyond_loopback_it_needs_a_token_that_was_set(workbench, tmp_path):
    assert "RETENTATE_UI_TOKEN" in retentate("ui", "--host", "0.0.0.0", code=2).stderr
    env = {
        "RETENTATE_HOME": str(tmp_path),
        "RETENTATE_UI_TOKEN": "a" * 20,
        "RETENTATE_UI_HOSTS": "lab.example",
    }
    with workbench(env) as link:
        assert "token" not in link
        assert asker(link)("/sign-in", "POST", f"token={'a' * 20}", Host="lab.example")[0] == 303
