"""Searching on the page, in headless Chromium."""

import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from PIL import Image, ImageDraw, ImageOps
from playwright.sync_api import expect

from tests.photos import photo
from tests.server.browsers import (
    SCREENS,
    drag,
    expect_matches,
    expect_usable,
    on_each_screen,
    pick,
    press,
    tab_to,
)
from tests.server.harness import ODD_KEYS, TOKEN, at, encoded, running

TURNED_BY_XMP = (
    b'<x:xmpmeta xmlns:x="adobe:ns:meta/">'
    b'<rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#">'
    b'<rdf:Description xmlns:tiff="http://ns.adobe.com/tiff/1.0/" tiff:Orientation="6"/>'
    b"</rdf:RDF></x:xmpmeta>"
)


def collage():
    """The astronaut on the left and the cat on the right."""
    picture = Image.new("RGB", (1000, 512), "white")
    picture.paste(photo("astronaut"))
    picture.paste(photo("chelsea"), (540, 100))
    return picture


def on_query(page, x, y):
    """The screen's point at these shares of the query."""
    box = page.locator(".selector").bounding_box()
    return {"x": box["x"] + x * box["width"], "y": box["y"] + y * box["height"]}


@on_each_screen
def test_search_step_through_hits_and_go_back(visit, reader, screen):
    page = visit(reader, **screen)
    expect(page.locator("#view a.card")).to_have_count(6)
    pick(page, encoded("motorcycle_right"))
    expect_matches(page, "motorcycle_left.jpg")
    expect(page.locator(".found .edge")).to_have_count(1)
    expect_usable(page)
    page.click(".matches .card")
    expect(page.locator("#dialog-verdict")).to_contain_text("in the same layout")
    expect(page.locator(".lines[d*=L]")).to_have_count(1)
    expect_usable(page)
    buttons = page.locator("dialog button")
    places = [button.bounding_box() for button in buttons.all()]
    for number in 2, 3:
        page.click("#dialog-next")
        expect(page.locator("#dialog-count")).to_contain_text(f"{number} of")
        expect(page.locator("#dialog-pictures image")).to_have_count(2)
        assert [button.bounding_box() for button in buttons.all()] == places
    page.go_back()
    expect(page.locator("dialog")).to_be_hidden()
    expect_matches(page, "motorcycle_left.jpg")
    page.click(".matches .card")
    page.click("text=Search from this image")
    expect(page.locator("#title")).to_have_text("No match")
    expect(page.locator("#query-name")).to_have_text("motorcycle_left.jpg")
    with page.expect_request("**/search?*detail=true*"):
        page.click("button:text('Look closer')")
    page.go_back()
    page.go_back()
    expect_matches(page, "motorcycle_left.jpg")


def test_turned_files_are_shown_as_the_server_sees_them(visit, reader):
    exif = Image.Exif()
    exif[0x0112] = 6
    cat, page = photo("chelsea"), visit(reader)
    for name, content in [
        ("exif.jpg", encoded(cat, exif=exif)),
        ("xmp.jpg", encoded(cat, xmp=TURNED_BY_XMP)),
        ("webp.jpg", encoded(cat, "WEBP", exif=exif)),
    ]:
        pick(page, content, name)
        expect(page.locator("#query-name")).to_have_text(name)
        expect_matches(page, "chelsea.jpg")
        shown = page.locator(".selector image").evaluate(
            """async ({ href }) => {
                const image = Object.assign(new Image(), { src: href.baseVal });
                await image.decode();
                return image.width;
            }"""
        )
        outlined = page.locator(".found .edge").evaluate("edge => edge.getBBox().width")
        assert outlined == pytest.approx(shown, abs=5)


def test_matches_are_numbered_and_a_box_is_drawn_and_resized(visit, reader):
    page = visit(reader)
    pick(page, encoded(collage()))
    expect(page.locator(".selector .number")).to_have_text(["1", "2"])
    expect(page.locator(".card .number")).to_have_text(["1", "2"])
    for start, end, name in [
        ((0.53, 0.02), (1.1, 0.98), "chelsea.jpg"),
        ((0.995, 0.98), (0.01, 0.98), "astronaut.jpg"),  # a corner, past the other side
    ]:
        page.mouse.move(**on_query(page, *start))
        page.mouse.down()
        page.mouse.move(**on_query(page, *end), steps=3)
        page.mouse.up()
        expect_matches(page, name)
    page.click("text=Whole picture")
    expect(page.locator("#title")).to_have_text("2 matches")


def test_a_detail_by_keyboard_of_a_format_that_browsers_lack(visit, reader):
    page = visit(reader)
    pick(page, encoded(collage(), "TIFF"), "scan.tif", "image/tiff")
    expect(page.locator("#title")).to_have_text("2 matches")
    tab_to(page, ".selector")
    for _ in range(11):
        page.keyboard.press("ArrowLeft")
    expect_matches(page, "astronaut.jpg")
    press(page, ".matches .card")
    expect(page.locator("#dialog-name")).to_have_text("astronaut.jpg")
    page.keyboard.press("ArrowRight")
    expect(page.locator("#dialog-verdict")).to_contain_text("Look-alike")
    page.keyboard.press("Escape")
    expect(page.locator(".matches .card")).to_be_focused()


