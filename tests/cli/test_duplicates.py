import shlex
import shutil

from tests.versions import saved, scaled, small_photo

BEST, SMALL = saved(small_photo(), quality=92), saved(scaled(small_photo(), 0.5), quality=70)


def test_groups_are_listed_moved_and_brought_back(cli, tmp_path):
    (disk := tmp_path / "disk").mkdir()
    (disk / "best.jpg").write_bytes(BEST)
    (disk / "a.jpg").write_bytes(SMALL)
    shutil.copy(disk / "a.jpg", disk / "gone.jpg")
    cli("add", "a.db", disk, "--preset", "fast")
    (disk / "gone.jpg").unlink()
    keys = [str(disk / "best.jpg"), str(disk / "a.jpg")]

    listed = cli("duplicates", "a.db")
    assert listed.out.splitlines() == [*keys, ""]
    assert f"smaller  180 x 120   {len(SMALL) / 1000:.1f} kB" in listed.err
    assert f"1 spare file could free {len(SMALL) / 1000:.1f} kB; 1 picture left out" in listed.err
    group = cli("duplicates", "a.db", "--json", "--prefix", "disk/").json
    assert (group["keys"], group["members"][1]["relation"]) == (keys, "smaller")
    assert "judged by sketches" in cli("duplicates", "a.db", "--no-confirm").err
    assert cli("duplicates", "a.db", "--no-confirm", "--move-to", "spare").status == 2

    moved = cli("duplicates", "a.db", "--move-to", "spare files")
    assert (moved.status, [path.name for path in disk.iterdir()]) == (0, ["best.jpg"])
    undo = shlex.split(moved.err.partition("to undo: visword")[2].splitlines()[0])
    assert (cli(*undo).status, (disk / "a.jpg").read_bytes()) == (0, SMALL)
    assert cli("duplicates", "a.db", "--json").json["keys"] == keys
