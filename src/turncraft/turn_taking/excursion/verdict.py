"""The verdict.json of a `trial` corpus."""

from collections.abc import Iterator
from dataclasses import asdict
from math import exp
from typing import Any

from turncraft.tabular.storage import FORMAT_VERSION
from turncraft.turn_taking.excursion import effects
from turncraft.turn_taking.excursion.design import INTERCEPT
from turncraft.turn_taking.excursion.estimators import Fit
from turncraft.turn_taking.excursion.trial import Trial
from turncraft.turn_taking.ingest.formats.trial import ANALYSIS_KEYS
from turncraft.turn_taking.ingest.settings import CorpusSettings

MIN_RELIABLE_STUDENT_COUNT = 10
UNTESTED: dict[str, Any] = {
    "finding": "untested",
    "p_value": None,
    "features": [],
    "reason": "a trial table has one outcome",
}


def build_trial_verdict(corpus: CorpusSettings, trial: Trial, fit: Fit) -> dict[str, Any]:
    """Return the verdict. `outcome` tests the average effect, and `moderation` its variation."""
    is_causal = all(check.passed for check in trial.checks)
    average = effects.compute_average_effect(fit)
    moderation_p_value = effects.compute_moderation_p_value(fit)
    outcome = {"finding": _classify_p_value(average["p_value"], is_causal), **average}
    moderation = {
        "finding": _classify_p_value(moderation_p_value, is_causal),
        "p_value": moderation_p_value,
        "features": corpus.moderators,
    }
    unit = f'units of "{corpus.outcome}"'
    if corpus.estimator == "emee":
        unit = f'log relative risk of "{corpus.outcome}"'
    population = _describe_population(trial.counts)
    headline, step = _choose_headline(corpus, outcome, moderation, is_causal)
    findings = " ".join(_describe_findings(corpus, outcome, moderation, population, is_causal))
    cautions = list(_list_cautions(trial, is_causal))
    return {
        "format_version": FORMAT_VERSION,
        "summary": " ".join([headline, findings, *cautions, f"Next, {step}."]),
        "headline": headline,
        "findings": findings,
        "cautions": cautions,
        "next_step": f"Next, {step}.",
        "recommendation": f"{step[0].upper()}{step[1:]}.",
        "assumptions": (
            "The checks compare the actions with the stated probabilities. They cannot show that "
            "the draw was random, or that the outcome was measured after it. Students must not "
            "affect each other. The intervals hold for one analysis that was chosen in advance, "
            "not for stopping a trial when a result appears."
        ),
        "causal": is_causal,
        "unit": unit,
        "population": population,
        "outcome": outcome | {"features": [], "randomised": True},
        "moderation": moderation,
        "progress": UNTESTED,
        "model": corpus.model_dump(mode="json", include=set(ANALYSIS_KEYS)),
        "reference_categories": {
            name: label
            for name, label in trial.design.reference_categories.items()
            if name in corpus.moderators
        },
        "counts": trial.counts,
        "checks": list(map(asdict, trial.checks)),
    }


def _classify_p_value(p_value: float | None, is_causal: bool) -> str:
    if p_value is None:
        return "untested"
    if p_value >= effects.SIGNIFICANCE_LEVEL:
        return "no_evidence"
    return "effect" if is_causal else "association"


def _describe_population(counts: dict[str, int]) -> str:
    row_count, students = counts["rows_analysed"], f"{counts['students_analysed']:,} students"
    if unavailable_count := row_count - counts["rows_analysed_and_available"]:
        return (
            f"{row_count:,} decisions of {students}, of which the {unavailable_count:,} "
            "unavailable ones count as no effect"
        )
    return f"{row_count:,} available decisions of {students}"


def _choose_headline(
    corpus: CorpusSettings, outcome: dict[str, Any], moderation: dict[str, Any], is_causal: bool
) -> tuple[str, str]:
    """Return the headline and the next step."""
    name = f'"{corpus.outcome}"'
    if not is_causal:
        headline = f"The action predicts whether {name} is recorded, so its effect is unknown."
        return headline, "choose an outcome that is defined after every decision"
    if outcome["finding"] == "effect":
        verb = "raises" if outcome["estimate"] > 0 else "lowers"
        step = "test a changed policy against the current one, with students assigned at random"
        return f"On average, the action {verb} {name}.", step
    if moderation["finding"] == "effect":
        headline = f"No evidence of an average effect on {name}, but the effect varies."
        return headline, "confirm the moderation in a new trial"
    step = "run a larger trial if the interval includes an effect that would matter"
    return f"No evidence that the action changes {name} on average.", step


def _describe_findings(
    corpus: CorpusSettings,
    outcome: dict[str, Any],
    moderation: dict[str, Any],
    population: str,
    is_causal: bool,
) -> Iterator[str]:
    values = [outcome[key] for key in ("estimate", "ci_low", "ci_high")]
    if corpus.estimator == "emee":
        estimate, low, high = (f"{exp(min(value, 700)):.3f}" for value in values)
        change = f'the probability that "{corpus.outcome}" is 1 is multiplied by {estimate}'
    else:
        estimate, low, high = (f"{value:+.3g}" for value in values)
        owner = "the student's final " * (corpus.estimator == "dcee")
        change = f'{owner}"{corpus.outcome}" changes by {estimate}, in its own units'
    yield (
        f"With the action instead of none at one decision, {change} (95% interval {low} to {high}, "
        f"{_format_p_value(outcome['p_value'])})."
    )
    kind = "a causal effect" if is_causal else "an association, not a causal effect"
    scale = " on the log scale" * bool(corpus.estimator == "emee" and corpus.moderators)
    yield f"This estimates {kind}, averaged{scale} over {population}."
    yield "It holds while all other decisions are randomised as in the trial."
    if moderation["p_value"] is not None:
        evidence = "no evidence" if moderation["finding"] == "no_evidence" else "evidence"
        names = " or ".join(f'"{name}"' for name in corpus.moderators)
        yield (
            f"A secondary test gives {evidence} that it varies with {names} "
            f"({_format_p_value(moderation['p_value'])})."
        )


def _format_p_value(p_value: float) -> str:
    return "p < 0.001" if p_value < 0.001 else f"p = {p_value:.3f}"


def _list_cautions(trial: Trial, is_causal: bool) -> Iterator[str]:
    if count := trial.counts["rows_without_an_outcome"]:
        consequence = (
            "The estimate assumes that the action does not affect which outcomes are missing."
            if is_causal
            else "The remaining rows with and without the action may not be comparable."
        )
        yield f"Rows excluded for a missing outcome: {count:,}. {consequence}"
    if count := trial.counts["rows_without_a_covariate"]:
        yield f"Rows excluded for a missing moderator or control: {count:,}."
    for name, student_count in trial.effective_student_counts.items():
        if student_count < MIN_RELIABLE_STUDENT_COUNT:
            subject = "The average effect" if name == INTERCEPT else f'The term "{name}"'
            yield (
                f"{subject} depends mostly on about {student_count:.0f} students, so its interval "
                "may be too narrow."
            )
