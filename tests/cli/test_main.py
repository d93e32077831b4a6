"""Behaviour that all commands share, and `compile`."""

import inspect
import os
import pkgutil
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from support import EXAMPLES, require, run_cli
from treecc.backends import TARGETS
from treecc.backends.sql.dialects import DIALECTS
from treecc.cli.main import COMMANDS

TENNIS = EXAMPLES / "tennis.csv"
TREECC = [sys.executable, "-m", "treecc"]


@pytest.fixture(autouse=True)
def saved_model(folder, churn_model):
    churn_model.save("model.json")


@pytest.mark.parametrize("command", [[], *([name] for name in COMMANDS)], ids=str)
def test_help_has_examples(command):
    outcome = run_cli(*command, "--help")
    assert outcome.exit_code == 0
    assert " ".join(["treecc", *command]) in outcome.stdout.partition("Examples:")[2]


def test_help_names_every_dialect():
    words = run_cli("compile", "--help").stdout
    assert [name for name in DIALECTS if name not in words] == []


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["biuld"], "did you mean 'build'"),
        (["build"], "Missing argument 'DATA'"),
        (["build", "absent.csv"], "absent.csv"),
        (["build", "empty.csv"], "empty"),
        (["build", TENNIS, "--target", "paly"], "did you mean 'play'"),
        (["build", TENNIS, "--dialect", "postgress"], "did you mean 'postgres'"),
        (["build", TENNIS, "-o", "model.json/out"], "not a folder"),
        (["build", TENNIS, "--max-leaves", "0"], "--max-leaves must be"),
        (["build", TENNIS, "--trees", "5"], "--trees applies to"),
        (["train", TENNIS, "-o", "."], "it is a folder"),
        (["train", "absent.csv", "-o", "no/model.json"], "no folder"),
        (["train", TENNIS, "-o", "postgresql://me:s3cret@db/x"], "me:***@db"),
        (["predict", "model.json", TENNIS, "-o", "model.json"], "would be lost"),
        (["compile", "model.json", "--to", "dot", "--strict"], "takes --tree, --max-depth"),
        (["train", TENNIS, "--class-weight", "yes"], "LABEL=NUMBER"),
        (["train", TENNIS, "--class-weight", "yse=2"], "did you mean 'yes'"),
        (["train", TENNIS, "postgresql://me:s3@cret@db/x"], "me:***@db"),
        (["train", TENNIS, "postgresql://db/x?password=s3cret"], "password=***"),
        (["train", "\x1b[2J.csv"], r"\x1b[2J.csv"),
        (["compile", "model.json"], "--to"),
        (["compile", "model.json", "--to", "pyhton"], "did you mean 'python'"),
        (["compile", "model.json", "--to", "sql"], "--dialect"),
        (["compile", "model.json", "--to", "c", "--from", "t"], "--from does not apply"),
        (["compile", "model.json", "-o", "a.png", "--strict"], "--strict does not apply"),
        (["compile", "model.json", "--to", "sql", "--rename", "plna=p"], "did you mean 'plan'"),
        (["compile", "cut.json", "--to", "python"], "damaged"),
        (["evaluate", "model.json", TENNIS], "lacks the column"),
    ],
)
def test_bad_input_gets_one_message_and_status_2(arguments, message):
    Path("empty.csv").write_text("a,b\n")
    Path("cut.json").write_bytes(Path("model.json").read_bytes()[:500])
    outcome = run_cli(*arguments)
    assert (outcome.exit_code, outcome.stdout) == (2, "")
    assert message in outcome.stderr
    assert len(outcome.stderr.splitlines()) == 1
    assert not Path("out").exists()


@pytest.mark.parametrize(
    ("name", "target", "options"),
    [
        ("predict.py", "python", {}),
        ("TREE.SVG", "svg", {}),
        ("model.mjs", "javascript", {}),
        ("rules.md", "rules", {"format": "markdown"}),
    ],
)
def test_the_suffix_picks_the_target(name, target, options, churn_model):
    assert run_cli("compile", "model.json", "-o", name) == (0, "", "")
    assert Path(name).read_bytes().decode() == churn_model.compile(target, **options)


def test_options_reach_the_backend(churn_model):
    flags = "--dialect mysql --from t --rename contract=a=b --returns probabilities --label yes"
    outcome = run_cli("compile", "model.json", "--to", "sql", "--strict", *flags.split())
    options = {"table": "t", "columns": {"contract": "a=b"}, "returns": "probabilities"}
    assert outcome.stdout == churn_model.compile(
        "sql", dialect="mysql", label="yes", strict=True, **options
    )


