"""The page in headless Chromium."""

import os
import shutil
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from PIL import Image, ImageOps
from playwright.sync_api import expect, sync_playwright

from tests.photos import photo
from tests.server.harness import ODD_KEYS, TOKEN, at, encoded, running

expect.set_options(timeout=20_000)


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium")):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("needs chromium on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(
            executable_path=chromium, args=["--disable-gpu", "--disable-quic"]
        )


@pytest.fixture
def visit(browser):
    """Opens a server's page, and fails the test if it throws or asks any other host."""
    pages, faults = [], []

    def visit(client, **options):
        pages.append(page := browser.new_page(**options))
        own = (str(client.base_url), "blob:", "data:")
        page.on("pageerror", faults.append)
        page.on("request", lambda sent: sent.url.startswith(own) or faults.append(sent.url))
        page.goto(str(client.base_url))
        return page

    yield visit
    for page in pages:
        page.close()
    assert not faults


def pick(page, content, name="query.jpg", kind="image/jpeg"):
    with page.expect_file_chooser() as chooser:
        page.click("#pick")
    chooser.value.set_files({"name": name, "mimeType": kind, "buffer": content})


def expect_matches(page, *names):
    expect(page.locator(".matches .name")).to_have_text(list(names))


def collage():
    """The astronaut on the left and the cat on the right."""
    picture = Image.new("RGB", (1000, 512), "white")
    picture.paste(photo("astronaut"))
    picture.paste(photo("chelsea"), (540, 100))
    return picture


def test_search_open_a_hit_and_search_from_it(visit, reader):
    page = visit(reader)
    expect(page.locator("#view a.card image")).to_have_count(6)
    pick(page, encoded("motorcycle_right"))
    expect_matches(page, "motorcycle_left.jpg")
    expect(page.locator(".matches .edge")).to_have_count(1)
    expect(page.locator(".others .card").first).to_be_visible()
    page.click(".matches .card")
    expect(page.locator("#detail-verdict")).to_contain_text("in the same layout")
    assert page.get_attribute(".lines", "d").count("L") >= 10
    page.click("text=Search from this image")
    expect(page.locator("#title")).to_have_text("No match")
    expect(page.locator("#query-name")).to_have_text("motorcycle_left.jpg")
    page.go_back()
    expect_matches(page, "motorcycle_left.jpg")


def test_a_dragged_box_searches_that_detail_of_a_turned_photo(visit, reader):
    exif = Image.Exif()
    exif[0x0112] = 6
    page = visit(reader)
    pick(page, encoded(collage().rotate(90, expand=True), exif=exif))
    expect(page.locator("#title")).to_have_text("2 matches")
    box = page.locator("#query-picture image").bounding_box()
    page.mouse.move(box["x"] + 0.55 * box["width"], box["y"] + 0.2 * box["height"])
    page.mouse.down()
    page.mouse.move(box["x"] + box["width"] + 50, box["y"] + 0.8 * box["height"], steps=3)
    page.mouse.up()
    expect_matches(page, "chelsea.jpg")
    page.click("text=Whole picture")
    expect(page.locator("#title")).to_have_text("2 matches")


def test_a_detail_by_keyboard_of_a_format_that_browsers_lack(visit, reader):
    page = visit(reader)
    pick(page, encoded(collage(), "TIFF"), "scan.tif", "image/tiff")
    expect(page.locator("#title")).to_have_text("2 matches")
    page.locator("#query-picture .picture").focus()
    for _ in range(11):
        page.keyboard.press("ArrowLeft")
    expect_matches(page, "astronaut.jpg")
    page.locator(".matches .card").press("Enter")
    expect(page.locator("#detail-name")).to_have_text("astronaut.jpg")
    page.keyboard.press("ArrowRight")
    expect(page.locator("#detail-verdict")).to_contain_text("Look-alike")
    page.keyboard.press("Escape")
    expect(page.locator(".matches .card")).to_be_focused()


def test_a_detail_by_finger_on_a_phone(visit, reader):
    page = visit(reader, viewport={"width": 360, "height": 740}, has_touch=True, is_mobile=True)
    pick(page, encoded(collage()))
    expect(page.locator("#title")).to_have_text("2 matches")
    box = page.locator("#query-picture image").bounding_box()
    finger = page.context.new_cdp_session(page)
    for kind, shares in [("Start", [(0.02, 0.02)]), ("Move", [(0.5, 0.95)]), ("End", [])]:
        points = [
            {"x": box["x"] + x * box["width"], "y": box["y"] + y * box["height"]} for x, y in shares
        ]
        finger.send("Input.dispatchTouchEvent", {"type": f"touch{kind}", "touchPoints": points})
    expect_matches(page, "astronaut.jpg")
    assert page.evaluate("() => document.documentElement.scrollWidth") == 360


def test_drop_paste_mirror_and_a_bad_file(visit, reader):
    def hand_over(kind, content):
        page.evaluate(
            """([kind, bytes]) => {
                const data = new DataTransfer();
                data.items.add(new File([new Uint8Array(bytes)], "a.jpg", { type: "image/jpeg" }));
                dispatchEvent(kind === "drop" ? new DragEvent(kind, { dataTransfer: data })
                                              : new ClipboardEvent(kind, { clipboardData: data }));
            }""",
            [kind, list(content)],
        )

    page = visit(reader)
    hand_over("drop", b"plain text")
    expect(page.locator(".failure")).to_contain_text("Not an image in a supported format")
    hand_over("paste", encoded(ImageOps.mirror(photo("chelsea").reduce(2))))
    page.check("#mirror")
    expect(page.locator(".matches .card")).to_contain_text("Mirrored")


