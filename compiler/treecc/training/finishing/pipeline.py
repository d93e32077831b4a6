"""The steps that turn an algorithm's draft into the finished model, in order."""

from __future__ import annotations

from dataclasses import replace

from treecc.ir import ModelIR
from treecc.training.finishing.editable_tree import Draft
from treecc.training.finishing.monotone import enforce_monotonicity
from treecc.training.finishing.node_weights import record_node_weights
from treecc.training.finishing.profile import profile_of
from treecc.training.finishing.refit import refit_given_tree, refit_to_teacher
from treecc.training.job import TrainingJob
from treecc.training.pruning.validation import prune_on_validation
from treecc.training.single_tree import growth_job


def finish(draft: Draft, job: TrainingJob) -> ModelIR:
    """Refit, prune, enforce monotonicity and profile, as far as the job calls for each step."""
    dataset, options, algorithm = job.dataset, job.options, job.options.method

    # Refitting comes first, since pruning judges the nodes by their answers.
    if draft.is_given is not None:
        draft = refit_given_tree(draft, growth_job(job))
    if algorithm.is_single_tree and job.teacher is not None:
        draft = refit_to_teacher(draft, job)

    # An ensemble has already used the validation table, to choose its size.
    if algorithm.is_single_tree and job.validation is not None:
        draft = prune_on_validation(draft, job.validation, options)

    # This is the last edit, since each of the others can put leaves out of order.
    if dataset.directions and not algorithm.enforces_monotone:
        draft = enforce_monotonicity(draft, dataset, options.threads)

    # The rest only describes the model, and changes no answer.
    model = draft.model
    if job.header is None:
        return model
    if dataset.weights is not None:
        model = record_node_weights(model, job)
    return replace(model, profile=profile_of(model, job, job.header))
