"""Made-up loans with a rare bad outcome, as a population and as a weighted sample of one."""

import numpy as np
import pandas as pd


def loans(seed, n_rows, risk=1.0):
    """About one loan in seventeen is bad, times `risk`. Bad loans more often lack an income."""
    rng = np.random.default_rng(seed)
    table = pd.DataFrame({"rate": rng.uniform(5, 25, n_rows).round(1)})
    table["income"] = rng.lognormal(10.5, 0.5, n_rows).round(-2)
    table["home"] = rng.choice(["own", "rent"], n_rows)
    log_odds = -3.7 + 0.17 * (table.rate - 15) + (table.home == "rent")
    log_odds -= 1.2 * np.log(table.income / 36_000)
    is_bad = rng.random(n_rows) < risk / (1 + np.exp(-log_odds))
    table["income"] = table.income.mask(rng.random(n_rows) < np.where(is_bad, 0.1, 0.03))
    table["loss"] = (20 * table.rate + 300 * is_bad + rng.normal(0, 50, n_rows)).round(2)
    return table.assign(status=np.where(is_bad, "bad", "good"))


def sampled(table):
    """Every bad loan and one good loan in twenty, with the weight `w` that undoes that."""
    kept = table[(table.status == "bad") | (np.arange(len(table)) % 20 == 0)]
    return kept.assign(w=np.where(kept.status == "bad", 1, 20)).reset_index(drop=True)


def weighted_means(values, weights, groups):
    """The weighted mean of the values in each group."""
    return (values * weights).groupby(groups).sum() / weights.groupby(groups).sum()


def share_interval(is_hit, weights):
    """Wilson's 95% interval, at the number of rows that gives the ratio's linearised variance."""
    share = np.average(is_hit, weights=weights)
    variance = ((weights * (is_hit - share)) ** 2).sum() / weights.sum() ** 2
    n = share * (1 - share) / variance if 0 < share < 1 else weights.sum() ** 2 / (weights**2).sum()
    z = 1.959964
    # The ends are the rates p for which (share - p)² = z² p (1 - p) / n.
    return sorted(np.roots([1 + z**2 / n, -2 * share - z**2 / n, share**2]).real)
