import json
import math
import pickle
import random
from dataclasses import replace
from pathlib import Path

import pytest

import treecc
from support import ROOT
from support.handmade import branch, entry
from support.random_models import SHAPES, random_model, random_rows
from support.random_tables import random_table
from treecc import TreeccError
from treecc.ir import (
    Feature,
    HeldOut,
    Kind,
    Layout,
    ModelIR,
    Origin,
    Output,
    ParseOptions,
    Task,
    Tree,
    Unit,
)
from treecc.ir import model_json as format_
from treecc.ir.interpreter import interpret
from treecc.ir.model_json import content_id, dumps, json_schema, load, loads, save
from treecc.ir.validation import validate

FORMAT_1 = Path(__file__).parent / "fixtures" / "format-1.json"
FORMAT_2 = FORMAT_1.with_name("format-2.json")
SCHEMA = ROOT / "docs" / "model.schema.json"


def contents(model):
    trees = [
        (tree.weight, tree.score_index, [(n, list(b.items())) for n, b in tree.adjacency()])
        for tree in model.trees
    ]
    return model.features, model.output, model.origin, trees


def strict_json(text):
    def refuse(constant):
        raise AssertionError(f"{constant} is not JSON")

    def exact(digits):
        assert abs(int(digits)) <= 2**53
        return int(digits)

    return json.loads(text, parse_constant=refuse, parse_int=exact)


def stump(values, name="x"):
    """A model whose categories and labels are both `values`."""
    features = (
        Feature(name, Kind.CATEGORY, values, ParseOptions(trim=True, missing=("?",))),
        Feature("n", Kind.NUMBER),
    )
    by_number = branch(3, (), ((-math.inf, 0.0),), True), branch(4, (), ((0.0, math.inf),))
    nodes = [
        entry(
            0, (0.5, 0.5), name, (branch(1, values[:1], (), True), branch(2, (), (), False, True))
        ),
        entry(1, (1.0, 0.0)),
        entry(2, (0.0, 1.0), "n", by_number),
        entry(3, (0.0, 1.0)),
        entry(4, (0.0, 1.0)),
    ]
    return ModelIR(features, Output(name, Task.CLASSIFICATION, values), (Tree(nodes, features),))


@pytest.mark.parametrize("shape", SHAPES)
def test_round_trip_keeps_everything_and_follows_the_schema(shape):
    jsonschema = pytest.importorskip("jsonschema")
    for seed in range(10):
        model = random_model(seed, shape)
        text = dumps(model)
        assert contents(loads(text)) == contents(model)
        assert dumps(model) == text
    jsonschema.validate(strict_json(text), json.loads(SCHEMA.read_text()))


@pytest.fixture
def in_columns(monkeypatch):
    monkeypatch.setattr(format_, "MAX_NODES_AS_RECORDS", 0)


@pytest.fixture(params=["records", "columns"])
def layout(request):
    if request.param == "columns":
        request.getfixturevalue("in_columns")
    return request.param


@pytest.mark.parametrize("shape", SHAPES)
def test_columns_keep_everything_and_follow_the_schema(shape, in_columns):
    jsonschema = pytest.importorskip("jsonschema")
    models = [random_model(seed, shape, splits=3) for seed in range(10)]
    texts = [dumps(model) for model in models]
    for model, text in zip(models, texts, strict=True):
        assert contents(loads(text)) == contents(model)
        assert json.loads(dumps(loads(text))) == json.loads(text)
    in_columns = [text for text in texts if '"columns":{' in text]
    jsonschema.validate(strict_json(in_columns[0]), json.loads(SCHEMA.read_text()))


@pytest.mark.parametrize("algorithm", ["auto", "id3", "c45", "cart", "forest", "boosting"])
def test_a_trained_model_is_the_same_from_columns(algorithm, in_columns, caplog):
    model = treecc.train(random_table(0, missing=0.1), algorithm=algorithm).ir
    text = dumps(model)
    assert '"nodes"' not in text
    assert contents(loads(text)) == contents(model)
    assert "edited" not in caplog.text


def test_published_schema_is_current():
    assert json.loads(SCHEMA.read_text()) == json.loads(json.dumps(json_schema()))


