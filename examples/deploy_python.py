"""Deploy a tree as one Python file, and run it where treecc is not installed."""

import subprocess
import sys
from pathlib import Path

import treecc

HERE = Path(__file__).parent

model = treecc.train(HERE / "churn.csv", target="churned")
Path("out").mkdir(exist_ok=True)
Path("out/predict.py").write_text(model.compile("python"), encoding="utf-8")

# -I -S hides every installed package: the file needs the standard library alone.
subprocess.run(
    [sys.executable, "-I", "-S", "out/predict.py", HERE / "new_customers.csv"], check=True
)
