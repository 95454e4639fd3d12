"""The results of the turn-taking paper's procedure on one corpus, beside the logged tutors'."""

from collections.abc import Iterator, Sequence

from turncraft.report import selection_figures as figures
from turncraft.report.blocks import Block, Column, Heading, Picture, Row, Table, Text
from turncraft.report.formatting import format_name, format_value, join_names
from turncraft.turn_taking.artifacts import CorpusArtifacts
from turncraft.turn_taking.selection.schemas import METRICS

ECR = Column("ecr", "ECR, in sample", "value")
LOGGED_RETURN = Column("logged_return", "Logged tutors' real return", "value")
UNSEEN_SHARE = Column("unseen_share", "Action unseen in the fold", ".0%")
ITERATION_COLUMNS = [
    Column("metric", "Ordered by"),
    Column("iteration", "Step", "d"),
    Column("feature", "Feature added"),
    ECR,
]


def build_selection_section(corpus: CorpusArtifacts) -> Iterator[Block]:
    """Yield the orderings, their evaluation, the learned policies and the stability."""
    overview = corpus.read_json("overview")
    if corpus.has_timeline:
        yield Heading("The procedure of Mitchell, Boyer and Lester (2013)")
    if overview["missing"]:
        yield Text(overview["missing"], "Not computed.", "caution")
        if overview["proxy"]["p_value"] is not None:
            yield _describe_proxy_test(overview["proxy"])
        return
    selection, table3 = corpus.read_rows("selection"), corpus.read_rows("table3")
    if corpus.has_timeline:
        yield Text(
            "The rest of this corpus's results follow the paper. They are no evidence that timing "
            "matters: this procedure often finds a winning policy where timing has no effect. "
            "The verdict above and policy.json do not rest on it."
        )
        yield Heading("Feature orderings (Table 2)")
        yield from _build_orderings(corpus, selection)
        yield from _build_dialogues(corpus, table3, overview["proxy"])
    else:
        yield Heading("Feature orderings")
        rows = [{**row, **held_out} for row, held_out in zip(selection, table3, strict=True)]
        yield from _build_orderings(corpus, rows)
        yield from _build_held_out_values(table3)
    yield from _build_policies(corpus)
    yield from _build_stability(corpus, selection)


def _build_orderings(corpus: CorpusArtifacts, selection: Sequence[Row]) -> Iterator[Block]:
    sentences = []
    for metric in METRICS:
        rows = [row for row in selection if row["metric"] == metric]
        selected = [row for row in rows if row["selected"]]
        features = join_names([format_name(row["feature"]) for row in selected])
        sentences.append(
            f"Ordered by {metric.upper()}, the sparse-state stop keeps {features}, with an ECR of "
            f"{ECR.format_cell(selected[-1])}; stopping when ECR no longer rises would keep "
            f"{sum(row['ecr_rising'] for row in rows)} of {len(rows)}."
        )
    logged_return = LOGGED_RETURN.format_cell(selection[0])
    yield Text(f"{' '.join(sentences)} The logged tutors' real return was {logged_return}.")
    yield Picture(
        "orderings",
        "Features in the order that each metric adds them. ECR (expected cumulative reward) is "
        "what the fitted model promises under its own best policy. The separation ratio (SR) is "
        "how far apart the two best actions' values lie, on average over the states.",
        figures.draw_orderings(selection, corpus.settings.max_sparse_share),
    )
    columns = [
        *ITERATION_COLUMNS,
        LOGGED_RETURN,
        Column("sr", "SR", ".3f"),
        Column("sparse_share", "Sparse states", ".0%"),
        Column("selected", "Kept"),
    ]
    caption = "Greedy feature orderings by expected cumulative reward and by separation ratio."
    table = Table("table2", caption, columns, _format_iterations(selection))
    yield table.as_collapsible("The orderings as a table")


def _build_held_out_values(rows: Sequence[Row]) -> Iterator[Block]:
    yield Heading("Value on held-out students")
    columns = [
        *ITERATION_COLUMNS,
        Column("value", "Cross-validated value", "value", ("value_low", "value_high")),
        LOGGED_RETURN,
        Column("gain", "Gain over logged", "value", ("gain_low", "gain_high")),
        UNSEEN_SHARE,
    ]
    caption = (
        "Each step's in-sample ECR beside the value of a policy of that many features, selected "
        "and learned without a fold, in the model of that fold alone. Gain is that value less the "
        "logged tutors' in the same model. Where the fold never saw the policy's action, the "
        "logged ones stand in. Brackets hold 95% intervals across folds."
    )
    yield Table("held_out_value", caption, columns, _format_iterations(rows))


