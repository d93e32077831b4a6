import numpy as np
import pytest

from treecc.options.training import TrainOptions
from treecc.training.pruning.best_subtrees import BestSubtrees
from treecc.training.single_tree import MemorySource


def every_subtree(tree, node=0):
    """Each as the list of its leaves."""
    yield [node]
    if tree.is_split[node]:
        first = tree.nodes["first_child"][node]
        for left in every_subtree(tree, first):
            yield from (left + right for right in every_subtree(tree, first + 1))


@pytest.mark.parametrize("seed", range(3))
def test_the_best_subtree_of_each_size_is_found(random_dataset, seed):
    tree = MemorySource(random_dataset(seed), TrainOptions("cart", max_depth=4)).grow(None)
    losses = np.random.default_rng(seed).random(len(tree.nodes))
    subtrees = BestSubtrees(tree, losses, 6)
    assert len(subtrees.losses()) == 6
    for size, loss in enumerate(subtrees.losses(), 1):
        least = min(losses[leaves].sum() for leaves in every_subtree(tree) if len(leaves) == size)
        assert loss == pytest.approx(least)
        assert losses[subtrees.leaves_below(size) == 1].sum() == pytest.approx(least)
