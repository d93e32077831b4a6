"""Each figure on the report page against pandas and scikit-learn, with and without weights."""

import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics
from sklearn.tree import DecisionTreeClassifier

import treecc
from support import EXAMPLES, run_cli
from support.browser import PHONE
from support.loans import loans, sampled, share_interval, weighted_means
from treecc.options.training import TrainingConfig
from treecc.training.folds import assign_folds, row_groups
from treecc.workflows.train import read_table

pytestmark = pytest.mark.usefixtures("folder")
with_and_without_weights = pytest.mark.parametrize("weighted", [False, True])
TREE = "--algorithm", "cart", "--max-leaves", 8, "--min-leaf", 40


def tables(weighted, dropped):
    pair = [loans(0, 3_000).assign(w=1), loans(1, 3_000).assign(w=1)]
    if weighted:
        pair = [sampled(loans(0, 16_000)), sampled(loans(1, 12_000))]
    return [table.drop(columns=dropped) for table in pair]


def build(table, weighted, *options, test=None):
    """The model, its page's text and the summary."""
    table.to_csv("train.csv", index=False)
    if test is not None:
        test.to_csv("test.csv", index=False)
        options = *options, "--test", "test.csv"
    outcome = run_cli("build", "train.csv", "--weight" if weighted else "--ignore", "w", *options)
    assert outcome.exit_code == 0, outcome.stderr
    return treecc.load("out/model.json"), Path("out/tree.html").read_text(), outcome.stdout


def numbers(text):
    """The numbers in a text, with percentages as shares. The 95 of an interval is not one."""
    found = re.findall(r"(-?\d[\d,]*(?:\.\d+)?)(%?)", text.replace("95% interval", ""))
    return [float(digits.replace(",", "")) / (100 if sign else 1) for digits, sign in found]


def shares(*wanted):
    """Equal to these, as far as a percentage with one decimal shows."""
    return pytest.approx(list(wanted), abs=5.1e-4)


def cells(page, selector):
    return page.each(f"{selector} tr:has(td)", "[...element.cells].map((c) => c.textContent)")


def plotted(page, chart):
    """The line and the dots (x, y, low, high) of a chart, read back through its own ticks."""
    ticks = page.each(f"#{chart} .tick", "[+element.getAttribute('y'), element.textContent]")
    (bottom, low), (top, high) = ((y, numbers(text)[0]) for y, text in (ticks[0], ticks[-1]))

    def across(pixels):
        return low + float(pixels) / (bottom - top) * (high - low)

    def up(pixels):
        return across(bottom - float(pixels))

    points = " ".join(page.each(f"#{chart} polyline", "element.getAttribute('points')")).split()
    line = [(across(x), up(y)) for x, y in (point.split(",") for point in points)]
    read = "['{}', '{}'].map((name) => element.getAttribute(name))"
    dots = [[across(x), up(y)] for x, y in page.each(f"#{chart} circle", read.format("cx", "cy"))]
    for dot, ends in zip(dots, page.each(f"#{chart} line", read.format("y1", "y2")), strict=False):
        dot += map(up, ends)
    return np.array(line), np.array(dots)


def bands_of(page, predicted):
    """Each row's band: the rows in order of prediction, cut as the dots' tooltips count them."""
    sizes = [int(numbers(text)[0]) for text in page.texts("#calibration title")]
    band = np.repeat(np.arange(len(sizes)), sizes)[predicted.rank(method="first").astype(int) - 1]
    assert pd.Series(band).groupby(predicted).nunique().max() == 1
    return pd.Series(band)


