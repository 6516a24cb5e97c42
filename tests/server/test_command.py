import json
import re
import signal
import socket
import subprocess
import sys

import httpx2

from tests.server.harness import TOKEN, encoded, eventually, half_sent, search
from visword import Index
from visword.cli.app import run

COMMAND = [sys.executable, "-c", "from visword.cli import main; main()"]


def test_it_sees_the_command_line_write_and_finishes_requests_when_stopped(tmp_path, monkeypatch):
    Index.create(path := tmp_path / "live.db").close()
    (image := tmp_path / "cat.jpg").write_bytes(content := encoded("chelsea"))
    monkeypatch.setenv("VISWORD_TOKEN", "")
    arguments = [*COMMAND, "serve", path, "--port", "0"]
    with subprocess.Popen(arguments, stderr=subprocess.PIPE, text=True) as server:
        try:
            lines = (re.search(r"http://127\.0\.0\.1:\d+", line) for line in server.stderr)
            url = next(filter(None, lines))[0]
            with httpx2.Client(base_url=url, trust_env=False, timeout=120) as client:
                assert search(client, content).json()["hits"] == []
                assert run(["add", str(path), str(image)]) == 0
                assert search(client, content).json()["hits"][0]["match"]
                finish = half_sent(url, content)
                eventually(lambda: "under_way 2.0" in client.get("/metrics").text)
                server.send_signal(signal.SIGTERM)
                eventually(lambda: is_refused(client))
            assert json.load(finish())["hits"][0]["match"]
            assert server.wait(120) == 0
            assert "Traceback" not in server.stderr.read()
        finally:
            server.kill()
    assert not (tmp_path / "live.db-wal").exists()


def is_refused(client):
    try:
        client.get("/health")
    except httpx2.TransportError:
        return True


def test_it_says_why_it_cannot_start(gallery, capsys, monkeypatch):
    monkeypatch.delenv("VISWORD_TOKEN", raising=False)
    assert run(["serve", str(gallery.path), "--host", "0.0.0.0"]) == 1
    assert "needs a token" in capsys.readouterr().err
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = str(taken.getsockname()[1])
        assert run(["serve", str(gallery.path), "--port", port, "--token", TOKEN]) == 1
    assert f"cannot listen on port {port}" in capsys.readouterr().err
