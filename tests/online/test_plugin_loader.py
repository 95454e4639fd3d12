import signal
import subprocess
import sys
import time

import pytest

import turncraft
from turncraft.errors import InputError

LEARN = (
    "        error = step.reward + self.discount * expected - self.values[step.state, step.action]"
)
ACT = "    def act(self, state, context):"
CHOOSE = "        return epsilon_greedy(self.values[state], state, context)"


@pytest.fixture
def run_plugin(repository, tmp_path):
    source = (repository / "config/examples/expected_sarsa.py").read_text()

    def run_edited_plugin(old="", new="", parameters="paper", second_edit=("", "")):
        assert old in source
        (tmp_path / "plugin.py").write_text(source.replace(old, new).replace(*second_edit))
        algorithms = [{"name": "plugin", "file": str(tmp_path / "plugin.py")}]
        experiment = {"dimension": 4, "episodes": 100, "runs": 10}
        settings = {"parameters": [parameters], "tuning": {"candidates": 15, "runs": 3}}
        return turncraft.run_experiment(experiment, algorithms, **settings).summary

    run_edited_plugin.find_line = lambda text: source[: source.index(text)].count("\n") + 1
    return run_edited_plugin


def test_plugin_is_tuned_and_reloaded_after_edit(run_plugin):
    before = run_plugin()
    assert before.family[0] == "new"
    assert run_plugin(parameters="tuned").regret[0] < before.regret[0]
    assert run_plugin(CHOOSE, "        return 3").mean_return[0] == -100


@pytest.mark.parametrize(
    ("old", "new", "expected_line", "message"),
    [
        (LEARN, LEARN + " +", LEARN, "SyntaxError"),
        (LEARN, LEARN.replace("reward", "rewrd"), LEARN, "rewrd"),
        (LEARN, LEARN.replace("step.action", "step.next_action"), LEARN, "IndexError"),
        (LEARN, "        error = __import__('math').e", LEARN, "numba cannot compile.*__import__"),
        (CHOOSE, "        return 4", ACT, "not available"),
        ('["initial"]', '["start"]', '["initial"]', "KeyError: 'start'"),
        ("@agent\n", "\n", "def create", "marked @agent"),
        ("def learn(self, step, context)", "def learn(self, step)", "@agent", "must take"),
    ],
)
def test_plugin_error_reports_source_line(run_plugin, old, new, expected_line, message):
    with pytest.raises(
        InputError, match=rf"plugin\.py, line {run_plugin.find_line(expected_line)}: .*{message}"
    ):
        run_plugin(old, new)


FAULTY_SOURCE = """
from typing import NamedTuple
import numpy as np
from turncraft.online.interface import Algorithm, agent, between

@agent
class Faulty(NamedTuple):
    values: np.ndarray
    fault: float

    def act(self, state, context):
        return 0 if self.fault == 1 and not context.exploring else self.values.shape[1] - 1

    def learn(self, step, context):
        while self.fault == 2 and self.values[0, 0] < 1:
            self.values[0, 1] += 1
        self.values[1, 1] = np.nan if context.alpha > 0.5 else -np.inf

def create(task, parameters, stream):
    print("created", flush=True)
    values = task.table()
    values[-1] = np.nan
    return Faulty(values, parameters["fault"])

ALGORITHM = Algorithm(create, {"fault": 0, "alpha": 1}, {"alpha": between(0, 1)})
"""


@pytest.fixture
def configure_faulty_plugin(tmp_path):
    (tmp_path / "faulty.py").write_text(FAULTY_SOURCE)
    return lambda **fixed: {"name": "faulty", "file": str(tmp_path / "faulty.py"), "fixed": fixed}


def test_plugin_that_gains_nan_is_reported_and_not_ranked(configure_faulty_plugin):
    algorithms = [configure_faulty_plugin(alpha=1), "random"]
    result = turncraft.run_experiment({"episodes": 3, "runs": 2}, algorithms, tuning={"runs": 1})
    assert set(result.summary.algorithm) == {"random"}
    assert result.left_out.reason.tolist() == [
        f'diverged with the {name} parameters: after run 1, its array "values" holds NaN'
        for name in ("paper", "tuned")
    ]


def test_tuning_avoids_diverging_candidates(configure_faulty_plugin):
    # The defaults diverge, and would otherwise win the tie. The initial NaN and −∞ are harmless.
    result = turncraft.run_experiment(
        {"episodes": 3, "runs": 2},
        [configure_faulty_plugin()],
        tuning={"candidates": 20, "runs": 1},
    )
    assert result.summary.parameters.tolist() == ["tuned"] and len(result.left_out) == 1


def test_unavailable_action_in_final_policy_reports_source_line(
    configure_faulty_plugin, menu_settings
):
    with pytest.raises(InputError, match=r"faulty\.py, line 11: .*not available.*\n.*def act"):
        turncraft.run_experiment(
            menu_settings | {"episodes": 3}, [configure_faulty_plugin(fault=1)]
        )


def test_sigint_ends_plugin_that_never_returns(configure_faulty_plugin):
    compiled, endless = configure_faulty_plugin(), configure_faulty_plugin(fault=2)
    code = (
        "import signal, turncraft; signal.signal(signal.SIGINT, signal.default_int_handler)\n"
        "from turncraft.online import interrupts; interrupts.UNWIND_TIMEOUT_SECONDS = 0\n"
        f"for algorithm in {compiled!r}, {endless!r}:\n"
        "    turncraft.run_experiment({'runs': 1}, [algorithm], parameters=['paper'])\n"
        "    print('finished')"
    )
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, "-c", code], **pipes) as process:
        try:
            assert "finished\n" in process.stdout and next(process.stdout) == "created\n"
            time.sleep(0.2)
            process.send_signal(signal.SIGINT)
            assert "KeyboardInterrupt" in process.communicate(timeout=30)[1]
            assert process.returncode == -signal.SIGINT
        finally:
            process.kill()


def test_plugin_with_dyna_converges_earlier(run_plugin):
    end = "    },\n)\n"
    wrapped = "from turncraft.online.agents.dyna import with_dyna\nALGORITHM = with_dyna(ALGORITHM)"
    assert run_plugin(end, end + wrapped).converged_episode[0] < run_plugin().converged_episode[0]


def test_documented_example_equals_example_file(repository):
    source = (repository / "config/examples/expected_sarsa.py").read_text()
    assert source.split("\n", 2)[2] in (repository / "docs/own-algorithm.md").read_text()


def test_numpy_global_generator_is_seeded_per_run(run_plugin):
    first, second = (run_plugin(CHOOSE, "        return np.random.randint(4)") for _ in range(2))
    assert first.equals(second) and first.ci_low[0] < first.ci_high[0]


def test_imported_module_is_reloaded_after_edit(run_plugin, tmp_path):
    import_edit = ("import numpy as np\n", "import numpy as np\nfrom plugin_helper import choose\n")
    helper = "from turncraft.online.jit import compiled\n@compiled\ndef choose(state):\n    return "
    edits = [import_edit, (CHOOSE, "        return choose(state)")]
    (tmp_path / "plugin_helper.py").write_text(helper + "3\n")
    assert run_plugin(*edits[0], second_edit=edits[1]).mean_return[0] == -100
    (tmp_path / "plugin_helper.py").write_text(helper + "0 * state\n")
    assert run_plugin(*edits[0], second_edit=edits[1]).mean_return[0] == -32


def test_search_range_that_is_not_callable_is_rejected(run_plugin):
    with pytest.raises(InputError, match=r'search\["alpha"\] must be a range'):
        run_plugin("log_between(0.03, 1)", "(0.03, 1)")
