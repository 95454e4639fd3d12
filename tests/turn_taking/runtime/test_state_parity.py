"""The live tutor computes the same states as the pipeline, for every feature of the table."""

import tarfile

import pytest

import turncraft
from turncraft.config.turn_taking import TurnTakingConfig
from turncraft.turn_taking.ingest.corpus import read_corpus
from turncraft.turn_taking.ingest.settings import CorpusSettings
from turncraft.turn_taking.runtime.replay import replay_session
from turncraft.turn_taking.timeline.features import FEATURE_NAMES
from turncraft.workflow.config import DEFAULT_CORPORA


def assert_same_states(analysis):
    names = [feature.name for feature in analysis.policy.features]
    sessions = analysis.sessions.set_index("session")
    expected = dict(iter(analysis.ticks.groupby("session")))
    events = analysis.events.astype(object).where(analysis.events.notna(), None)
    for session, rows in events.groupby("session"):
        reference = analysis.bank.get_reference(*sessions.loc[session, ["task", "student"]])
        live = replay_session(analysis.policy, rows.to_dict("records"), reference)
        actual = [[tick["time"], *(tick[name] for name in names)] for tick in live]
        assert actual == expected[session][["time", *names]].to_numpy().tolist(), session


@pytest.mark.parametrize("corpus", DEFAULT_CORPORA, ids=lambda corpus: corpus.name)
def test_live_states_equal_pipeline_states_on_simulated_corpora(corpus):
    events, sessions = turncraft.simulate(**corpus.simulation.model_dump() | {"sessions": 14})
    # Otherwise the pipeline would take the distances that an earlier policy recorded.
    analysis = turncraft.analyse(events.drop_columns("distance"), sessions)
    assert len(analysis.bank.students[""]) == 12
    assert_same_states(analysis)


def test_live_states_equal_pipeline_states_on_minecraft(real_data, tmp_path):
    with tarfile.open(real_data / "minecraft/minecraft-dialogue.tar.xz") as archive:
        archive.extractall(tmp_path, filter="data")
    corpus = CorpusSettings.parse_values(
        {"name": "m", "format": "minecraft", "path": str(tmp_path)}
    )
    analysis = turncraft.Analysis(read_corpus(corpus), corpus.resolve_settings(TurnTakingConfig()))
    assert len(analysis.sessions) == 445
    assert_same_states(analysis)


@pytest.mark.parametrize("snapshots", ["burst", "distance"])
def test_live_log_is_read_back_with_its_states_and_as_randomised(snapshots):
    extras = [{"name": "errors", "bins": [1]}]
    events, sessions = turncraft.simulate(1, sessions=24, snapshots=snapshots)
    events = events.to_pandas().assign(errors=lambda rows: rows["order"] // 40 % 2)
    policy = turncraft.analyse(events, sessions, extra_features=extras).policy
    assert [feature.name for feature in policy.features] == [*FEATURE_NAMES, "errors"]

    log, states = [], []
    for session, rows in events.groupby("session"):
        tutor, clock = policy.start(seed=0, explore=True, session=session), 1.8e9
        for row in rows[rows["actor"] == "student"].itertuples():
            while clock < 1.8e9 + row.time:
                decision = tutor.decide(clock)
                states.append(decision.state)
                if decision.speak:
                    tutor.observe(clock, "tutor", "message")
                clock += 3
            tutor.observe(
                1.8e9 + row.time, row.actor, row.event, row.text, row.distance, errors=row.errors
            )
        log += tutor.log()

    reanalysis = turncraft.analyse(log, sessions, extra_features=extras)
    assert (
        reanalysis.verdict["outcome"]["randomised"] and reanalysis.verdict["progress"]["randomised"]
    )
    # This includes authors of reference solutions, whom the pipeline would measure differently.
    assert reanalysis.ticks[list(states[0])].to_dict("records") == states
