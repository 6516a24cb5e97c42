"""What each request may say. These check only form and size; the library checks meaning."""

import json
from typing import Annotated, Any, Literal, Self, TypeIs

from fastapi import UploadFile
from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    PlainValidator,
    WithJsonSchema,
    model_validator,
)

from visword.search.options import SearchArguments, SearchOptions
from visword.server.settings import LARGEST_SIDE, MOST_HITS, MOST_LISTED
from visword_storage.catalogue.fields import MOST_DEPTH


def _text(value: object) -> str:
    """Unlike pydantic's `str`, this lets lone surrogates through."""
    if not isinstance(value, str):
        raise ValueError("must be text, not a file")
    return value


def _json(value: object) -> Any:
    try:
        return json.loads(_text(value))
    except RecursionError:
        raise ValueError(f"may be nested at most {MOST_DEPTH} deep") from None
    except json.JSONDecodeError as error:
        raise ValueError(f"is not JSON: {error}") from None


def _json_object(value: object) -> dict[str, Any]:
    if not isinstance(parsed := _json(value), dict):
        raise ValueError('must be a JSON object, such as {"brand": "acme"}')
    return parsed


def _are_texts(items: object) -> TypeIs[list[str]]:
    return isinstance(items, list) and all(isinstance(item, str) for item in items)


def _names(value: object) -> list[str]:
    if not _are_texts(parsed := _json(value)):
        raise ValueError('must be a JSON list of names, such as ["brand"]')
    return parsed


def _typed(value: object) -> list[list[str]]:
    parsed = _json(value)
    if not isinstance(parsed, list) or not all(_are_texts(t) and len(t) == 3 for t in parsed):
        raise ValueError('must be a JSON list of three texts each: [["price", "gte", "9,5"]]')
    return parsed


def _region(value: object) -> tuple[float, float, float, float]:
    numbers = _text(value).strip("[]").split(",")
    if len(numbers) != 4:
        raise ValueError("must be four numbers: x,y,width,height")
    x, y, width, height = map(float, numbers)
    return x, y, width, height


def _string(example: str) -> WithJsonSchema:
    return WithJsonSchema({"type": "string", "examples": [example]})


Text = Annotated[str, PlainValidator(_text), WithJsonSchema({"type": "string"})]
JsonObject = Annotated[dict[str, Any], PlainValidator(_json_object), _string('{"brand": "acme"}')]
# FastAPI would take a field that is declared as a tuple for a repeated parameter.
Region = Annotated[Any, PlainValidator(_region), _string("10,20,200,150")]
Names = Annotated[Any, PlainValidator(_names), _string('["brand"]')]
TypedTests = Annotated[Any, PlainValidator(_typed), _string('[["price", "gte", "9,5"]]')]


class Parameters(BaseModel):
    """A misspelt option is an error, since ignoring it would give a wrong answer."""

    model_config = ConfigDict(extra="forbid", frozen=True, use_attribute_docstrings=True)


class OneKey(Parameters):
    key: Text
    """The key of a stored image."""


class Filtered(Parameters):
    where: JsonObject | None = None
    """Conditions on metadata, as JSON. Operators: eq, ne, in, gt, gte, lt, lte, same, differs."""
    prefix: Text | None = None
    """Only keys that start with this."""


class TypedFilter(Filtered):
    typed: TypedTests | None = None
    """More conditions, each a field, an operator and a value as a person typed it, as JSON."""


class Viewed(Parameters):
    region: Region | None = None
    """x,y,width,height of a part of the query, in pixels of the full-size, upright picture."""
    mirror: bool = False
    """Also try the query flipped left to right."""


class Search(TypedFilter, Viewed):
    k: int = Field(SearchOptions.k, ge=1, le=MOST_HITS)
    """The most hits to return."""
    scoring: Literal["signature", "tfidf"] = "signature"
    verify: bool = True
    """Check geometry, which gives verdicts and outlines."""
    confirm: bool = True
    """Judge would-be copies by their files, not by their sketches."""
    expand: bool | None = None
    """Search again with what matched. By default the index's preset decides."""
    group_by: Text | None = None
    """A metadata field; only the best hit for each of its values is returned."""
    detail: bool | None = None
    """Look again at more pixels, for small things. By default, if much of the query is left."""

    def options(self) -> Any:
        names = SearchArguments.__annotations__.keys() & Search.model_fields.keys()
        return {name: getattr(self, name) for name in names}


class SearchByKey(Search, OneKey):
    pass


class SearchByUpload(Search):
    image: UploadFile


class Comparison(Viewed):
    """Each side is an upload or a stored image."""

    image: UploadFile | None = None
    """The query."""
    key: Text | None = None
    """The query, as the key of a stored image."""
    other: UploadFile | None = None
    """The image to look for the query in."""
    other_key: Text | None = None
    """The same, as the key of a stored image."""

    @model_validator(mode="after")
    def _one_for_each_side(self) -> Self:
        for upload, key in ("image", "key"), ("other", "other_key"):
            if (getattr(self, upload) is None) == (getattr(self, key) is None):
                raise ValueError(f"send either {upload} or {key}")
        return self


class Listing(Filtered):
    after: Text | None = None
    """Start past this key."""
    limit: int = Field(100, ge=1, le=MOST_LISTED)


class Browsing(TypedFilter, Listing):
    name: Text = ""
    """Only keys that have this in them, in either case."""


class NewImage(OneKey):
    image: UploadFile
    metadata: JsonObject | None = None
    replace: bool = True
    """If false, an image that has this key stays. Unless it is the same file, the answer is 409."""


class FieldChanges(OneKey):
    set: JsonObject | None = None
    unset: Names | None = None


class Undoable(Parameters):
    undo: str | None = Field(None, min_length=1, max_length=100)
    """A name of your own, by which `PUT /undo` can bring back all that was removed under it."""


class ImageRemoval(OneKey, Undoable):
    pass


class Undoing(Parameters):
    name: Text
    """What the removal gave as `undo`."""


class NewMetadata(OneKey):
    metadata: JsonObject


class Thumbnail(OneKey):
    side: int = Field(320, ge=16, le=LARGEST_SIDE)
    """The most pixels each way. An image that was put by upload has one size, 320."""


class Preview(Parameters):
    image: UploadFile


class NewScan(Filtered):
    kind: Literal["copies", "edits", "views"] = "copies"
    """Only copies are safe to delete. The others are for review."""
    confirm: bool = True
    """Compare the files, and not just their sketches."""
    mirror: bool = False
    """Also find flipped copies, which reads every source file again."""


class GroupRange(Parameters):
    start: int = Field(0, ge=0)
    """The number of groups to skip."""
    limit: int = Field(20, ge=1, le=100)


class ScannedGroups(GroupRange):
    scan: Text
    """The `id` of the scan that was reviewed."""


class SpareRemoval(ScannedGroups, Undoable):
    key: Text | None = None
    """Only this spare."""