@pytest.mark.parametrize(
    "values",
    [
        (10, 30),
        ("01", "1"),
        (False, True),
        (1.0, 2.5),
        (-math.inf, math.inf),
        (-(2**70), 2**53 + 1),
        ("9007199254740993", "inf"),
        ("\ud800", "\udfff tail"),
        ("\0", "a\nb\u2028"),
        ("\\ud800", "😀"),
    ],
    ids=ascii,
)
def test_values_keep_their_type(values, tmp_path):
    model = stump(values, name=f"x{values[0]}")
    save(model, tmp_path / "model.json")
    strict_json((tmp_path / "model.json").read_text(encoding="utf-8"))
    assert repr(contents(load(tmp_path / "model.json"))) == repr(contents(model))


def test_each_node_and_edge_has_its_own_line():
    model = random_model(3)
    lines = dumps(model).split("\n")
    n_nodes = len(model.trees[0].nodes)
    assert sum(line.startswith('{"id":') for line in lines) == n_nodes
    assert sum(line.startswith('{"from":') for line in lines) == n_nodes - 1


def test_a_stored_format_1_file_opens_and_predicts():
    model = load(FORMAT_1)
    rows = [
        {"plan": " basic ", "fee": "12,5", "joined": "31/12/2020"},
        {"plan": "basic", "fee": "?", "joined": None},
        {"plan": "premium", "fee": 1, "joined": "01/01/2022"},
        {"plan": "never seen", "fee": 1, "joined": "2021-12-31"},
    ]
    answers = [interpret(model, row) for row in rows]
    assert [answer.prediction for answer in answers] == [False, True, True, False]
    assert [answer.leaves for answer in answers] == [(3,), (4,), (6,), (5,)]
    assert answers[0].probabilities == (0.75, 0.25)
    again, stored = json.loads(dumps(model)), json.loads(FORMAT_1.read_text(encoding="utf-8"))
    assert again == stored | {"format": 3, "id": content_id(model)}


def test_a_stored_format_2_file_keeps_its_id_and_answers(caplog):
    model, stored = load(FORMAT_2), json.loads(FORMAT_2.read_text(encoding="utf-8"))
    assert json.loads(dumps(model)) == stored | {"format": 3}
    assert not caplog.records
    rows = [("1.500,5", "12/25/01"), ("1.500,5", "12/25/21"), ("12,5", "12/25/21")]
    answers = [interpret(model, {"fee": fee, "joined": day}).prediction for fee, day in rows]
    assert answers == ["no", "yes", "no"]


def test_units_and_the_layout_are_kept():
    model = load(FORMAT_2)
    parsing = ParseOptions(unit=Unit("$"), accounting=True, special_numbers=(("$ -", 0.0),))
    fee, joined = model.features
    features = replace(fee, parsing=parsing), replace(joined, parsing=ParseOptions(first_year=1930))
    layout = Layout(";", encoding="cp1252", has_header=False, names=("fee", "joined", "left"))
    again = loads(dumps(replace(model, features=features, layout=layout)))
    assert (again.features, again.layout) == (features, layout)
    assert content_id(replace(model, layout=layout)) == content_id(model)


@pytest.mark.parametrize("algorithm", ["auto", "c45", "forest", "boosting"])
def test_the_id_follows_the_content_alone(algorithm, caplog):
    model = treecc.train(random_table(0, missing=0.1), algorithm=algorithm).ir
    described = replace(model, origin=Origin(), held_out=HeldOut("a hold-out", 10, accuracy=0.5))
    assert content_id(loads(dumps(described))) == content_id(model)
    assert loads(dumps(described)).held_out == described.held_out
    assert content_id(replace(model, output=replace(model.output, name="z"))) != content_id(model)
    assert "edited" not in caplog.text


def test_an_edit_by_hand_is_noticed(caplog):
    text = dumps(replace(stump((1, 2)), held_out=HeldOut("a hold-out", 10, accuracy=0.5)))
    edited = loads(text.replace("null,0.0]", "null,5.0]").replace("[0.0,null", "[5.0,null"))
    assert "was edited after treecc wrote it" in caplog.text
    assert edited.held_out is None
    assert interpret(edited, {"x": 2, "n": 3}).leaves == (3,)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_that_an_editor_saved_again_still_opens(encoding):
    model = stump((1.0, 2.0))
    rewritten = json.dumps(json.loads(dumps(model)), indent=2, sort_keys=True).replace(".0", "")
    again = loads(rewritten.replace("\n", "\r\n").encode(encoding))
    assert repr(contents(again)) == repr(contents(model))


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (b"", "is not a treecc model"),
        (b"a,b\n1,2\n", "is not a treecc model"),
        (pickle.dumps({"format": 1}), "is not a treecc model"),
        (b'{"learner": {}}', "treecc import"),
        (b'{"new": 0, "format": 4}', "has format 4.*upgrade"),
        (b'{"format": 1, "origin": {"a": ', "damaged.*truncated"),
        (b'{"a": "\\ud800", "b": ' + b"[" * 100_000, "damaged"),
    ],
    ids=range(7),
)
def test_other_files_are_named_for_what_they_are(data, message, tmp_path):
    (tmp_path / "model.json").write_bytes(data)
    with pytest.raises(TreeccError, match=f"model.json' .*{message}"):
        load(tmp_path / "model.json")


