"""Numbers and dates as people type them. One text may have a reading in each of two styles."""

import functools
import re
from contextlib import suppress
from datetime import date, datetime

from visword_storage.catalogue.fields import is_code, number_of

type Value = float | str  # a number, or a date in ISO form
type Readings = dict[str, Value]  # by style

POINT, COMMA = "a decimal point", "a decimal comma"
DAY_FIRST, MONTH_FIRST = "the day first", "the month first"
ANY_STYLE = "any"

_UNIT = re.compile(r"^[$€£¥]\s*|(?<=^-)[$€£¥]|\s*[$€£¥%]$")
# A sign and digits, perhaps in groups of three (or of two, in India), and then any decimals.
_NUMBER = r"([-+]?(?:[1-9]\d?\d?(?:{group}\d\d\d?)*{group}\d\d\d|\d+))(?:{mark}(\d+))?"
_NUMBERS = {
    POINT: re.compile(_NUMBER.format(group=r"[,\s'\u2019]", mark=r"\.")),
    COMMA: re.compile(_NUMBER.format(group=r"[.\s'\u2019]", mark=",")),
}
_TIME = re.compile(r"(?:,? |T)(\d?\d):(\d\d)(:\d\d)?(?: ?([AP])M)?$", re.IGNORECASE)
_DAYS = {
    ANY_STYLE: (
        *("%Y-%m-%d", "%Y/%m/%d", "%Y.%m.%d", "%Y:%m:%d", "%d.%m.%Y"),
        *("%d %b %Y", "%d %B %Y", "%d-%b-%Y", "%d-%b-%y", "%b %d, %Y", "%B %d, %Y"),
    ),
    DAY_FIRST: ("%d/%m/%Y", "%d-%m-%Y", "%d/%m/%y"),
    MONTH_FIRST: ("%m/%d/%Y", "%m-%d-%Y", "%m/%d/%y"),
}
_SHAPE_OF_A_DAY = re.compile(r"\w{1,9}[-/.: ]\w{1,9}(?:[-/.: ]|, )\d{1,4}")


@functools.lru_cache(1 << 17)
def readings(text: str) -> Readings:
    """What a text may mean: nothing, one value in one style or in any, or two values."""
    found = _as_number(text.strip()) or _as_date(text.strip())
    if len(found) == 2 and len(set(found.values())) == 1:
        return {ANY_STYLE: found.popitem()[1]}
    return found


def _as_number(text: str) -> Readings:
    digits = _UNIT.sub("", text)
    found: Readings = {}
    for style, pattern in _NUMBERS.items():
        if parts := pattern.fullmatch(digits):
            whole = re.sub(r"[^-\d]", "", parts[1])
            found[style] = float(f"{whole}.{parts[2] or 0}")
    if not found and not is_code(text) and (plain := number_of(text)) is not None:
        return {ANY_STYLE: plain}
    return found


def _as_date(text: str) -> Readings:
    day, time = text, ""
    if clock := _TIME.search(text):
        hour, minute, second, half = clock.groups()
        hours = int(hour) % 12 + 12 * (half.upper() == "P") if half else int(hour)
        day, time = text[: clock.start()], f"T{hours:02}:{minute}{second or ''}"
    return {style: found.isoformat() + time for style, found in _days(day).items()}


@functools.lru_cache(1 << 15)
def _days(text: str) -> dict[str, date]:
    found = {}
    for style, forms in _DAYS.items() if _SHAPE_OF_A_DAY.fullmatch(text) else ():
        for form in forms:
            with suppress(ValueError):
                found[style] = datetime.strptime(text, form).date()
                break
    return found
