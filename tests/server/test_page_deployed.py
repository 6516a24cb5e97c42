"""The page as others meet it: behind the manual's nginx, and in Firefox."""

import re
import socket
import ssl
import subprocess
from contextlib import contextmanager
from pathlib import Path

import httpx2
import trustme
from playwright.sync_api import expect

from tests.server.browsers import expect_matches, pick, program
from tests.server.firefox import firefox
from tests.server.harness import TOKEN, encoded, eventually, running

MANUAL = Path(__file__).parents[2] / "docs" / "server.md"


@contextmanager
def behind_nginx(folder, upstream):
    """A client that trusts only the certificate made here."""
    authority = trustme.CA()
    certificate = authority.issue_cert("127.0.0.1")
    certificate.private_key_and_cert_chain_pem.write_to_path(folder / "site.pem")
    authority.configure_trust(trust := ssl.create_default_context())
    location = re.search(r"```nginx\n(.*?)```", MANUAL.read_text(), re.DOTALL)[1]
    location = location.replace("http://127.0.0.1:8000", str(upstream).rstrip("/"))
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    modules = "client_body", "proxy", "fastcgi", "uwsgi", "scgi"
    (folder / "nginx.conf").write_text(f"""
        daemon off; master_process off; pid nginx.pid; events {{}}
        http {{
            access_log off; {" ".join(f"{name}_temp_path {name};" for name in modules)}
            server {{
                listen 127.0.0.1:{port} ssl;
                ssl_certificate site.pem; ssl_certificate_key site.pem;
                {location}
            }}
        }}""")
    command = [program("nginx"), "-p", folder, "-c", "nginx.conf", "-e", "stderr"]
    url = f"https://127.0.0.1:{port}/pictures/"
    with (
        subprocess.Popen(command) as nginx,
        httpx2.Client(base_url=url, verify=trust, timeout=120, trust_env=False) as client,
    ):
        try:
            eventually(lambda: (folder / "nginx.pid").exists() or nginx.poll() is not None)
            assert nginx.poll() is None
            yield client
        finally:
            nginx.terminate()


def test_behind_nginx_with_tls_a_prefix_and_a_token(visit, scratch, key, tmp_path):
    scratch.put_many((name, key(name)) for name in ("coffee", "coffee_small"))
    with (
        running(scratch, write=True, token=TOKEN) as direct,
        behind_nginx(tmp_path, direct.base_url) as client,
    ):
        assert client.get("info").status_code == 401
        assert client.get("info", headers={"Authorization": f"Bearer {TOKEN}"}).json()["write"]
        page = visit(client, ignore_https_errors=True)
        page.fill("#token", TOKEN)
        page.press("#token", "Enter")
        expect(page.locator("a.card image")).to_have_count(2)
        pick(page, encoded("coffee", "BMP") + bytes(1 << 20), "a.bmp")  # past nginx's usual limit
        expect(page.locator("#title")).to_have_text("2 matches")
        page.locator(".matches .card").first.click()
        expect(page.locator(".lines[d*=L]")).to_have_count(1)
        page.evaluate("history.back()")
        expect(page.locator("dialog")).to_be_hidden()
        page.click("#to-duplicates")
        page.select_option("#kind", "copies")
        page.click("#scan button")
        expect(page.locator(".group .name")).to_have_text(["coffee", "coffee_small"])
        page.click("text=Compare")
        expect(page.locator(".pane image")).to_have_count(2)
        page.click("#dialog-close")
        page.click("text=Remove all spares")
        expect(page.locator(".removed")).to_be_visible()
        assert scratch.keys() == ["coffee"]
        page.click("#undo")
        expect(page.locator(".removed")).to_have_count(0)
        cat = {"name": "cat #1.jpg", "mimeType": "image/jpeg", "buffer": encoded("chelsea")}
        page.set_input_files("#files", cat)
        expect(page.locator("#adding-status")).to_have_text("Added 1 of 1 file")
        assert scratch.keys() == ["cat #1.jpg", "coffee", "coffee_small"]
        pick(page, cat["buffer"])
        expect_matches(page, "cat #1.jpg")


def test_in_firefox(writer, scratch, key, tmp_path):
    scratch.put_many((name, key(name)) for name in ("coffee", "coffee_small"))
    with firefox(tmp_path / "profile") as tab:
        tab.go(str(writer.base_url))
        tab.find("a.card image")
        tab.pick("#files", key("chelsea"))
        tab.find("a.card", "chelsea.jpg")
        tab.pick("#file", key("coffee"))
        tab.find("#title", "2 matches")
        tab.drag(".selector", (-100, -80), (100, 80))
        tab.find("#whole:not([hidden])")
        tab.click("#view[aria-busy=false] .matches .card")
        tab.find("dialog[open] .lines[d*=L]")
        tab.evaluate("history.back()")
        tab.find("body:has(dialog:not([open])) #title", "2 matches")
        tab.click("#to-duplicates")
        tab.find("#scan")
        tab.click("#scan button")
        tab.find(".kept", "coffee")
        tab.click("button", "Remove all spares")
        tab.find(".removed", "coffee_small")
        assert scratch.keys() == ["chelsea.jpg", "coffee"]
        tab.click("#undo")
        tab.find(".actions", "Compare")
        assert (len(scratch), tab.errors) == (3, [])
