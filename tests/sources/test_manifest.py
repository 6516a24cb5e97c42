import io
import os

import pytest

from visword.errors import ManifestError
from visword.sources.files import Skipped
from visword.sources.manifest import read_csv, read_manifest, read_path_list

CLEAN = "path,key,Code\nin/a.jpg,one,007\nin/é.jpg,two,\n"


@pytest.fixture
def manifest(tmp_path):
    (tmp_path / "in").mkdir()
    for name in ("a.jpg", "é.jpg"):
        (tmp_path / "in" / name).touch()

    def write(content, name="m.csv"):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return tmp_path / name

    return write


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace(",", ";"),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", ", "),
        CLEAN.replace("\n", " \n"),
        "sep=;\n" + CLEAN.replace(",", ";"),
        CLEAN.replace("path,key", '"Path",KEY '),
        "\n,,\n" + CLEAN.replace("\n", ",,\n\n,,,,\n"),
        CLEAN.replace("/", "\\").replace("é", "e\u0301"),
        '\ufeff{"Path": "in/a.jpg", "key": "one", "Code": "007"}\r\n\r\n'
        '{"path": "in/é.jpg", "key": "two", "Code": ""}',
    ],
)
def test_files_as_people_save_them(manifest, tmp_path, content):
    assert [(f.source, f.key, f.metadata) for f in read_manifest(manifest(content))] == [
        (str(tmp_path / "in/a.jpg"), "one", {"Code": "007"}),
        (str(tmp_path / "in/é.jpg"), "two", {"Code": ""}),
    ]


def test_defaults_and_missing_files(manifest, tmp_path):
    found, missing, folder = read_manifest(manifest("path,key\nin/a.jpg,\nno.jpg,sku\nin,\n"))
    assert (found.key, found.metadata) == (str(tmp_path / "in/a.jpg"), None)
    assert missing == Skipped("sku", f"{tmp_path / 'no.jpg'}: no such file")
    assert "folder" in folder.reason


def test_json_keeps_its_types(manifest):
    (found,) = read_manifest(manifest('{"path": "in/a.jpg", "key": 0, "a": [1.5, null]}'))
    assert (found.key, found.metadata) == ("0", {"a": [1.5, None]})


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "line 1: the file is empty"),
        ("Spring catalogue\n\n" + CLEAN, "line 1: text above the header on line 3"),
        ("file,key\na,b", "line 1: expected a header with 'path'"),
        (CLEAN.encode("cp1252"), "line 3: this is not UTF-8"),
        (CLEAN.encode("utf-16"), "line 1: this is not UTF-8"),
        (CLEAN + "b.jpg,one,1", "line 4: the key 'one' is already on line 2"),
        ("path\nin/a.jpg\n./in/a.jpg", "line 3: the key .* is already on line 2"),
        (CLEAN + "b.jpg,x,1,5", "line 4: 4 cells"),
        (CLEAN + "b.jpg,x", "line 4: 2 cells"),
        (CLEAN + ",x,1", "line 4: the 'path' cell is empty"),
        (CLEAN + 'b.jpg,x,"open\nc.jpg,y,1', "line 4: .*quotation"),
        (CLEAN + CLEAN, "line 4: the header is repeated"),
        ("path,PATH\na,b", "line 1: two columns"),
        (",path\n0,a", "line 2: column 1 has a value, but no name"),
        ('{"path": "a"}\n{"path": ', "line 2: .*one JSON object"),
        ('{"path": "a"}\n[]', "line 2: .*one JSON object"),
        ('{"key": "a"}', 'line 1: "path"'),
        ('{"path": "a", "key": 1.5}', 'line 1: "key"'),
        ('{"path": "a", "path": "b"}', "line 1: two fields"),
        ('{"path": "a", "price": NaN}', "line 1: NaN"),
    ],
)
def test_ambiguity_is_refused_before_any_row_is_given(manifest, content, message):
    with pytest.raises(ManifestError, match=message):
        read_manifest(manifest(content))


def test_a_missing_manifest(tmp_path):
    with pytest.raises(ManifestError, match="no such file"):
        read_manifest(tmp_path / "m.csv")


def test_other_tables(manifest):
    table = manifest('Query;Relevant\n"a\nb";c,d\ne;f\n')
    assert read_csv(table, ["query", "relevant"]) == [
        (2, {"query": "a\nb", "relevant": "c,d"}),
        (4, {"query": "e", "relevant": "f"}),
    ]


def test_path_lists(tmp_path):
    odd = os.fsencode(tmp_path) + b"/\xff "
    os.close(os.open(odd, os.O_CREAT))
    stream = io.BytesIO('\ufeffa b.jpg \r\n\r\n"c, é.jpg"\n'.encode() + odd)
    assert list(read_path_list(stream)) == ["a b.jpg", "c, é.jpg", os.fsdecode(odd)]
    assert not stream.closed


@pytest.mark.parametrize(
    ("content", "message"), [("a\n".encode("utf-16"), "line 1: .*UTF-16"), (b"a\n\xe9", "line 2")]
)
def test_path_lists_in_other_encodings(content, message):
    with pytest.raises(ManifestError, match=message):
        list(read_path_list(io.BytesIO(content)))
