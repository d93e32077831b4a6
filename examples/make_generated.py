"""Compile the two models in generated/: a tree to every target, and a scorecard to a few.

Run it after changing a backend. It needs the extra `onnx`. The large HTML report is left out.
"""

from pathlib import Path

import treecc

GENERATED = Path(__file__).parent / "generated"

# By path, the target and its options. A file is compiled from the model.json in its own folder.
FILES = {
    "predict.py": ("python", {}),
    "predict_minimal.py": ("python", {"minimal": True}),
    "predict_numpy.py": ("numpy", {}),
    "predict.mjs": ("javascript", {}),
    "predict.ts": ("typescript", {}),
    "predict.c": ("c", {}),
    "predict_embedded.c": ("embedded", {}),
    "Churn.java": ("java", {"package": "com.example", "class_name": "Churn"}),
    "churn.go": ("go", {"package": "churn"}),
    "churn.rs": ("rust", {}),
    "Churn.cs": ("csharp", {"package": "Example", "class_name": "Churn"}),
    "predict.postgres.sql": ("sql", {"dialect": "postgres", "table": "customers"}),
    "predict.formula": ("excel", {}),
    "churn.onnx": ("onnx", {}),
    "churn.pmml": ("pmml", {}),
    "churn.tree": ("source", {}),
    "tree_dict.txt": ("dict", {}),
    "rules.txt": ("rules", {}),
    "tree.dot": ("dot", {}),
    "tree.mmd": ("mermaid", {}),
    "tree.svg": ("svg", {}),
    "scorecard/card.txt": ("rules", {}),
    "scorecard/card.svg": ("svg", {}),
    "scorecard/predict.py": ("python", {}),
    "scorecard/points.postgres.sql": ("sql", {"dialect": "postgres", "returns": "points"}),
    "scorecard/points.formula": ("excel", {"returns": "points"}),
}


def generate(name):
    """Return the bytes of one of FILES."""
    target, options = FILES[name]
    model = treecc.load((GENERATED / name).with_name("model.json"))
    compiled = model.compile(target, **options)
    return compiled if isinstance(compiled, bytes) else compiled.encode()


if __name__ == "__main__":
    for name in FILES:
        (GENERATED / name).write_bytes(generate(name))
