"""`model.contributions` beside WOODELF and LightGBM's own `pred_contrib`."""

import contextlib
import io

import numpy as np
from lightgbm import LGBMClassifier
from woodelf.explainer import WoodelfExplainer

import treecc
from bench_predict import TRAINING_ROWS, numbers
from harness import Case


def cases(quick):
    frame, signal = numbers(TRAINING_ROWS if quick else 100_000, 20)
    fitted = LGBMClassifier(verbose=-1).fit(frame[:TRAINING_ROWS], signal[:TRAINING_ROWS] > 0)
    model = treecc.import_model(fitted)

    def woodelf():
        with contextlib.redirect_stdout(io.StringIO()), contextlib.redirect_stderr(io.StringIO()):
            return WoodelfExplainer(fitted).shap_values(frame)

    yield Case(
        f"SHAP values of {len(frame):,} rows, 100 trees of 31 leaves",
        lambda: model.contributions(frame),
        {"WOODELF": woodelf},
    )
    few = frame[:2000]
    yield Case(
        f"SHAP values of {len(few):,} rows, the same model",
        lambda: model.contributions(few),
        {"LightGBM": lambda: fitted.predict(few, pred_contrib=True)},
        remark=lambda ours, theirs: f"they differ by {np.abs(ours.to_numpy() - theirs).max():.0e}",
    )
