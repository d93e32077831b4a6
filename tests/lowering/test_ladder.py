import math

from support.program_checks import chain
from support.random_models import random_model
from treecc.lowering.ladder import Action, ladder
from treecc.lowering.passes import optimise


def test_nesting_is_logarithmic():
    for model in (chain(3000), *(random_model(seed, splits=200) for seed in range(5))):
        model = optimise(model, preserve="leaves")
        steps = list(ladder(model, model.trees[0]))
        assert 1 + max(step.depth for step in steps) <= math.log2(model.trees[0].n_leaves)
        returned = [s.node.id for s in steps if s.action in (Action.RETURN, Action.RETURN_IF)]
        assert len(set(returned)) == len(returned) == model.trees[0].n_leaves
