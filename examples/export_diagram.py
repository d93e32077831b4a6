"""Export a tree as a picture for a slide, a page to explore and a DOT file for Graphviz."""

from pathlib import Path

import treecc

HERE = Path(__file__).parent

model = treecc.train(HERE / "churn.csv", target="churned", max_leaves=8)
Path("out").mkdir(exist_ok=True)
for target in ("svg", "html", "dot"):
    path = Path(f"out/churn.{target}")
    path.write_text(model.compile(target), encoding="utf-8")
    print(f"wrote {path}")