def test_keys_and_metadata_stay_text(visit, writer):
    markup = ODD_KEYS[0]
    for key in ODD_KEYS:
        metadata = {"metadata": '{"<i>name</i>": "<script>document.title=1</script>"}'}
        files = {"image": encoded("chelsea")}
        writer.put(at("/image", key), files=files, data=metadata).raise_for_status()
    page = visit(writer)
    expect(page.locator("#view a.card image")).to_have_count(len(ODD_KEYS))
    page.click(r"text=caf\xe9.jpg")
    expect(page.locator("#title")).to_have_text("4 matches")
    page.reload()  # the key now comes from the URL
    page.click("#select")  # which has no file, so its thumbnail stands in
    expect(page.locator("#status")).to_contain_text("stored thumbnail")
    expect(page.locator("#title")).to_have_text("4 matches")
    page.locator(".matches .card", has_text=markup).click()
    expect(page.locator("#detail-name")).to_have_text(markup)
    expect(page.locator("#detail-verdict")).to_contain_text("in the same layout")
    expect(page.locator("dl")).to_contain_text("<i>name</i><script>document.title=1</script>")
    assert page.locator("body").locator("b, i, script, img[src=x]").count() == 0
    assert page.title() == "4 matches · visword"


def test_filters_apply_to_browsing_and_searching(visit, reader):
    page = visit(reader)
    page.click("#filter-toggle")
    page.fill("#field", "year")
    page.select_option("#operator", "gte")
    page.fill("#value", "2013")  # as text, "900" would pass
    page.press("#value", "Enter")
    expect(page.locator("#view .name")).to_have_text(["coffee_small.jpg", "motorcycle_left.jpg"])
    pick(page, encoded("coffee"))
    expect_matches(page, "coffee_small.jpg")
    page.click(".chip")
    expect(page.locator("#title")).to_have_text("2 matches")
    page.fill("#group", "name")
    page.press("#group", "Enter")
    expect(page.locator("#title")).to_have_text("1 match")


def test_an_empty_collection_then_pages_then_a_lost_server(visit, writer, scratch):
    page = visit(writer)
    expect(page.locator("#view")).to_contain_text("The collection is empty")
    features = scratch.extract(photo("chelsea").reduce(4))
    scratch.put_many((f"{number:03}", features) for number in range(70))
    page.reload()
    expect(page.locator("a.card")).to_have_count(60)
    expect(page.locator("a.card").first).to_contain_text("No preview")
    page.click("text=Next")
    expect(page.locator("a.card")).to_have_count(10)
    page.context.set_offline(True)
    page.click("text=Previous")
    expect(page.locator(".failure")).to_contain_text("cannot be reached")
    page.context.set_offline(False)
    page.click("text=Try again")
    expect(page.locator("a.card")).to_have_count(60)


def test_duplicates_are_reviewed_and_removed(visit, writer, scratch, key):
    for name in "coffee", "coffee_small", "chelsea":
        scratch.put(name, key(name))
    page = visit(writer)
    page.click("#to-duplicates")
    page.locator("#view button", has_text="scan").click()
    expect(page.locator(".group .name")).to_have_text(["coffee", "coffee_small"])
    page.on("dialog", lambda dialog: dialog.accept())
    page.locator("text=Remove from index").last.click()
    expect(page.locator(".removed")).to_contain_text("coffee_small")
    assert scratch.keys() == ["chelsea", "coffee"]


def test_the_page_asks_for_the_token_and_tells_of_a_limit(visit, gallery):
    with running(gallery, token=TOKEN, upload_bytes=10_000) as client:
        page = visit(client)
        for token, text in ("wrong", "did not accept"), (TOKEN, "6 images"):
            page.fill("#token", token)
            page.press("#token", "Enter")
            expect(page.locator(f"text={text}")).to_be_visible()
        expect(page.locator("#view a.card image")).to_have_count(6)
        pick(page, bytes(3_000_000))
        expect(page.locator(".failure")).to_contain_text("The upload is too large")


def test_a_page_of_another_site_can_neither_read_nor_write(browser, writer, scratch, key):
    class Blank(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200)
            self.send_header("Content-Type", "text/html")
            self.end_headers()

    scratch.put("cat", key("chelsea"))
    with ThreadingHTTPServer(("127.0.0.1", 0), Blank) as other, browser.new_page() as page:
        threading.Thread(target=other.serve_forever, args=[0.02], daemon=True).start()
        page.goto(f"http://127.0.0.1:{other.server_port}")
        outcomes = page.evaluate(
            """async (url) => (await Promise.allSettled([
                fetch(`${url}/images`),
                fetch(`${url}/image?key=cat`, { method: "DELETE" }),
                Object.assign(new Image(), { src: `${url}/thumbnail?key=cat` }).decode(),
            ])).map((outcome) => outcome.status)""",
            str(writer.base_url),
        )
        other.shutdown()
    assert outcomes == ["rejected"] * 3
    assert "cat" in scratch
