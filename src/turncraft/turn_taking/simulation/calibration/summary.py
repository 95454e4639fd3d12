"""The calibration's summary: one row for each world, design, strength, corpus size and method."""

import pyarrow as pa
import pyarrow.compute as pc

_KEYS = ["world", "randomised", "design", "strength", "sessions", "method"]
_FINDINGS = ["effect", "association", "untested"]
_GAINS = ["true_gain", "gain_over_baseline", "exploration_cost"]
_AVERAGED = [*_FINDINGS, "found_features", *_GAINS, "best_gain"]


def summarise_trials(trials: pa.Table) -> pa.Table:
    """Return the rates and means of `trials`, a table with the schema `TRIALS`.

    The rate of claims is `power` where `has_effect` is true, and `false_claims` elsewhere. The
    columns `effect`, `association` and `untested` are the rates of those findings.
    """
    for finding in _FINDINGS:
        trials = trials.append_column(finding, pc.equal(trials["finding"], finding))
    aggregations: list[tuple[object, ...]] = [
        *((name, "mean") for name in (*_AVERAGED, "claimed", "covered", "move_rate")),
        *((name, "variance", pc.VarianceOptions(ddof=1)) for name in _GAINS),
        *(("corpus", "count"), ("covered", "count"), ("move_rate", "min"), ("move_rate", "max")),
    ]
    groups = trials.group_by([*_KEYS, "has_effect"], use_threads=False).aggregate(aggregations)
    counts = groups["corpus_count"]
    return pa.table(
        {
            "data": pa.repeat("simulated", len(groups)),
            **{name: groups[name] for name in _KEYS},
            "corpora": counts,
            "false_claims": pc.if_else(groups["has_effect"], None, groups["claimed_mean"]),
            "power": pc.if_else(groups["has_effect"], groups["claimed_mean"], None),
            **{name: groups[f"{name}_mean"] for name in _AVERAGED},
            **{f"{n}_se": pc.sqrt(pc.divide(groups[f"{n}_variance"], counts)) for n in _GAINS},
            "share_of_best": pc.divide(groups["true_gain_mean"], groups["best_gain_mean"]),
            "intervals": groups["covered_count"],
            "coverage": groups["covered_mean"],
            **{f"move_rate_{name}": groups[f"move_rate_{name}"] for name in ("mean", "min", "max")},
        }
    )
