"""The manual stays true: its examples run and print what it quotes, and its links lead somewhere.

`sh` and `python` blocks are run. An `output` block quotes the block before it, with `...` for the
lines that it skips. A `shell` block needs a server or an installation, and is not run.
"""

import json
import os
import re
import shutil
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest

import treecc
from support import EXAMPLES, ROOT, require, run_cli

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
BLOCK = re.compile(r"^( *)```(\w*)\n(.*?)^\1```$", re.MULTILINE | re.DOTALL)
FLAG = re.compile(r"--[a-z][a-z-]*")

# One process, so that a page's Python blocks share a namespace while its shell blocks run between.
PAGE_RUNNER = """
import contextlib, io, json, subprocess, sys
namespace = {"__name__": "__main__"}
printed = []
for language, code in json.load(sys.stdin):
    print(code, file=sys.stderr, flush=True)
    if language == "sh":
        printed.append(subprocess.check_output(["bash", "-euc", code], encoding="utf-8"))
    else:
        with contextlib.redirect_stdout(io.StringIO()) as output:
            exec(compile(code, "<page>", "exec"), namespace)
        printed.append(output.getvalue())
json.dump(printed, sys.stdout)
"""


def page_name(page):
    return page.relative_to(ROOT).as_posix()


def blocks(page):
    found = BLOCK.findall(page.read_text(encoding="utf-8"))
    return [(language, textwrap.dedent(code)) for _, language, code in found]


def runnable(page):
    return [(language, code) for language, code in blocks(page) if language in ("sh", "python")]


def prose(page):
    return BLOCK.sub("", page.read_text(encoding="utf-8"))


def anchors(page):
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def leads_somewhere(link, page):
    path, _, anchor = link.partition("#")
    target = page.parent / path if path else page
    return target.exists() and (not anchor or anchor in anchors(target))


def quotes(quoted, printed):
    parts = re.split(r"^\.\.\.\n", quoted, flags=re.MULTILINE)
    return re.search("(?ms)^" + ".*?^".join(map(re.escape, parts)), printed)


def run_python(*args, folder, stdin=""):
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    done = subprocess.run(
        [sys.executable, *args],
        cwd=folder,
        env=os.environ | {"PATH": path},
        input=stdin,
        capture_output=True,
        encoding="utf-8",
        errors="replace",
    )
    assert done.returncode == 0, done.stderr[-3000:]
    return done.stdout


@pytest.fixture
def scratch(tmp_path):
    shutil.copytree(EXAMPLES, tmp_path / "examples")
    return tmp_path


@pytest.mark.parametrize("page", [page for page in PAGES if runnable(page)], ids=page_name)
def test_every_example_runs_and_prints_what_is_quoted(slow, page, scratch):
    if any("\ncc " in code for _, code in runnable(page)):
        require(shutil.which("cc"), "a C compiler")
    outputs = run_python("-c", PAGE_RUNNER, folder=scratch, stdin=json.dumps(runnable(page)))
    outputs, printed = iter(json.loads(outputs)), ""
    for language, code in blocks(page):
        if language == "output":
            assert quotes(code, printed), f"the page quotes\n{code}but it printed\n{printed}"
        printed = next(outputs) if language in ("sh", "python") else ""
    if page.name == "tutorial.md":
        # To renew it, follow the tutorial and copy churn.svg.
        assert (scratch / "churn.svg").read_bytes() == (EXAMPLES / "churn.svg").read_bytes()


def test_the_readme_shows_what_its_first_command_writes(scratch):
    # The installation before it is run by .ci/run.
    (_, first), *_ = blocks(PAGES[0])
    run_python("-m", *first.rpartition("/bin/")[2].split(), folder=scratch)
    shown = dict(blocks(PAGES[0]))
    assert shown["py"] in (scratch / "out/predict.py").read_text(encoding="utf-8")
    assert shown["sql"].strip() == (scratch / "out/predict.sqlite.sql").read_text().strip()
    picture = treecc.load(scratch / "out/model.json").compile("svg")
    # To renew it: treecc compile out/model.json -o examples/tennis.svg
    assert (EXAMPLES / "tennis.svg").read_text(encoding="utf-8") == picture


@pytest.mark.parametrize("page", PAGES, ids=page_name)
def test_links_lead_to_files_and_headings(page):
    links = re.findall(r"\]\((?!https?:)([^)]+)", re.sub(r"`[^`]*`", "", prose(page)))
    assert [link for link in links if not leads_somewhere(link, page)] == []


def test_every_flag_in_the_manual_exists():
    manual = [page for page in PAGES[1:] if page.name != "benchmarks.md"]
    text = "".join(page.read_text(encoding="utf-8") for page in manual)
    commands = re.findall(r"^  (\w+)  ", run_cli("--help").stdout, re.MULTILINE)
    helps = "".join(run_cli(command, "--help").stdout for command in commands)
    assert set(FLAG.findall(text)) - set(FLAG.findall(helps)) == set()


def test_every_page_can_be_reached_from_the_readme():
    readme = PAGES[0].read_text(encoding="utf-8")
    assert [page_name(page) for page in PAGES[1:] if f"({page_name(page)})" not in readme] == []


def test_deploying_python_example(scratch):
    lines = run_python("examples/deploy_python.py", folder=scratch).splitlines()
    assert lines[0].endswith(",prediction")
    assert {line.rpartition(",")[2] for line in lines[1:]} == {"yes", "no"}


def test_embedding_sql_example(slow, scratch):
    assert "is likely to leave" in run_python("examples/embed_sql.py", folder=scratch)


def test_exporting_diagram_example(slow, scratch):
    run_python("examples/export_diagram.py", folder=scratch)
    for suffix in ("svg", "html", "dot"):
        assert "contract" in (scratch / "out" / f"churn.{suffix}").read_text(encoding="utf-8")


def test_steering_example(slow, scratch):
    printed = run_python("examples/steer_and_watch.py", folder=scratch)
    before, after = map(float, re.findall(r"PSI .*?: (\d\.\d+)", printed))
    assert before < 0.1 < 0.25 < after
    assert "tenure_months" in printed.splitlines()[-1]


def test_the_generator_writes_the_example_tables(scratch):
    tables = ("churn.csv", "new_customers.csv")
    for name in tables:
        (scratch / "examples" / name).unlink()
    run_python("examples/make_churn.py", folder=scratch)
    for name in tables:
        assert (scratch / "examples" / name).read_bytes() == (EXAMPLES / name).read_bytes()