def _build_dialogues(corpus: CorpusArtifacts, rows: Sequence[Row], proxy: Row) -> Iterator[Block]:
    warning = "" if proxy["holds"] else " On this corpus, fewer is not known to be better."
    yield Heading("Dialogues with simulated students (Table 3)")
    yield _describe_proxy_test(proxy)
    interval = ("task_actions_low", "task_actions_high")
    columns = [
        Column("metric", "Features by"),
        Column("policy", "Policy"),
        Column("task_actions", "Non-zero task actions", ".1f", interval),
        Column("cutoff_share", "Dialogues cut off", ".0%"),
        Column("rank", "Rank", "d"),
        Column("stalled_folds", "Folds stalled", "d"),
        Column("unfinished_share", "Dialogues unfinished", ".0%"),
        UNSEEN_SHARE,
    ]
    labelled_rows = [
        {**row, "metric": row["metric"].upper(), "policy": figures.POLICY_LABELS[row["policy"]]}
        for row in rows
    ]
    caption = (
        "Results of simulated dialogues, with 95% intervals across folds; the real sessions had "
        f"{rows[0]['real_task_actions']:.1f} non-zero task actions. A policy is cut off where it "
        "can make no more progress, or at half the step limit, and the logged tutors complete the "
        "dialogue. So the more dialogues are cut off, the less a mean says about the policy. With "
        f"over {corpus.settings.max_unfinished_share:.0%} of any fold's dialogues cut off, a "
        "policy has stalled and has no rank; with as many unfinished at the step limit, it has no "
        "mean either. Where a fold never saw the policy's action in a state, the other action "
        f"stands in.{warning}"
    )
    yield Table("table3", caption, columns, labelled_rows)
    yield Picture(
        "table3",
        f"Non-zero task actions in {corpus.settings.simulations:,} simulated dialogues a fold, "
        "with 95% intervals across folds. The nearer the logged tutors come to the real sessions, "
        "the more faithful the simulation. A percentage is the share of dialogues in which the "
        "policy was cut off and the logged tutors took over. Grey marks a policy that was cut off "
        f"too often to be ranked.{warning}",
        figures.draw_dialogue_lengths(rows),
    )


def _describe_proxy_test(proxy: Row) -> Text:
    text = "The paper counts non-zero task actions because its high-gain students had fewer. "
    if (p_value := proxy["p_value"]) is None:
        text += "This corpus is too small or too uniform to test that."
        return Text(text, "The proxy is untested.", "caution")
    text += (
        f"Here the high-outcome sessions had {proxy['high_mean']:.1f} and the others "
        f"{proxy['low_mean']:.1f} (p {'= ' * (p_value >= 0.001)}{format_value(p_value, 'p')})."
    )
    if proxy["holds"]:
        return Text(text, "The proxy holds.")
    return Text(
        f"{text} So a lower count is not shown to be better.", "The proxy fails.", "caution"
    )


def _build_policies(corpus: CorpusArtifacts) -> Iterator[Block]:
    yield Heading("The learned policies")
    for metric in METRICS:
        name = f"policy_{metric}"
        states, features = corpus.read_rows(name), corpus.read_features(name)
        title = f"The policy learned on the features by {metric.upper()}"
        yield Picture(
            name,
            f"{title}: its action in each state, above the number of sessions that visited the "
            "state. A star marks a state in which only that action was ever seen. A blank was "
            "never visited. Of a large policy, the most visited part is drawn.",
            figures.draw_learned_policy(states, features, f"Features by {metric.upper()}"),
        )
        q_keys = [key for key in states[0] if key.startswith("q_")]
        columns = [
            Column("state", ", ".join(format_name(feature.name) for feature in features)),
            Column("action", "Action"),
            *(Column(key, f"Q, {format_name(key.removeprefix('q_'))}", "value") for key in q_keys),
            Column("sessions", "Sessions", ",d"),
            Column("visits", "Visits", ",d"),
        ]
        for state in states:
            levels = zip(features, state["levels"], strict=True)
            state["state"] = ", ".join(format_name(f.labels[level]) for f, level in levels)
            state["action"] = format_name(state["action"])
        table = Table(name, f"{title}. An unseen action has no value.", columns, states)
        yield table.as_collapsible("Its Q values and support")


def _build_stability(corpus: CorpusArtifacts, selection: Sequence[Row]) -> Iterator[Block]:
    counts = " and ".join(
        f"{row['agreeing_fold_count']} of {row['fold_count']} times by {row['metric'].upper()}"
        for row in corpus.read_json("report_data")["stability"]
    )
    yield Heading("How stable the selection is")
    yield Text(f"With one fold of students held out, the same features were kept {counts}.")
    yield Picture(
        "stability",
        "The step at which each feature was added, on the whole corpus and without each fold (ten "
        "at most). Blue marks the features that were kept. A stable selection has rows that are "
        "all blue or all grey.",
        figures.draw_stability(selection, corpus.read_rows("fold_selection")),
    )


def _format_iterations(rows: Sequence[Row]) -> list[Row]:
    return [
        {**row, "metric": row["metric"].upper(), "feature": format_name(row["feature"])}
        for row in rows
    ]