@with_and_without_weights
def test_a_classifiers_figures_on_a_test_table(visit, weighted):
    then, now = tables(weighted, "loss")
    options = "--target", "status", "--cutoff", "bad=0.08", *TREE
    model, text, summary = build(then, weighted, *options, test=now)
    page, w = visit(text), now.w
    y, p, flagged = (
        now.status == "bad",
        model.predict_proba(now)["bad"],
        model.predict(now) == "bad",
    )
    recall = metrics.recall_score(y, flagged, sample_weight=w)
    precision = metrics.precision_score(y, flagged, sample_weight=w)
    share, rate = np.average(flagged, weights=w), np.average(y, weights=w)

    caught, right, base = map(numbers, page.texts(".score"))
    assert caught == shares(recall, share, *share_interval(flagged[y], w[y]))
    assert right == shares(precision, *share_interval(y[flagged], w[flagged]))
    assert base == shares(rate)
    accuracy, auc, method = page.texts("#quality .halves p:not(.score)")
    assert numbers(accuracy) == shares(
        metrics.accuracy_score(y, flagged, sample_weight=w), 1 - rate
    )
    assert numbers(auc)[:1] == shares(metrics.roc_auc_score(y, p, sample_weight=w))
    assert ("weighted by w" in method, "other models" in method) == (weighted, False)
    catches = summary[summary.index("Catches") : summary.index("Accuracy")]
    assert numbers(catches) == shares(caught[0], *caught[2:], share, precision, rate)

    counts = metrics.confusion_matrix(now.status, model.predict(now))
    recalls = metrics.recall_score(now.status, model.predict(now), average=None, sample_weight=w)
    shown = np.array([numbers(" ".join(row)) for row in cells(page, "#confusion tbody")])
    assert shown == pytest.approx(np.column_stack([counts, recalls]), abs=0.0051)

    false, true, _ = metrics.roc_curve(y, p, sample_weight=w, drop_intermediate=False)
    line, (dot,) = plotted(page, "roc")
    assert line == pytest.approx(np.column_stack([false, true]), abs=2e-3)
    assert dot == pytest.approx([np.average(flagged[~y], weights=w[~y]), recall], abs=2e-3)
    line, (dot,) = plotted(page, "gains")
    gains = np.column_stack([rate * true + (1 - rate) * false, true])
    assert line == pytest.approx(gains, abs=2e-3)
    assert dot == pytest.approx([share, recall], abs=2e-3)
    assert abs(gains - numbers(page.text("#gains figcaption"))).max(axis=1).min() < 0.006
    band = bands_of(page, p)
    wanted = [weighted_means(p, w, band), weighted_means(y, w, band)]
    ends = [share_interval(y[band == number], w[band == number]) for number in wanted[0].index]
    assert plotted(page, "calibration")[1] == pytest.approx(np.c_[*wanted, ends], abs=2e-3)

    table = [numbers(" ".join(row)) for row in cells(page, "#cutoffs")]
    assert len(table) >= 6
    for cutoff, *figures in table:
        above = p >= cutoff
        scores = metrics.precision_recall_fscore_support(
            y, above, average="binary", sample_weight=w
        )
        assert figures == shares(above.sum(), np.average(above, weights=w), scores[1], scores[0])

    leaf, leaf_then, y_then = (
        model.explain(now).leaf,
        model.explain(then).leaf,
        then.status == "bad",
    )
    for name, _, _, probability, trained, held_out, size in cells(page, "#segments tbody"):
        here, there = (each == numbers(name)[0] for each in (leaf, leaf_then))
        own = np.average(y_then[there], weights=then.w[there])
        assert numbers(trained) == shares(own, y_then[there].sum(), there.sum())
        interval = share_interval(y[here], w[here])
        assert numbers(held_out) == shares(
            np.average(y[here], weights=w[here]), *interval, here.sum()
        )
        for shown, share in ((probability, own), (size, then.w[there].sum() / then.w.sum())):
            assert numbers(shown) == pytest.approx([share], abs=0.01 if "<" in shown else 0.0051)


@with_and_without_weights
def test_a_regressions_figures_on_a_test_table(visit, weighted):
    then, now = tables(weighted, "status")
    model, text, _ = build(then, weighted, "--target", "loss", "--max-leaves", 6, test=now)
    page, w, y, predicted = visit(text), now.w, now.loss, pd.Series(model.predict(now))
    (rmse, low, high), (baseline,) = map(numbers, page.texts(".score"))
    assert low < rmse < high
    _, (mae,), (r2,), _ = map(numbers, page.texts("#quality .halves p:not(.score)"))
    assert [rmse, baseline, mae, r2] == pytest.approx(
        [
            metrics.root_mean_squared_error(y, predicted, sample_weight=w),
            np.sqrt(np.cov(y, aweights=w, ddof=0)),
            metrics.mean_absolute_error(y, predicted, sample_weight=w),
            metrics.r2_score(y, predicted, sample_weight=w),
        ],
        rel=0.01,
    )
    band = bands_of(page, predicted)
    wanted = np.c_[weighted_means(predicted, w, band), weighted_means(y, w, band)]
    assert plotted(page, "calibration")[1][:, :2] == pytest.approx(wanted, abs=0.5)
    leaf, leaf_then = model.explain(now).leaf, model.explain(then).leaf
    for name, _, _, _, trained, held_out, _ in cells(page, "#segments tbody"):
        here, there = (each == numbers(name)[0] for each in (leaf, leaf_then))
        own = np.average(then.loss[there], weights=then.w[there])
        assert numbers(trained) == pytest.approx([own, there.sum()], abs=0.051)
        mean = np.average(y[here], weights=w[here])
        size = w[here].sum() ** 2 / (w[here] ** 2).sum()
        margin = 1.96 * np.sqrt(np.cov(y[here], aweights=w[here], ddof=0) / (size - 1))
        wanted = [mean, mean - margin, mean + margin, here.sum()]
        assert numbers(held_out) == pytest.approx(wanted, abs=0.051)


