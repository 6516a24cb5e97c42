"""Help, docs, and the command as a process: its streams, signals and imports."""

import os
import re
import shutil
import signal
import subprocess
import time
from pathlib import Path

import pytest
import typer

from visword import Index
from visword.cli.app import app
from visword.cli.status import Status

DOCS = Path(__file__).resolve().parents[2] / "docs"


def commands(command=None, name=()):
    command = command or typer.main.get_command(app)
    yield name, command
    for word, inner in getattr(command, "commands", {}).items():
        yield from commands(inner, (*name, word))


COMMANDS = {" ".join(("visword", *name)): command for name, command in commands()}


@pytest.mark.parametrize("name", COMMANDS)
def test_help_has_an_example(cli, name):
    helped = cli(*name.split()[1:], "--help")
    assert helped.status == 0
    assert re.search(rf"Examples?:.*{name}", helped.out, re.DOTALL)


@pytest.mark.parametrize("name", COMMANDS)
def test_the_docs_have_every_command_and_option(name):
    """A command's section names its options, but for --scheduler, which most commands have."""
    sections = re.split(r"^#+ ", (DOCS / "cli.md").read_text("utf-8"), flags=re.MULTILINE)
    headed = {section.partition("\n")[0]: section for section in sections}
    own = headed["The command line" if name == "visword" else f"`{name}`"]
    for parameter in COMMANDS[name].params:
        for option in (*parameter.opts, *parameter.secondary_opts):
            section = headed["Shared arguments"] if option == "--scheduler" else own
            assert not option.startswith("-") or re.search(rf"`{option}[` ]", section), option


def test_the_docs_have_every_exit_status():
    page = (DOCS / "cli.md").read_text("utf-8")
    assert [status for status in Status if f"| {status.value} |" not in page] == []


def test_keys_and_metadata_stay_text(cli, db, query):
    key = "[red]x[/red]\x1b]0;title\x07\r\n\x9b\u202e" + "long" * 200
    with Index.open(db) as index:
        index.put(key, query, {"note\x1b": "\x9b2J\x7f"})
    table = cli("search", db, query, "-k", 1).out
    assert r"[red]x[/red]\x1b]0;title\x07\r\n\x9b\u202e" + "long" * 200 in table
    as_json = cli("search", db, query, "-k", 1, "--json")
    assert as_json.json["hits"][0]["key"] == key
    messages = cli("remove", db, key + "?").err, cli("info", key).err, cli("info", db, key).err
    for text in table, as_json.out, *messages:
        assert text
        assert text.replace("\n", "").isprintable()


def test_odd_file_names_in_an_ascii_locale(cli, start, album):
    (album / "coins.jpg").rename(album / os.fsdecode(b"caf\xe9.jpg"))
    shutil.copy(album / os.fsdecode(b"caf\xe9.jpg"), album / "写真.jpg")
    cli("add", "new.db", album)
    locale = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    process = start("search", "new.db", album / "写真.jpg", env=locale)
    out, _ = process.communicate()
    assert process.returncode == 0
    assert rb"caf\xe9.jpg" in out
    assert rb"\u5199\u771f.jpg" in out


def test_a_closed_pipe_ends_quietly(start, indexed):
    reading, writing = os.pipe()
    os.close(reading)
    process = start("pairs", indexed, "--json", stdout=writing)
    os.close(writing)
    assert b"Error" not in process.communicate()[1]
    assert process.returncode == 141


def test_ctrl_c_keeps_what_was_committed(start, photos, tmp_path):
    (tmp_path / "many").mkdir()
    for number in range(2000):
        os.link(photos / "coins.jpg", tmp_path / "many" / f"{number}.jpg")
    process = start("add", "new.db", "many", start_new_session=True)
    while not (tmp_path / "new.db").exists() and process.poll() is None:
        time.sleep(0.05)
    with Index.open(tmp_path / "new.db") as index:
        while not (committed := len(index)) and process.poll() is None:
            time.sleep(0.05)
        os.killpg(process.pid, signal.SIGINT)
        assert process.communicate()[1].endswith(b"visword: interrupted\n")
        assert process.returncode == 130
        index.check()
        assert 0 < committed <= len(index) < 2000


@pytest.mark.parametrize(
    ("typed", "needless"),
    [
        ("--help", "numpy rich sqlalchemy"),
        ("info {db}", "numba cv2 rich"),
        ("search {db} {query}", "faiss matplotlib rich sklearn fsspec"),
    ],
)
def test_commands_import_only_what_they_need(start, indexed, query, typed, needless):
    arguments = [word.format(db=indexed, query=query) for word in typed.split()]
    process = start(*arguments, python=["-X", "importtime"], stdout=subprocess.DEVNULL, text=True)
    imported = {line.rpartition("|")[2].strip() for line in process.communicate()[1].splitlines()}
    assert (process.returncode, "typer" in imported) == (0, True)
    assert not imported & set(needless.split())
