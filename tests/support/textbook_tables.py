"""The textbooks' worked examples, with the figures that they print."""

from typing import NamedTuple

import pandas as pd

from support import EXAMPLES


class Textbook(NamedTuple):
    table: pd.DataFrame
    entropy: float
    gains: dict
    thresholds: dict


def _table(text):
    header, *rows = (line.split() for line in text.strip().splitlines())
    return pd.DataFrame(rows, columns=header)


_LOAN = _table("""
age    job house credit    approved
young  no  no    fair      no
young  no  no    good      no
young  yes no    good      yes
young  yes yes   fair      yes
young  no  no    fair      no
middle no  no    fair      no
middle no  no    good      no
middle yes yes   good      yes
middle no  yes   excellent yes
middle no  yes   excellent yes
old    no  yes   excellent yes
old    no  yes   good      yes
old    yes no    good      yes
old    yes no    excellent yes
old    no  no    fair      no
""")

_WATERMELON = _table("""
colour root     sound   texture navel   surface density sugar ripe
green  curly    muffled clear   hollow  hard    0.697   0.460 yes
dark   curly    dull    clear   hollow  hard    0.774   0.376 yes
dark   curly    muffled clear   hollow  hard    0.634   0.264 yes
green  curly    dull    clear   hollow  hard    0.608   0.318 yes
light  curly    muffled clear   hollow  hard    0.556   0.215 yes
green  bent     muffled clear   shallow soft    0.403   0.237 yes
dark   bent     muffled faint   shallow soft    0.481   0.149 yes
dark   bent     muffled clear   shallow hard    0.437   0.211 yes
dark   bent     dull    faint   shallow hard    0.666   0.091 no
green  straight crisp   clear   flat    soft    0.243   0.267 no
light  straight crisp   blurry  flat    hard    0.245   0.057 no
light  curly    muffled blurry  flat    soft    0.343   0.099 no
green  bent     muffled faint   hollow  hard    0.639   0.161 no
light  bent     dull    faint   hollow  hard    0.657   0.198 no
dark   bent     muffled clear   shallow soft    0.360   0.370 no
light  curly    muffled blurry  flat    hard    0.593   0.042 no
green  curly    dull    faint   shallow hard    0.719   0.103 no
""").astype({"density": float, "sugar": float})

# The rows, from 1, that lack each value in the book's table with gaps.
_GAPS = {
    "colour": [1, 5, 13],
    "root": [9, 17],
    "sound": [3, 12],
    "texture": [8, 10],
    "navel": [6, 15],
    "surface": [2, 11],
}
_WITH_GAPS = pd.DataFrame(
    {name: _WATERMELON[name].mask((_WATERMELON.index + 1).isin(_GAPS[name])) for name in _GAPS}
).assign(ripe=_WATERMELON.ripe)

# The books print three decimals, some of them worked out from rounded figures.
PRINTED = 1e-3

TEXTBOOKS = {
    # Quinlan, Induction of Decision Trees (1986).
    "tennis": Textbook(
        pd.read_csv(EXAMPLES / "tennis.csv"),
        0.940,
        {"outlook": 0.246, "temperature": 0.029, "humidity": 0.151, "wind": 0.048},
        {},
    ),
    # Li Hang, Statistical Learning Methods, example 5.2.
    "loan": Textbook(
        _LOAN, 0.971, {"age": 0.083, "job": 0.324, "house": 0.420, "credit": 0.363}, {}
    ),
    # Zhou Zhihua, Machine Learning (2016), chapter 4.
    "watermelon": Textbook(
        _WATERMELON,
        0.998,
        dict(
            zip(_WATERMELON, [0.109, 0.143, 0.141, 0.381, 0.289, 0.006, 0.262, 0.349], strict=False)
        ),
        {"density": 0.381, "sugar": 0.126},
    ),
    "watermelon with gaps": Textbook(
        _WITH_GAPS,
        0.998,
        dict(zip(_GAPS, [0.252, 0.171, 0.145, 0.424, 0.289, 0.006], strict=True)),
        {},
    ),
}
