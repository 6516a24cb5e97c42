"""Set visword up in `.venv`, with the versions that CI tests, and run one task.

python3 scripts/run.py demo    index and search some real photos
python3 scripts/run.py test    run the tests; further arguments go to pytest
python3 scripts/run.py lint    ruff, mypy and import-linter
python3 scripts/run.py wheel   build the wheel, and use it from a clean install
"""

import hashlib
import os
import shutil
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
ENVIRONMENT = ROOT / ".venv"
PROGRAMS = ENVIRONMENT / ("Scripts" if os.name == "nt" else "bin")
VERSION = (ROOT / ".python-version").read_text().strip()
HOW_TO_GET = f"get it from python.org or with `uv python install {VERSION}`, and run this again"
TASKS = {
    "demo": ("demo", ["visword demo"]),
    "test": ("dev", ["pytest -n 2 --dist loadfile"]),
    "lint": ("dev", ["ruff check", "ruff format --check", "mypy", "lint-imports"]),
    "wheel": ("dev", ["python scripts/check_wheel.py"]),
}


def version_of(python: str) -> "str | None":
    """Such as "3.14", or None if it does not run, as a version manager's stand-in may not."""
    if not shutil.which(python):
        return None
    asking = [python, "-c", "import sys; print(*sys.version_info[:2], sep='.')"]
    return subprocess.run(asking, capture_output=True, text=True, cwd=ROOT).stdout.strip() or None


def choose_python(task: str) -> str:
    """The Python that `.python-version` names. The demo can also use a newer one."""
    for python in (sys.executable, f"python{VERSION}"):
        if version_of(python) == VERSION:
            return python
    if task == "demo" and sys.version_info[:2] > tuple(map(int, VERSION.split("."))):
        return sys.executable
    sys.exit(f"This needs Python {VERSION}: {HOW_TO_GET}.")


def install(python: str, extra: str) -> None:
    version = version_of(python)
    if version_of(str(PROGRAMS / "python")) != version:
        run(python, "-m", "venv", "--clear", ENVIRONMENT)
    wanted = b"".join((ROOT / name).read_bytes() for name in ("pyproject.toml", "constraints.txt"))
    stamp = ENVIRONMENT / f"installed-{extra}-{hashlib.sha256(wanted).hexdigest()[:12]}"
    if stamp.exists():
        return
    print(f"Installing visword[{extra}] into {ENVIRONMENT}", file=sys.stderr)
    pip = [PROGRAMS / "python", "-m", "pip", "install", "-q", "--only-binary=:all:"]
    pip += ["-e", f".[{extra}]"]
    if version == VERSION:
        run(*pip, "-c", "constraints.txt")
    elif subprocess.run(pip, cwd=ROOT, capture_output=True).returncode:
        sys.exit(f"The demo cannot be installed on Python {version}. For {VERSION}, {HOW_TO_GET}.")
    stamp.touch()


def run(*command: "str | Path") -> None:
    if status := subprocess.call(command, cwd=ROOT):
        sys.exit(status)


def main(task: str = "", *arguments: str) -> None:
    if task not in TASKS:
        sys.exit(__doc__)
    extra, commands = TASKS[task]
    install(choose_python(task), extra)
    for program, *options in map(str.split, commands):
        run(PROGRAMS / program, *options, *arguments)


if __name__ == "__main__":
    main(*sys.argv[1:])
