"""The workbench answers only to its own user. Every request here goes to the tests' own server."""

import http.client
import importlib.util
from contextlib import closing
from urllib.parse import urlsplit

import psutil
import pytest
from starlette.responses import PlainTextResponse

from latentia.cli import main
from latentia.gui.guard import Guard

SOCKET = "_nicegui_ws/socket.io/?EIO=4&transport=websocket"
UPGRADE = {
    "Connection": "Upgrade",
    "Upgrade": "websocket",
    "Sec-WebSocket-Version": "13",
    "Sec-WebSocket-Key": "AAAAAAAAAAAAAAAAAAAAAA==",
}


def ask(server, path="", headers=None, method="GET", root=None):
    link = urlsplit(server.link)
    with closing(http.client.HTTPConnection(link.hostname, link.port, timeout=60)) as connection:
        connection.request(method, (root or link.path) + path, headers=headers or {})
        with connection.getresponse() as response:
            response.body = response.read() if response.status != 101 else b""
            return response


def test_it_listens_on_loopback_alone(server):
    sockets = psutil.Process(server.pid).net_connections()
    listening = [tuple(each.laddr) for each in sockets if each.status == "LISTEN"]
    assert listening == [("127.0.0.1", urlsplit(server.link).port)]


@pytest.mark.parametrize(
    ("path", "headers", "status"), [("favicon.ico", {}, 200), (SOCKET, UPGRADE, 101)]
)
def test_a_request_needs_the_token_and_the_right_host_and_origin(server, path, headers, status):
    link = urlsplit(server.link)
    assert ask(server, path, headers).status == status
    assert ask(server, path, headers | {"Origin": f"http://{link.netloc}"}).status == status
    for root in ("/", link.path[:-2] + "/", link.path[:-1] + "x/", "/%C3%A9/"):
        assert ask(server, path, headers, root=root).status == 403
    for host in ("example.test", f"example.test:{link.port}", f"{link.netloc}.example.test"):
        assert ask(server, path, headers | {"Host": host}).status == 403
    for origin in ("http://example.test", "null", "http://127.0.0.1:1", f"https://{link.netloc}"):
        assert ask(server, path, headers | {"Origin": origin}).status == 403


def test_a_refusal_keeps_the_token_and_no_cookie_holds_it(server):
    refusal, token = ask(server, root="/"), urlsplit(server.link).path.strip("/")
    assert token not in f"{refusal.body}{refusal.headers}"
    answer = ask(server, "favicon.ico")
    assert "Set-Cookie" not in answer.headers
    assert "frame-ancestors 'none'" in answer.headers["Content-Security-Policy"]


def test_a_large_upload_is_refused_before_it_is_sent(server):
    path = "_nicegui/client/any/upload/1"
    assert ask(server, path, {"Content-Length": str(2**21)}, "POST").status == 413
    assert ask(server, path, {"Transfer-Encoding": "chunked"}, "POST").status == 411


@pytest.mark.parametrize("path", ["secret.csv", "pump.toml", "../secret.csv"])
def test_it_serves_no_file_from_its_folder(server, path):
    assert ask(server, path).status == 404


def test_the_ticket_works_once():
    guard = Guard(PlainTextResponse("inside"), 8000, "token", 100)
    scope = {"path": f"/{guard.ticket}", "headers": [(b"host", b"127.0.0.1:8000")]}
    assert guard._answer(scope).headers["location"] == "/token/"
    assert guard._answer(scope).status_code == 403


def test_start_up_faults_take_one_line(server, tmp_path, monkeypatch, capsys):
    assert main(["gui", str(tmp_path / "absent.toml")]) == 1
    assert "absent.toml: No such file" in capsys.readouterr().err
    assert main(["gui", "--port", str(urlsplit(server.link).port)]) == 1
    assert "cannot listen on port" in capsys.readouterr().err
    monkeypatch.setattr(importlib.util, "find_spec", lambda name: None)
    assert main(["gui"]) == 1
    assert "needs the gui extra" in capsys.readouterr().err
