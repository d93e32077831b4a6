"""`--to c --embedded` beside emlearn's inlined floats, on a simulated ATmega328P with avr-gcc -Os.

Each program holds one row and the answer. Cycles are the mean over 20 rows.
"""

import sys
import tempfile
from pathlib import Path

import emlearn
import numpy as np
from sklearn.datasets import load_breast_cancer, load_digits, make_classification
from sklearn.ensemble import RandomForestClassifier
from sklearn.tree import DecisionTreeClassifier

import treecc

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from support import avr

N_ROWS = 20


def measured(code, row_type, call, rows):
    """The bytes of flash and of RAM, the cycles for a row, and the answers."""
    bare = f"{row_type} row; volatile int answer; int main(void) {{ answer = {call}; }}"
    numbers = ",".join(f"{number!s}f" for number in rows.ravel())
    timed = f"""

        static const float numbers[] PROGMEM = {{{numbers}}};
        {row_type} row; volatile int answer;
        int main(void) {{
            for (int n = 0; n < {len(rows)}; n++) {{
                memcpy_P(&row, numbers + n * {rows.shape[1]}, sizeof row);
                TCCR1B = 1; TCNT1 = 0;
                __asm__ volatile("" ::: "memory");
                answer = {call};
                report(TCNT1);
                report(answer);
            }}
            stop();
        }}"""
    with tempfile.TemporaryDirectory() as folder:
        flags = ("-w", f"-I{emlearn.includedir}", "-ffunction-sections", "-Wl,--gc-sections")
        sized = avr.build(code + bare, folder, *flags)
        reported = avr.reported(avr.build(code + avr.BOARD + timed, folder, *flags))
    return sized.flash, sized.ram, round(np.mean(reported[::2])), reported[1::2]


def cases(quick):
    tables = {
        "2 classes": make_classification(3000, 18, n_informative=10, random_state=0),
        "cancer": load_breast_cancer(return_X_y=True),
        "10 digits": load_digits(return_X_y=True),
    }
    yield "| Model | Flash | emlearn | RAM | emlearn | Cycles | emlearn | Wrong labels | emlearn |"
    yield "|---|" + "--:|" * 8
    for title, (rows, labels) in list(tables.items())[: 1 if quick else None]:
        rows = rows.astype(np.float32)
        for name, estimator in {
            "tree": DecisionTreeClassifier(max_leaf_nodes=29, random_state=0),
            "forest of 10": RandomForestClassifier(10, max_leaf_nodes=29, random_state=0),
        }.items():
            estimator.fit(rows[N_ROWS:], labels[N_ROWS:])
            new, width = rows[:N_ROWS], rows.shape[1]
            code = treecc.import_model(estimator).compile("c", embedded=True)
            ours = measured(code, "treecc_row", "treecc_predict(&row)", new)
            code = emlearn.convert(estimator, method="inline", dtype="float").save(name="peer")
            code += f"typedef struct {{ float x[{width}]; }} peer_row;"
            theirs = measured(code, "peer_row", f"peer_predict(row.x, {width})", new)
            cells = [
                f"{pair[0]:,} | {pair[1]:,}" for pair in zip(ours[:3], theirs[:3], strict=True)
            ]
            wrong = [np.count_nonzero(each[3] != estimator.predict(new)) for each in (ours, theirs)]
            yield f"| {title}, {name} | {' | '.join(cells)} | {wrong[0]} | {wrong[1]} |"