@pytest.mark.parametrize(("name", "start"), [("a.png", b"\x89PNG"), ("a.pdf", b"%PDF")])
def test_images(name, start):
    require(shutil.which("dot"), "Graphviz")
    assert run_cli("compile", "model.json", "--to", "dot", "--max-depth", 1, "-o", name)[0] == 0
    assert Path(name).read_bytes().startswith(start)


def test_output_is_utf_8_whatever_the_locale():
    Path("table.csv").write_text("纹理,好瓜\n清晰,是\n模糊,否\n", encoding="utf-8")
    ascii_only = os.environ | {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONIOENCODING": "ascii"}
    done = subprocess.run([*TREECC, "build", "table.csv"], env=ascii_only, capture_output=True)
    assert done.returncode == 0, done.stderr
    assert "纹理".encode() in done.stdout


def compile_into(stdout, **options):
    command = [*TREECC, "compile", "model.json", "--to", "dict"]
    done = subprocess.run(command, stdout=stdout, stderr=subprocess.PIPE, text=True, **options)
    return done.returncode, done.stderr


def test_a_closed_pipe_ends_quietly():
    reading, writing = os.pipe()
    os.close(reading)
    with os.fdopen(writing, "wb") as pipe:
        assert compile_into(pipe) == (141, "")


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="no device that is always full")
def test_a_full_disk_gets_one_message():
    with Path("/dev/full").open("wb") as full:
        assert compile_into(full) == (2, "Error: No space left on device\n")


def test_a_write_that_is_cut_short_is_not_called_a_success():
    resource = pytest.importorskip("resource")
    with Path("tree.py").open("wb") as file:
        status, message = compile_into(
            file,
            env=os.environ | {"PYTHONUNBUFFERED": "1", "PYTHONDONTWRITEBYTECODE": "1"},
            preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100)),
        )
    assert (status, message) == (2, "Error: File too large\n")


@pytest.mark.skipif(os.name != "posix", reason="needs signals and named pipes")
@pytest.mark.parametrize(("name", "message"), [("SIGINT", "Error: interrupted\n"), ("SIGTERM", "")])
def test_a_signal_ends_without_a_traceback(name, message):
    os.mkfifo("pipe")
    command = [*TREECC, "compile", "pipe", "--to", "dict"]
    # Opening the pipe waits until the command is reading it.
    with (
        subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as child,
        Path("pipe").open("w"),
    ):
        child.send_signal(signal.Signals[name])
        assert child.stderr.read() == message
        assert child.wait() == 128 + signal.Signals[name]


@pytest.mark.skipif(os.name != "posix", reason="needs signals")
@pytest.mark.parametrize("module", ["click", "treecc.cli.build", "pandas"])
def test_ctrl_c_during_an_import_ends_without_a_traceback(module):
    # As compiled modules do, this one reports the interruption as a failure to import.
    script = f"""
import signal, sys
class Interrupting:
    def find_spec(self, name, *_):
        if name == {module!r}:
            try:
                signal.raise_signal(signal.SIGINT)
            except BaseException as error:
                raise ImportError(name) from error
sys.meta_path.insert(0, Interrupting())
from treecc.__main__ import main
main()
"""
    command = [sys.executable, "-c", script, "build", TENNIS]
    done = subprocess.run(command, capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (130, "Error: interrupted\n")


def test_check_tells_whether_a_file_is_the_models_and_writes_nothing():
    def check(*flags):
        outcome = run_cli("compile", "model.json", "--check", "-o", "predict.py", *flags)
        return outcome.exit_code, outcome.stderr.rpartition(": ")[2].strip()

    assert check() == (1, "there is no such file")
    run_cli("compile", "model.json", "-o", "predict.py")
    written = Path("predict.py").read_bytes()
    assert check()[0] == 0
    assert check("--cutoff", "yes=0.1")[0] == 1
    assert Path("predict.py").read_bytes() == written
    Path("predict.py").write_bytes(written.replace(b"\n", b"\r\n"))
    assert check() == (1, "only its line endings differ")
    Path("predict.py").write_bytes(written.replace(b"\n", b"\n# edited\n", 1))
    assert check() == (1, "the first difference is on line 2")
    assert run_cli("compile", "model.json", "--to", "python", "--check").exit_code == 2


@pytest.mark.parametrize("name", TARGETS)
def test_a_target_declares_the_options_that_it_takes(name):
    emit = pkgutil.resolve_name(f"treecc.{TARGETS[name].emitter}")
    taken = set(inspect.getfullargspec(emit).kwonlyargs) - {"schema"}
    assert set(TARGETS[name].options) - {"url", "like"} == taken


def test_the_common_options_of_build_come_first():
    common, _, rest = run_cli("build", "--help").stdout.partition("The columns:")
    assert "--algorithm" in common.partition("Options:")[2]
    assert "--encoding" in rest.partition("Reading the table:")[2]