@with_and_without_weights
def test_under_folds_the_figures_are_of_the_folds_trees_and_say_so(visit, weighted):
    table, _ = tables(weighted, "loss")
    model, text, _ = build(table, weighted, "--target", "status", *TREE)
    options = {"algorithm": "cart", "max_leaves": 8, "min_leaf": 40}
    options |= {"weight": "w"} if weighted else {"ignore": ["w"]}
    dataset = read_table(table, TrainingConfig.from_keywords("status", options)).dataset
    fold = assign_folds(dataset, 5, 0, row_groups(dataset))
    trees = [treecc.train(table[fold != number], "status", **options) for number in range(5)]
    p = pd.concat(
        [t.predict_proba(table[fold == n])["bad"] for n, t in enumerate(trees)]
    ).sort_index()
    page, y, w = visit(text), table.status == "bad", table.w
    assert "these figures are of other models" in page.text("#quality")
    assert f"rightly {metrics.roc_auc_score(y, p, sample_weight=w):.1%} of" in page.text("#quality")
    assert "the held-out figures come from the other trees" in page.text("#segments")

    leaf = model.explain(table).leaf
    own = weighted_means(y, w, leaf)
    nearest = own.index[abs(p.to_numpy()[:, None] - own.to_numpy()).argmin(axis=1)]
    for name, *_, held_out, _ in cells(page, "#segments tbody"):
        rows = nearest == numbers(name)[0]
        if rows.any():
            rate, predicted = (np.average(each[rows], weights=w[rows]) for each in (y, p))
            interval = share_interval(y[rows], w[rows])
            assert numbers(held_out) == shares(rate, *interval, rows.sum(), predicted)
        else:
            assert held_out == "none"


def test_under_folds_an_overgrown_tree_is_marked_and_a_sound_one_is_not():
    table, _ = tables(False, "loss")
    for options, is_marked in ((["--max-leaves", 6], False), (["--algorithm", "cart"], True)):
        _, text, _ = build(table, False, "--target", "status", *options)
        assert ("<mark" in text) == is_marked


def test_with_many_labels_a_segments_rate_is_of_its_own_answer(visit, customers):
    table = customers.assign(w=1)
    now = table[1000:].reset_index(drop=True)
    model, text, _ = build(table[:1000], False, "--target", "contract", *TREE, test=now)
    is_right = (model.predict(now) == now.contract).groupby(model.explain(now).leaf).mean()
    for name, *_, held_out, _ in cells(visit(text), "#segments tbody"):
        assert numbers(held_out)[:1] == shares(is_right[numbers(name)[0]])


def test_only_a_segment_that_has_changed_is_marked(visit):
    then = pd.DataFrame({"x": np.repeat([*"abc"], 400), "w": 1})
    now = then.assign(y=np.arange(1200) % 100 < np.repeat([11, 70, 58], 400))
    then["y"] = np.arange(1200) % 100 < np.repeat([10, 35, 60], 400)
    model, text, _ = build(then, False, "--algorithm", "id3", "--target", "y", test=now)
    page = visit(text, size=PHONE)
    assert page.texts(".segment:has(mark) .rule") == ["x = b"]
    assert page.run("return document.documentElement.scrollWidth") <= PHONE[0]
    accuracy = (model.predict(now) == now.y).to_numpy()
    interval = share_interval(accuracy, now.w)
    assert numbers(page.texts(".score")[0]) == shares(accuracy.mean(), *interval)
    flipped = visit(model.compile("html", positive=False))
    assert [numbers(row[5])[0] for row in cells(flipped, "#segments tbody")] == shares(
        0.89, 0.3, 0.42
    )


def test_a_rare_label_that_is_never_answered_leads_with_that_and_the_way_out(visit):
    table, _ = tables(False, "loss")
    _, text, summary = build(table, False, "--target", "status", "--max-depth", 2)
    assert summary.index("Catches   none of the 'bad' rows") < summary.index("Accuracy")
    assert visit(text).texts(".score")[0].startswith("0.0% of the bad rows are caught")
    (advice,) = re.findall(r"--cutoff (bad=[\d.]+) would catch", summary)
    _, _, summary = build(table, False, "--target", "status", "--max-depth", 2, "--cutoff", advice)
    assert numbers(summary[summary.index("Catches") :])[0] > 0.2


def test_figures_from_weighted_training_rows_are_weighted(visit):
    table, _ = tables(True, "loss")
    model = treecc.train(table, "status", weight="w", algorithm="cart", max_leaves=30)
    accuracy = metrics.accuracy_score(table.status, model.predict(table), sample_weight=table.w)
    baseline = np.average(table.status == "good", weights=table.w)
    page = visit(model.compile("html"))
    assert numbers(" ".join(page.texts(".score"))) == shares(accuracy, baseline)
    assert "right by always answering good" in page.text("#quality")


def test_the_page_says_where_a_model_without_evidence_came_from(visit):
    run_cli("build", EXAMPLES / "tennis.csv")
    tiny = visit(Path("out/tree.html").read_text()).text("#quality")
    assert "With 14 rows, there were too few to hold any out." in tiny
    assert "build" not in tiny
    imported = treecc.import_model(DecisionTreeClassifier().fit([[0], [1]], ["a", "b"]))
    assert "It was imported from" in visit(imported.compile("html")).text(".lead")
