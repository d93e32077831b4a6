"""A spelling of missing such as -999 means the same however its column is typed."""

import pandas as pd
import pytest

import treecc


@pytest.mark.parametrize(
    ("cells", "spelling"),
    [
        ([1.5, 2.5, -999.0], "-999"),
        ([1, 2, -999], "-999"),
        (pd.Categorical([1, 2, -999]), "-999"),
        (pd.to_datetime(["2020-01-01", "2021-01-01", "1900-01-01"]), "1900-01-01"),
    ],
)
@pytest.mark.parametrize("algorithm", ["id3", "cart"])
def test_a_frame_and_its_file_give_the_same_answers(cells, spelling, algorithm, tmp_path):
    frame = pd.concat([pd.DataFrame({"x": cells, "y": ["a", "b", "gap"]})] * 5)
    frame.to_csv(path := tmp_path / "rows.csv", index=False)
    for data in (frame, path):
        model = treecc.train(data, algorithm=algorithm, missing=[spelling])
        assert model.predict(frame).tolist() == model.predict(path).tolist() == frame.y.tolist()
        assert model.predict([{"x": None}]).tolist() == ["gap"]
        assert treecc.verify(model, frame, targets=["python", "sqlite"]).ok
