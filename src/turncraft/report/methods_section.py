"""A methods paragraph for a publication, which describes only the analysis that was run."""

from collections.abc import Iterator
from importlib.metadata import version

from turncraft.config.turn_taking import TurnTakingConfig
from turncraft.report.blocks import Block, Column, Heading, Row, Table, Text
from turncraft.report.formatting import format_name, join_names
from turncraft.report.inference_methods import describe_inference
from turncraft.turn_taking.artifacts import CorpusArtifacts
from turncraft.turn_taking.selection.schemas import METRICS
from turncraft.turn_taking.timeline.features import STATE_FEATURES, Feature

CITATION = "Mitchell, Boyer and Lester (2013)"


def build_methods_section(corpus: CorpusArtifacts) -> Iterator[Block]:
    """Yield the methods paragraph, and a table of the numeric features' bins."""
    sentences = [
        f"We analysed the logs with turncraft {version('turncraft')} (seed {corpus.seed})."
    ]
    if corpus.format == "simulated":
        sentences.append("The logs were simulated by it, and describe no real student.")
    overview = corpus.read_json("overview")
    features_by_use = {}
    if corpus.has_timeline:
        data = corpus.read_json("report_data")
        has_distances = data["has_logged_distances"]
        sentences += _describe_states(corpus, has_distances, "edits" in data["counts"])
        sentences += describe_inference(
            corpus.read_json("verdict"), corpus.settings, data, corpus.policy
        )
        if not overview["missing"]:
            sentences += _describe_turn_study(corpus.settings, overview, has_distances)
        features_by_use["Verdict and policy.json"] = tuple(corpus.policy.features)
    elif not overview["missing"]:
        sentences += _describe_decision_study(corpus, overview)
    yield Heading("Methods paragraph")
    yield Text(" ".join(sentences), style="quotable")

    for metric in METRICS:
        features_by_use[f"Policy by {metric.upper()}"] = corpus.read_features(f"policy_{metric}")
    rows = [
        {"use": use, "feature": format_name(feature.name), "bins": _format_bins(feature)}
        for use, features in features_by_use.items()
        for feature in features
        if feature.numeric
    ]
    if rows:
        columns = [Column("use", "Used for"), Column("feature", "Feature"), Column("bins", "Bins")]
        table = Table("bins", "Where each numeric feature's bins begin.", columns, rows)
        yield table.as_collapsible("What low, mid and high mean")


def _format_bins(feature: Feature) -> str:
    bins = zip(feature.labels[1:], feature.edges, strict=True)
    labels = (f"{label} from {edge:.4g}" if edge > -1e300 else label for label, edge in bins)
    return ", ".join([feature.labels[0], *labels])


def _describe_states(
    corpus: CorpusArtifacts, has_logged_distances: bool, has_edits: bool
) -> Iterator[str]:
    settings = corpus.settings
    if has_edits:
        yield f"Edits no more than {settings.burst_gap:g} s apart formed one task action."
    if has_logged_distances:
        yield "The distance from the solution was taken from the logs."
    elif has_edits:
        unit = (
            "words" if settings.language == "words" else f"tokens ({corpus.policy.language} syntax)"
        )
        yield f"Its distance from the solution was the Levenshtein distance in {unit}."
    extra_names = [format_name(feature.name) for feature in STATE_FEATURES[6:]]
    extra_names += [feature.name for feature in settings.extra_features]
    extras = f", together with {join_names(extra_names)}" if extra_names else ""
    yield f"States had the six features of {CITATION}{extras}, {_describe_binning(corpus)}."
    if settings.typing_lag:
        yield (
            f"A message without a typing event was taken to begin {settings.typing_lag:g} s "
            "before it was sent."
        )


def _describe_binning(corpus: CorpusArtifacts) -> str:
    bins = corpus.settings.bins
    use_paper_edges = corpus.has_timeline and bins != "tertiles"
    default = "cut at the paper's edges" if use_paper_edges else "cut at their tertiles"
    if isinstance(bins, str):
        return f"with numeric ones {'unbinned' if bins == 'none' else default}"
    clauses = [
        f"{format_name(name)} cut at "
        + ("its tertiles" if isinstance(edges, str) else join_names([f"{e:g}" for e in edges]))
        for name, edges in bins.items()
    ]
    return f"with {'; '.join([*clauses, f'other numeric ones {default}'])}"


def _describe_turn_study(
    settings: TurnTakingConfig, overview: Row, has_logged_distances: bool
) -> Iterator[str]:
    split = overview["split"]
    ties = f"; {split['ties']} at the median counted as {split['ties_side']}"
    target = ", with distance measured to the student's own final work"
    yield (
        f"Following {CITATION}{'' if has_logged_distances else target}, we estimated a Markov "
        f"decision process from {overview['sessions']:,} sessions of {overview['students']:,} "
        f"students. A step ended with a student action, a tutor move or {settings.tick:g} s of "
        f"neither. The final reward was ±{settings.reward:g} by a median split of the outcome "
        f"({split['high']:,} high, {split['low']:,} low{ties if split['ties'] else ''}). "
        f"{_describe_selection(settings)} "
        f"In {settings.folds}-fold cross-validation by student, with bins, split and selection "
        f"redone in each fold, every policy met {settings.simulations:,} students simulated from "
        "the held-out fold. A policy was cut off in a state from which it could not reduce the "
        f"distance, or after {settings.max_dialogue_factor / 2:g} times the steps of the longest "
        "session, and the held-out tutors' action frequencies completed that dialogue."
    )


def _describe_decision_study(corpus: CorpusArtifacts, overview: Row) -> Iterator[str]:
    yield (
        f"We estimated Markov decision processes from {overview['steps']:,} decisions for "
        f"{overview['students']:,} students, and selected their state features as in {CITATION}, "
        f"{_describe_binning(corpus)}. {_describe_selection(corpus.settings)} "
        f"In {corpus.settings.folds}-fold cross-validation by student, with bins and selection "
        "redone in each fold, every policy was evaluated in the model of the held-out fold."
    )


def _describe_selection(settings: TurnTakingConfig) -> str:
    return (
        f"Policies were learned by policy iteration at a discount of {settings.discount:g}, with "
        "unseen actions unavailable. Features were added greedily, by expected cumulative reward "
        f"and by separation ratio, and kept while at most {settings.max_sparse_share:.0%} of the "
        f"states had fewer visits per session than {settings.sparse_visits:g}."
    )