def test_a_missing_file_and_a_folder_are_refused(tmp_path):
    with pytest.raises(TreeccError, match="No such file"):
        load(tmp_path / "absent.json")
    with pytest.raises(TreeccError, match="cannot read"):
        load(tmp_path)


def test_a_file_past_the_limit_is_refused_unread(tmp_path):
    with (tmp_path / "huge.json").open("wb") as stream:
        stream.truncate(format_.MAX_FILE_BYTES + 1)
    with pytest.raises(TreeccError, match="limit of 1 GiB"):
        load(tmp_path / "huge.json")


def test_a_model_that_could_not_be_loaded_is_not_saved(tmp_path, monkeypatch):
    (tmp_path / "model.json").write_text("earlier")
    monkeypatch.setattr(format_, "MAX_FILE_BYTES", 1000)
    with pytest.raises(TreeccError, match="fewer or smaller trees"):
        save(random_model(0), tmp_path / "model.json")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["earlier"]


def test_origin_order_does_not_change_the_bytes():
    model = random_model(0)
    assert dumps(replace(model, origin=Origin(other={"a": 1, "b": 2}))) == dumps(
        replace(model, origin=Origin(other={"b": 2, "a": 1}))
    )


JUNK = (None, True, 0, 1, 2, -1, 7, 0.5, 1e308, -1e308, 2**70, math.nan, "", "age", "sum", "exp")
JUNK += ("sigmoid", "date", "number", "regression", "\ud800", [], [0], [[0, 1]], [None], {})


def damage(document, rng):
    """Change, drop, repeat or move one thing, anywhere in the document."""
    holder = document
    while True:
        key = rng.choice(list(holder) if isinstance(holder, dict) else range(len(holder)))
        if holder is document and rng.random() < 0.6:
            key = "trees"
        if not (holder[key] and isinstance(holder[key], dict | list) and rng.random() < 0.93):
            break
        holder = holder[key]
    action = rng.random()
    if action < 0.25:
        del holder[key]
    elif action < 0.5 and isinstance(holder, list):
        holder.insert(rng.randrange(len(holder)), holder[key] if action < 0.4 else holder.pop(key))
    else:
        holder[key] = rng.choice(JUNK)


@pytest.mark.parametrize("shape", SHAPES)
def test_a_damaged_file_is_refused_or_is_still_a_sound_model(shape, layout):
    rng, refused = random.Random(shape), 0
    for seed in range(4):
        original = random_model(seed, shape, splits=3)
        text, rows = dumps(original), random_rows(original, seed, 5)
        for _ in range(75):
            document = json.loads(text)
            damage(document, rng)
            try:
                model = loads(json.dumps(document))
            except TreeccError:
                refused += 1
                continue
            validate(model)
            assert dumps(loads(dumps(model))) == dumps(model)
            assert all(len(tree.arrays.feature) >= tree.n_leaves for tree in model.trees)
            if model.features == original.features:
                for answer in (interpret(model, row) for row in rows):
                    assert all(map(math.isfinite, answer.probabilities))
    assert refused > 150


def test_a_file_cut_short_anywhere_is_refused():
    data = dumps(random_model(0, splits=2)).encode().rstrip()
    for size in range(0, len(data), 7):
        with pytest.raises(TreeccError):
            loads(data[:size])


def test_format_2_still_reads_true_as_yes_among_other_categories(caplog):
    feature = Feature("x", Kind.CATEGORY, ("No", "No internet", "Yes"))
    branches = branch(1, ("Yes",)), branch(2, ("No", "No internet"), missing=True, unseen=True)
    tree = Tree([entry(0, (0.0,), "x", branches), entry(1, (1.0,)), entry(2, (2.0,))], (feature,))
    new = ModelIR((feature,), Output("y", Task.REGRESSION), (tree,))
    old = loads(json.dumps(json.loads(dumps(new)) | {"format": 2}))
    answers = [
        interpret(model, {"x": "true"}).prediction for model in (old, loads(dumps(old)), new)
    ]
    assert answers == [1.0, 1.0, 2.0]
    assert content_id(old) == content_id(new) and not caplog.records
