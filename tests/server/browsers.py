"""Real browsers, and what a person does in one."""

import os
import shutil
from contextlib import contextmanager

import pytest
from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect

expect.set_options(timeout=30_000)

SCREENS = {
    "desktop": {"viewport": {"width": 1280, "height": 800}},
    "phone": {
        "viewport": {"width": 320, "height": 640},
        "has_touch": True,
        "is_mobile": True,
        "color_scheme": "dark",
    },
}
on_each_screen = pytest.mark.parametrize("screen", SCREENS.values(), ids=SCREENS)

# Controls that stick out of the screen, cut off their text, or lie on one another.
MISPLACED = """() => {
    const root = document.querySelector("dialog[open]") ?? document.querySelector("main");
    const parts = root.matches("main") ? [root, document.querySelector("header")] : [root];
    return parts.flatMap((part) => {
        const all = [...part.querySelectorAll("a, button, input, select, textarea, .check")]
            .filter((each) => each.checkVisibility() && !each.closest("#messages"));
        const meet = (a, b) => Math.min(a.right, b.right) - Math.max(a.left, b.left) > 1
            && Math.min(a.bottom, b.bottom) - Math.max(a.top, b.top) > 1;
        return all.filter((each) => {
            const box = each.getBoundingClientRect();
            return box.left < 0 || box.right > document.documentElement.clientWidth + 0.5
                || (each.matches("button") && each.scrollWidth > each.clientWidth + 1)
                || all.some((other) => !other.contains(each) && !each.contains(other)
                    && meet(box, other.getBoundingClientRect()));
        }).map((each) => each.id || each.textContent);
    });
}"""


def program(name):
    if not (path := shutil.which(name, path=f"{os.environ['PATH']}{os.pathsep}/usr/sbin")):
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"needs {name} on PATH")
    return path


@contextmanager
def visiting(browser):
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


def drag(page, kind, onto="body", files=()):
    """One event of a drag from outside. Each file is a name and its bytes.

    Returns whether the drop zones are on show.
    """
    return page.evaluate(
        """([kind, onto, files]) => {
            const dataTransfer = new DataTransfer();
            for (const [name, hex] of files) {
                dataTransfer.items.add(new File([Uint8Array.fromHex(hex)], name));
            }
            const event = new DragEvent(kind, { dataTransfer, bubbles: true });
            document.querySelector(onto).dispatchEvent(event);
            return document.querySelector("#dropping").checkVisibility();
        }""",
        [kind, onto, [[name, content.hex()] for name, content in files]],
    )


def tab_to(page, selector):
    """Reach a control with the Tab key alone."""
    target = page.locator(selector).first
    expect(target).to_be_visible()
    for _ in range(60):
        if target.evaluate("element => element === document.activeElement"):
            return
        is_later = target.evaluate(
            "element => Boolean(document.activeElement.compareDocumentPosition(element) & 4)"
        )
        page.keyboard.press("Tab" if is_later else "Shift+Tab")
    pytest.fail(f"Tab does not reach {selector}")


def press(page, selector, key="Enter"):
    tab_to(page, selector)
    page.keyboard.press(key)


def expect_matches(page, *names):
    expect(page.locator(".matches .card > .name")).to_have_text(list(names))


def expect_usable(page):
    """No control is misplaced, and axe finds nothing serious."""
    expect(page.locator("#view")).to_have_attribute("aria-busy", "false")
    assert not (misplaced := page.evaluate(MISPLACED)), misplaced
    violations = Axe().run(page).response["violations"]
    serious = [each for each in violations if each["impact"] in ("serious", "critical")]
    assert not serious, [(each["id"], each["nodes"][0]["html"]) for each in serious]
