"""Installed away from the checkout and without extras, treecc does its main job."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from support import EXAMPLES, ROOT, require

SOURCES = ("compiler", "templates", "pyproject.toml", "README.md", "LICENSE", ".gitignore")


def run(*args, folder):
    done = subprocess.run(list(map(str, args)), cwd=folder, capture_output=True, encoding="utf-8")
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.fixture
def uv(slow):
    program = shutil.which("uv", path=Path(sys.executable).parent) or shutil.which("uv")
    require(program, "uv")
    return program


def from_wheel(uv, folder):
    # uv builds the wheel from the source distribution, so that is tried as well.
    run(
        uv, "build", "--quiet", "--python", sys.executable, "-o", folder / "dist", ROOT, folder=ROOT
    )
    return next((folder / "dist").glob("*.whl"))


def from_git(uv, folder):
    require(shutil.which("git"), "git")
    repository = folder / "repository"
    run("git", "init", repository, folder=folder)
    git = ["git", "-C", repository, "--work-tree", ROOT]
    run(*git, "add", *(ROOT / name for name in SOURCES), folder=folder)
    settings = ("user.name=test", "user.email=test@example.org", "commit.gpgsign=false")
    run(
        *git,
        *(word for pair in settings for word in ("-c", pair)),
        "commit",
        "-m",
        "A",
        folder=folder,
    )
    return f"git+{repository.as_uri()}"


@pytest.mark.parametrize("package", [from_wheel, from_git])
def test_build_works_once_installed(package, uv, tmp_path):
    programs = tmp_path / "venv" / ("Scripts" if os.name == "nt" else "bin")
    requirement = package(uv, tmp_path)
    run(uv, "venv", "--python", sys.executable, "venv", folder=tmp_path)
    run(uv, "pip", "install", "--python", programs / "python", requirement, folder=tmp_path)
    where = run(programs / "python", "-c", "import treecc; print(treecc.__file__)", folder=tmp_path)
    assert Path(where.strip()).is_relative_to(tmp_path.resolve())

    run(programs / "treecc", "build", EXAMPLES / "tennis.csv", "-o", "out", folder=tmp_path)
    scored = run(
        sys.executable, "-I", "-S", "out/predict.py", EXAMPLES / "tennis.csv", folder=tmp_path
    )
    rows = [line.split(",") for line in scored.splitlines()[1:]]
    assert len(rows) == 14
    assert all(row[-1] == row[-2] for row in rows)
    for target in ("svg", "mermaid", "rules", "dict", "javascript", "c"):
        assert "outlook" in run(
            programs / "treecc", "compile", "out/model.json", "--to", target, folder=tmp_path
        )
