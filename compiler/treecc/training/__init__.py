"""Training: from a typed table to a model.

`trainer.train_model` is the entry point. It has an algorithm grow the model, and then finishes it.

    textbook, auto/, ensembles/   the algorithms, which `treecc.options.algorithms` lists
    single_tree, given_tree       growing one tree, from nothing or from the user's splits
    grower/                       the histogram-based grower that every algorithm uses
    pruning/                      the policies for cutting a tree back
    finishing/                    the steps that follow growth, on the IR's flat arrays
"""
