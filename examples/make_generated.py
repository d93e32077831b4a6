"""Writes generated/: one small tree in every target. Run it after changing a backend."""

from pathlib import Path

import treecc

HERE = Path(__file__).parent
FILES = {
    "predict.py": ("python", {}),
    "predict_minimal.py": ("python", {"minimal": True}),
    "predict_numpy.py": ("numpy", {}),
    "predict.mjs": ("javascript", {}),
    "predict.ts": ("typescript", {}),
    "predict.c": ("c", {}),
    "Churn.java": ("java", {"package": "com.example", "class_name": "Churn"}),
    "churn.go": ("go", {"package": "churn"}),
    "churn.rs": ("rust", {}),
    "Churn.cs": ("csharp", {"package": "Example", "class_name": "Churn"}),
    "predict.postgres.sql": ("sql", {"dialect": "postgres", "table": "customers"}),
    "predict.formula": ("excel", {}),
    "churn.tree": ("source", {}),
    "tree_dict.txt": ("dict", {}),
    "rules.txt": ("rules", {}),
    "tree.dot": ("dot", {}),
    "tree.mmd": ("mermaid", {}),
    "tree.svg": ("svg", {}),
}


def generate():
    model = treecc.load(HERE / "generated" / "model.json")
    return {name: model.compile(target, **options) for name, (target, options) in FILES.items()}


if __name__ == "__main__":
    for name, text in generate().items():
        (HERE / "generated" / name).write_bytes(text.encode())