def test_a_finger_scrolls_over_the_query_and_resizes_a_box(visit, reader):
    def swipe(*points):
        finger = page.context.new_cdp_session(page)
        steps = [("Start", points[:1]), *(("Move", [point]) for point in points[1:]), ("End", [])]
        for kind, touches in steps:
            finger.send(
                "Input.dispatchTouchEvent", {"type": f"touch{kind}", "touchPoints": touches}
            )

    page = visit(reader, **SCREENS["phone"])
    pick(page, encoded(collage()))
    expect(page.locator("#title")).to_have_text("2 matches")
    page.tap("#select")
    expect(page.locator(".box")).to_be_visible()
    for start, end in ((0.25, 0.25), (0.02, 0.02)), ((0.75, 0.75), (0.5, 0.98)):
        with page.expect_response("**/search?*"):
            swipe(on_query(page, *start), on_query(page, *end))
    expect_matches(page, "astronaut.jpg")
    place = page.url
    swipe(*(on_query(page, 0.85, y) for y in (0.9, 0.6, 0.3, 0.1)))
    page.wait_for_function("() => scrollY > 0")
    assert page.url == place


def test_copies_and_edits_stand_apart_and_the_dialog_agrees(visit, writer, scratch, tmp_path):
    cat = photo("chelsea")
    marked = cat.copy()
    ImageDraw.Draw(marked).rectangle((20, 20, 70, 60), fill="red")
    for name, picture in ("cat", cat), ("same", cat), ("marked", marked):
        picture.save(tmp_path / f"{name}.png")
        scratch.put(name, tmp_path / f"{name}.png")
    book = tmp_path / "book.tif"
    photo("coins").save(book, save_all=True, append_images=[cat.copy()])
    scratch.put("book", book)
    page = visit(writer)
    page.click("a.card[title=cat]")
    expect(page.locator("[aria-label=Edited] .card")).to_contain_text(["marked"])
    expect(page.locator("[aria-label=Copies] .card", has_text="book")).to_contain_text("Page 2")
    for card in page.locator(".matches .card").all():
        verdict, *_, features = card.locator(".facts > *").all_text_contents()
        card.click()
        expect(page.locator(".lines[d*=L]")).to_have_count(1)
        expect(page.locator("#dialog-verdict .badge")).to_have_text(verdict)
        expect(page.locator("#dialog-verdict")).to_contain_text(features)
        expect(page.locator("dialog .changes")).to_have_count(int(verdict == "Edited"))
        page.click("#dialog-close")


def test_drag_drop_paste_mirror_and_a_bad_file(visit, reader):
    page = visit(reader)
    assert [drag(page, kind) for kind in ("dragenter", "dragleave", "dragover")] == [
        True,
        False,
        True,
    ]
    expect(page.locator("#dropping")).to_be_hidden()  # a cancelled drag may end with no event
    drag(page, "drop", files=[("a.jpg", b"plain text")])
    expect(page.locator(".failure")).to_contain_text("Not an image in a supported format")
    page.evaluate(
        """(hex) => {
            const clipboardData = new DataTransfer();
            clipboardData.items.add(new File([Uint8Array.fromHex(hex)], "a.jpg"));
            dispatchEvent(new ClipboardEvent("paste", { clipboardData }));
        }""",
        encoded(ImageOps.mirror(photo("chelsea").reduce(2))).hex(),
    )
    page.check("#mirror")
    expect(page.locator(".matches .card")).to_contain_text("Mirrored")


def test_failures_name_their_cause_and_can_be_tried_again(visit, reader, tmp_path):
    (query := tmp_path / "cat.jpg").write_bytes(encoded("chelsea"))
    page = visit(reader)
    page.set_input_files("#file", query)
    expect_matches(page, "chelsea.jpg")
    query.unlink()  # the browser could no longer send it
    page.route("**/search?*", lambda route: route.abort(), times=1)
    page.check("#mirror")
    expect(page.locator(".failure")).to_contain_text("is running, but the connection broke off")
    page.click(".failure button")
    expect_matches(page, "chelsea.jpg")
    for control, where, sign in [
        (".matches .card", "dialog", ".lines[d*=L]"),
        ("#filter-toggle", "#toast", "#filter"),
        ("#to-duplicates", "#view", "#scan"),
        ("#to-collection", "#view", "a.card >> nth=0"),
    ]:
        page.context.set_offline(True)
        page.click(control)
        expect(page.locator(where)).to_contain_text("cannot be reached")
        page.context.set_offline(False)
        page.locator(where).get_by_text("Try again").click()
        expect(page.locator(sign)).to_be_visible()
        page.keyboard.press("Escape")
        expect(page.locator("dialog")).to_be_hidden()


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
    expect(page.locator("#dialog-name")).to_have_text(markup)
    expect(page.locator("#dialog-verdict")).to_contain_text("in the same layout")
    expect(page.locator("dialog dl")).to_contain_text(
        "<i>name</i><script>document.title=1</script>"
    )
    assert page.locator("body").locator("b:text('bold'), i, script, img[src=x]").count() == 0
    assert page.title() == "4 matches · visword"


def test_filters_by_keyboard_apply_to_browsing_and_searching(visit, reader):
    page = visit(reader)
    press(page, "#filter-toggle")
    expect(page.locator("#field option")).to_have_text(["name", "year"])
    press(page, "#field", "ArrowDown")
    for steps, value in (3, "2010,5"), (1, "2015"):  # as text, "900" would be the largest
        for _ in range(steps):
            press(page, "#operator", "ArrowDown")
        tab_to(page, "#value")
        page.keyboard.type(f"{value}\n")
    expect(page.locator(".card > .name")).to_have_text(["coffee.jpg", "motorcycle_left.jpg"])
    expect(page.locator("#status")).to_have_text("2 images, filtered from 6")
    pick(page, encoded("coffee"))
    expect_matches(page, "coffee.jpg")
    press(page, ".chip:has-text('at most')")
    expect(page.locator("#title")).to_have_text("2 matches")
    press(page, "#group", "ArrowDown")
    press(page, "#filter button")
    expect(page.locator("#title")).to_have_text("1 match")
    page.goto(page.url.replace("year", "yaer"))
    expect(page.locator(".warning")).to_contain_text("the nearest is 'year'")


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
