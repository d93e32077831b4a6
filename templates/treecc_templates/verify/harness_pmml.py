"""Scores pickled columns with model.pmml on JPMML, and prints the pickled results in hex."""

import pickle
import sys

from jpmml_evaluator import JavaError, make_evaluator

columns, wanted = pickle.load(sys.stdin.buffer)
try:
    evaluator = make_evaluator("model.pmml")
except JavaError as error:
    sys.exit(str(error))
rows = []
for cells in zip(*columns.values(), strict=True):
    try:
        results = evaluator.evaluate(dict(zip(columns, cells, strict=True)))
        rows.append((*map(results.get, wanted), None))
    except JavaError as error:
        rows.append((None, str(error)))
print(pickle.dumps(rows).hex())
