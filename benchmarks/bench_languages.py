"""Generated C, Java, Go and JavaScript, one row at a time, beside m2cgen's for the same model.

Each program holds the rows in its own input type. For every line that it reads, it predicts them
all and prints the sum, so neither starting nor compiling at run time is counted.
"""

import shutil
import subprocess
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory

import lightgbm
import m2cgen
import numpy as np
import pandas as pd
from sklearn.tree import DecisionTreeRegressor

import treecc
from harness import Case

N_ROWS, N_COLUMNS = 10_000, 20
NAMES = [f"x{column}" for column in range(N_COLUMNS)]

C_MAIN = """
#include <stdio.h>
#define TREECC_DECLARATIONS_ONLY
%(declare)s
static double cells[%(rows)d][%(columns)d];
int main(void) {
    if (!fread(cells, sizeof cells, 1, fopen("rows", "rb"))) return 1;
    while (getchar() != EOF) {
        double sum = 0;
        for (int pass = 0; pass < %(passes)d; pass++)
            for (int row = 0; row < %(rows)d; row++) sum += %(predict)s(%(cast)s cells[row]);
        printf("%%.17g\\n", sum);
        fflush(stdout);
    }
}
"""
JAVA_MAIN = """
import java.nio.*;
import java.nio.file.*;
public class Main {
    public static void main(String[] arguments) throws Exception {
        byte[] bytes = Files.readAllBytes(Path.of("rows"));
        DoubleBuffer cells = ByteBuffer.wrap(bytes).order(ByteOrder.nativeOrder()).asDoubleBuffer();
        var rows = new java.util.ArrayList<%(type)s>();
        while (cells.hasRemaining()) { %(fill)s rows.add(row); }
        while (System.in.read() >= 0) {
            double sum = 0;
            for (int pass = 0; pass < %(passes)d; pass++)
                for (var row : rows) sum += Model.%(predict)s(row);
            System.out.println(sum);
        }
    }
}
"""
GO_MAIN = """
package main
import ("bufio"; "encoding/binary"; "fmt"; "os")
func main() {
    file, _ := os.Open("rows")
    cells, rows := make([]float64, %(rows)d*%(columns)d), []%(type)s{}
    binary.Read(file, binary.LittleEndian, cells)
    for c := cells; len(c) > 0; c = c[%(columns)d:] { rows = append(rows, %(row)s) }
    for lines := bufio.NewScanner(os.Stdin); lines.Scan(); {
        sum := 0.0
        for pass := 0; pass < %(passes)d; pass++ {
            for row := range rows { sum += %(call)s }
        }
        fmt.Println(sum)
    }
}
"""
JAVASCRIPT_MAIN = """
import { readFileSync } from "node:fs";
import { createInterface } from "node:readline";
import { predict } from "./model.mjs";
const cells = new Float64Array(readFileSync("rows").buffer);
const rows = Array.from({ length: %(rows)d }, (_, at) => {
  const c = cells.subarray(at * %(columns)d);
  return { %(fields)s };
});
function total() {
  let sum = 0;
  for (let pass = 0; pass < %(passes)d; pass++) for (const row of rows) sum += predict(%(row)s);
  return sum;
}
createInterface(process.stdin).on("line", () => console.log(total()));
"""


def cases(quick):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(N_ROWS, N_COLUMNS)), columns=NAMES)
    target = frame.sum(axis=1) + frame.x0 * frame.x1
    fitted = {"a tree of 1,000 leaves": (DecisionTreeRegressor(max_leaf_nodes=1000), 10)}
    if not quick:
        fitted["100 trees of 31 leaves"] = lightgbm.LGBMRegressor(verbose=-1), 1
    for name, (estimator, passes) in fitted.items():
        model = treecc.import_model(estimator.fit(frame, target))
        sizes = {"rows": N_ROWS, "columns": N_COLUMNS, "passes": passes}
        for language, (tool, programs) in LANGUAGES.items():
            if not shutil.which(tool):
                continue
            with ExitStack() as stack:
                ours, theirs = (
                    _started(stack, frame, *program)
                    for program in programs(model, estimator, sizes)
                )
                yield Case(
                    f"{language}, {N_ROWS * passes:,} rows one by one, {name}",
                    ours,
                    {"m2cgen": theirs},
                    repeats=25,  # the JVM takes many to finish compiling
                    remark=lambda a, b: f"the sums differ by {abs(a - b):.1g}",
                )


def _started(stack, frame, files, build, run):
    folder = Path(stack.enter_context(TemporaryDirectory()))
    frame.to_numpy().tofile(folder / "rows")
    for name, text in files.items():
        (folder / name).write_text(text)
    if build:
        subprocess.run(build.split(), cwd=folder, check=True)
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    program = stack.enter_context(subprocess.Popen(run.split(), cwd=folder, text=True, **pipes))

    def job():
        print(file=program.stdin, flush=True)
        return float(program.stdout.readline())

    return job


def _c(model, estimator, sizes):
    ours = {"declare": '#include "model.c"', "predict": "treecc_predict", "cast": "(treecc_row *)"}
    theirs = {"declare": "double score(double *);", "predict": "score", "cast": ""}
    for text, calls in ((model.compile("c"), ours), (m2cgen.export_to_c(estimator), theirs)):
        files = {"model.c": text, "main.c": C_MAIN % (sizes | calls)}
        yield files, "cc -O2 main.c model.c -o main -lm", "./main"


def _java(model, estimator, sizes):
    fields = "".join(f"row.{name} = cells.get();" for name in NAMES)
    ours = {"type": "Model.Row", "fill": f"var row = new Model.Row(); {fields}"}
    theirs = {"type": "double[]", "fill": f"var row = new double[{N_COLUMNS}]; cells.get(row);"}
    for text, calls in (
        (model.compile("java"), ours | {"predict": "predict"}),
        (m2cgen.export_to_java(estimator), theirs | {"predict": "score"}),
    ):
        files = {"Model.java": text, "Main.java": JAVA_MAIN % (sizes | calls)}
        yield files, "javac Main.java Model.java", "java -cp . Main"


def _go(model, estimator, sizes):
    fields = ", ".join(f"&c[{column}]" for column in range(N_COLUMNS))
    ours = {"type": "Row", "row": f"Row{{{fields}}}", "call": "rows[row].Predict()"}
    theirs = {"type": "[]float64", "row": "c", "call": "score(rows[row])"}
    for text, calls in (
        (model.compile("go", package="main"), ours),
        (f"package main\n{m2cgen.export_to_go(estimator)}", theirs),
    ):
        files = {"model.go": text, "main.go": GO_MAIN % (sizes | calls)}
        yield files, "go build -o main main.go model.go", "./main"


def _javascript(model, estimator, sizes):
    """Both start from an object, as a caller has it."""
    fields = {"fields": ", ".join(f"{name}: c[{column}]" for column, name in enumerate(NAMES))}
    as_array = f"[{', '.join(f'row.{name}' for name in NAMES)}]"
    for text, row in (
        (model.compile("javascript"), "row"),
        (f"export {m2cgen.export_to_javascript(estimator, function_name='predict')}", as_array),
    ):
        files = {"model.mjs": text, "main.mjs": JAVASCRIPT_MAIN % (sizes | fields | {"row": row})}
        yield files, None, "node main.mjs"


LANGUAGES = {
    "C": ("cc", _c),
    "Java": ("javac", _java),
    "Go": ("go", _go),
    "JavaScript": ("node", _javascript),
}
