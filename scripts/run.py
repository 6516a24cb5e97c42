"""Set visword up in `.venv`, with the versions that CI tests, and run one task.

python3 scripts/run.py demo    index and search some real photos
python3 scripts/run.py test    run the tests; further arguments go to pytest
python3 scripts/run.py lint    ruff, mypy and import-linter
python3 scripts/run.py wheel   build the wheel, and use it from a clean install
"""

import hashlib
import os
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
ENVIRONMENT = ROOT / ".venv"
PROGRAMS = ENVIRONMENT / ("Scripts" if os.name == "nt" else "bin")
TASKS = {
    "demo": ("demo", ["visword demo"]),
    "test": ("dev", ["pytest -n 2 --dist loadfile"]),
    "lint": ("dev", ["ruff check", "ruff format --check", "mypy", "lint-imports"]),
    "wheel": ("dev", ["python scripts/check_wheel.py"]),
}


def run(program: str, *arguments: str) -> None:
    if status := subprocess.call([PROGRAMS / program, *arguments], cwd=ROOT):
        sys.exit(status)


def install(extra: str) -> None:
    wanted = b"".join((ROOT / name).read_bytes() for name in ("pyproject.toml", "constraints.txt"))
    stamp = ENVIRONMENT / f"installed-{extra}-{hashlib.sha256(wanted).hexdigest()[:12]}"
    if not stamp.exists():
        print(f"Installing visword[{extra}] into {ENVIRONMENT}", file=sys.stderr)
        venv.create(ENVIRONMENT, with_pip=True, symlinks=os.name != "nt")
        run("python", "-m", "pip", "install", "-q", "-c", "constraints.txt", "-e", f".[{extra}]")
        stamp.touch()


def main(task: str = "", *arguments: str) -> None:
    if task not in TASKS:
        sys.exit(__doc__)
    extra, commands = TASKS[task]
    install(extra)
    for command in commands:
        run(*command.split(), *arguments)


if __name__ == "__main__":
    main(*sys.argv[1:])
