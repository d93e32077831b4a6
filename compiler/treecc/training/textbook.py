"""The textbook algorithms for one tree: ID3, C4.5 and CART."""

from __future__ import annotations

from treecc.ir import Output
from treecc.options.training import TrainOptions
from treecc.training.grower.binning import MAX_EXACT_ROWS
from treecc.training.grower.grown_tree import GrownTree
from treecc.training.grower.settings import ENTROPY, SQUARES, Settings, settings_for
from treecc.training.pruning.c45 import prune_by_estimated_error
from treecc.training.pruning.cost_complexity import (
    prune_by_cost_complexity,
    prune_to_best_subtree,
    with_spare_leaves,
)
from treecc.training.single_tree import HistogramSource, TreeRecipe


def _id3_settings(options: TrainOptions, output: Output, n_rows: int) -> Settings:
    return settings_for(options, output, Settings(ENTROPY, multiway=True, record_candidates=True))


def _prune_id3(tree: GrownTree, source: HistogramSource, options: TrainOptions) -> GrownTree:
    return prune_by_cost_complexity(tree, options.ccp_alpha)


def _c45_settings(options: TrainOptions, output: Output, n_rows: int) -> Settings:
    preset = Settings(
        ENTROPY,
        gain_ratio=True,
        multiway=True,
        share_missing=True,
        min_branch=2.0,
        threshold_penalty=1.0,
        mdl_stopping=True,
        record_candidates=True,
    )
    return settings_for(options, output, preset)


def _prune_c45(tree: GrownTree, source: HistogramSource, options: TrainOptions) -> GrownTree:
    if options.ccp_alpha is None:
        return prune_by_estimated_error(tree)
    return prune_by_cost_complexity(tree, options.ccp_alpha)


def _cart_settings(options: TrainOptions, output: Output, n_rows: int) -> Settings:
    settings = settings_for(options, output, Settings(SQUARES, record_candidates=True))
    return with_spare_leaves(settings, options) if _has_decision_rule(output) else settings


def _prune_cart(tree: GrownTree, source: HistogramSource, options: TrainOptions) -> GrownTree:
    """Prune by cost and complexity. Under a cut-off or a cost, keep the splits that serve it."""
    if _has_decision_rule(source.output):
        return prune_to_best_subtree(tree, source.output, options)
    return prune_by_cost_complexity(tree, options.ccp_alpha)


def _has_decision_rule(output: Output) -> bool:
    return bool(output.cutoffs or output.costs)


ID3 = TreeRecipe(_id3_settings, _prune_id3, exact_rows=MAX_EXACT_ROWS)
C45 = TreeRecipe(
    _c45_settings, _prune_c45, exact_rows=MAX_EXACT_ROWS, validation_replaces_pruning=True
)
CART = TreeRecipe(_cart_settings, _prune_cart)
