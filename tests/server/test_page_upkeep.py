"""Looking after a collection on the page, in headless Chromium."""

import json
import shutil

import pytest
from PIL import ImageDraw
from playwright.sync_api import expect

from tests.photos import photo
from tests.server.browsers import SCREENS, drag, expect_usable, on_each_screen, press, tab_to
from tests.server.harness import encoded

CAT = photo("chelsea").reduce(2)


def click(page, selector):
    page.locator(selector).first.click()


by_keyboard_and_on_a_phone = pytest.mark.parametrize(
    ("screen", "use"),
    [(SCREENS["desktop"], press), (SCREENS["phone"], click)],
    ids=["keyboard", "phone"],
)


@on_each_screen
def test_an_empty_collection_is_filled_by_dropping(visit, writer, scratch, screen):
    page = visit(writer, **screen)
    expect(page.locator("#view")).to_contain_text("Drop pictures or folders on this page")
    files = [("cat.jpg", encoded(CAT)), ("cat.jpg", encoded(CAT.rotate(90))), ("note.txt", b"hi")]
    drag(page, "dragenter")
    drag(page, "drop", "#drop-to-add", files)
    expect(page.locator("#adding-status")).to_have_text("Added 1 of 3 files, 2 failed")
    failures = page.locator("#adding-failures")
    expect(failures).to_contain_text("cat.jpg Another picture has this name already.")
    expect(failures).to_contain_text("note.txt Not an image in a supported format")
    expect(page.locator("a.card")).to_have_count(1)
    page.click("#filter-toggle")
    expect(page.locator("#field")).to_have_text("No image has metadata")
    expect_usable(page)
    with page.expect_file_chooser() as chooser:
        press(page, "#add")
    chooser.value.set_files({"name": "b.jpg", "mimeType": "image/jpeg", "buffer": files[1][1]})
    expect(page.locator("#status")).to_have_text("2 images")
    assert scratch.keys() == ["b.jpg", "cat.jpg"]


@by_keyboard_and_on_a_phone
def test_find_edit_remove_and_undo(visit, writer, scratch, screen, use):
    metadata = {"id": 2**63 + 1, "price": 5.0, "note": "a\r\nb", "old": 1}
    scratch.put("pets/Felix.jpg", encoded(CAT), metadata, thumbnail=True)
    scratch.put("other", encoded(photo("coins")), thumbnail=True)
    page = visit(writer, **screen)
    use(page, "#name")
    page.keyboard.type("felix")
    expect(page.locator("#status")).to_have_text("1 image, filtered from 2")
    expect(page.locator("a.card")).to_contain_text(f"id: {2**63 + 1}")
    use(page, "a.card")
    expect(page.locator("#title")).to_have_text("No match")
    if not page.is_visible("#edit"):
        use(page, "#about summary")
    use(page, "#edit")
    use(page, ".field:last-child button")
    use(page, "#add-field")
    page.keyboard.type("code")
    page.keyboard.press("Tab")
    page.keyboard.type("007")
    expect_usable(page)
    use(page, "button:text('Save')")
    expect(page.locator("#about dl")).to_contain_text("code007")
    wanted = json.dumps({"id": 2**63 + 1, "price": 5.0, "note": "a\r\nb", "code": "007"})
    assert json.dumps(scratch.get("pets/Felix.jpg").metadata) == wanted

    use(page, "#remove")
    expect(page.locator("#undoing")).to_contain_text("No file was deleted")
    assert scratch.keys() == ["other"]
    page.reload()
    use(page, "#undo")
    expect(page.locator("a.card image")).to_have_count(2)
    assert json.dumps(scratch.get("pets/Felix.jpg").metadata) == wanted


def test_pages_tell_where_one_is(visit, writer, scratch):
    features = scratch.extract(CAT.reduce(2))
    scratch.put_many((f"{number:03}", features) for number in range(70))
    page = visit(writer)
    expect(page.locator("#status")).to_have_text("1\u201360 of 70 images")
    expect(page.locator("a.card").first).to_contain_text("No preview")
    page.click("text=Next")
    expect(page.locator("#status")).to_have_text("61\u201370 of 70 images")
    page.reload()
    page.click("text=← Previous")
    expect(page.locator(".pager")).to_contain_text("Page 1 of 2")


@by_keyboard_and_on_a_phone
def test_duplicates_are_reviewed_removed_and_restored(
    visit, writer, scratch, tmp_path, screen, use
):
    folder = tmp_path.resolve()
    marked = CAT.copy()
    ImageDraw.Draw(marked).rectangle((10, 10, 40, 30), fill="red")
    CAT.save(folder / "cat.png")
    CAT.resize((450, 300)).save(folder / "big.jpg", quality=90)
    marked.save(folder / "marked.png")
    scratch.add(folder)
    everything = scratch.keys()
    page = visit(writer, **screen)
    use(page, "#to-duplicates")
    page.select_option("#kind", "copies")
    use(page, "#scan button")
    expect(page.locator(".group .name")).to_have_text(["cat.png", "big.jpg"])
    expect(page.locator("#spares")).to_contain_text("No file is ever deleted")
    expect(page.locator(".group .badge")).to_have_text(["Keep", "Enlarged"])
    expect(page.locator(".member").last).to_contain_text(str(folder))
    expect(page.locator(".kept button")).to_have_count(0)
    expect_usable(page)
    with page.expect_download() as download:
        use(page, "text=Download the list")
    assert download.value.path().read_text() == f"{folder / 'big.jpg'}\n"

    for control in "text=Remove 1 spare", "text=Remove all spares":
        use(page, control)
        expect(page.locator(".removed")).to_contain_text("big.jpg")
        assert scratch.keys() == everything[1:]
        use(page, "#undo")
        expect(page.locator(".removed")).to_have_count(0)
        assert scratch.keys() == everything
    expect(page.locator(".warning")).to_have_count(0)
    scratch.put("new", encoded(photo("coins")))
    page.reload()
    expect(page.locator(".warning")).to_contain_text("has changed since this scan")

    press(page, "#kind", "ArrowDown")
    use(page, "#scan button")
    expect(page.locator(".group h2")).to_have_text("3 versions")
    expect(page.locator("#status")).to_have_text("1 group")
    expect(page.locator("#view").get_by_text("Remove")).to_have_count(0)
    use(page, "[aria-label='Compare marked.png']")
    expect(page.locator("dialog .changes")).to_be_visible()
    tab_to(page, "#full-size")
    page.keyboard.press("Space")
    assert page.locator(".pane .picture").first.bounding_box()["width"] == CAT.width
    expect_usable(page)
    page.go_back()
    expect(page.locator("dialog")).to_be_hidden()


def test_a_large_group_is_shown_whole(visit, writer, scratch, tmp_path):
    CAT.reduce(2).save(first := tmp_path / "first.png")
    for number in range(29):
        shutil.copy(first, tmp_path / f"{number}.png")
    scratch.add(tmp_path)
    writer.post("/duplicates").raise_for_status()
    page = visit(writer)
    page.click("#to-duplicates")
    page.click("text=Show the other 18")
    expect(page.locator(".member")).to_have_count(30)
    page.locator(".actions button:text('Remove')").last.click()
    expect(page.locator("#undoing")).to_contain_text("Removed 1 spare")
    assert len(scratch) == 29
