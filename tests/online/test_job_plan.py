"""The registry, and the params from which Snakemake decides what is stale."""

import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from turncraft.caching.fingerprint import find_module_file, find_transitive_imports
from turncraft.config.grid import GridConfig
from turncraft.config.registry import AGENT_DIRECTORY, discover_algorithms
from turncraft.errors import InputError
from turncraft.online.job_plan import SHARED_GROUP, JobPlan, list_input_files

SMALL = {"name": "small", "dimension": 3}


def read_contents(paths):
    return {str(path): path.read_text() for path in paths}


def build_params(experiments, algorithm="q_learning", seed=0, **settings):
    """Return the params of each stage's job on the shared group."""
    values = {"experiments": experiments, "algorithms": [algorithm], **settings}
    grid = GridConfig.parse_values(values)
    plan = JobPlan(grid, seed, read_contents)
    return {
        "solve": plan.build_params("solve", SHARED_GROUP),
        "tune": plan.build_params("tune", SHARED_GROUP, *plan.algorithms),
        "run": plan.build_params("run", SHARED_GROUP, *plan.algorithms),
    }


def find_changed_stages(before, after):
    return {stage for stage in before if repr(before[stage]) != repr(after[stage])}


def test_default_and_full_study_experiments_share_one_group(repository):
    full_study = yaml.safe_load((repository / "config/examples/full_study.yaml").read_bytes())
    for grid in (GridConfig(), GridConfig.parse_values(full_study)):
        assert list(JobPlan(grid, 0, read_contents).groups) == [SHARED_GROUP]


@pytest.mark.parametrize(
    "settings",
    [
        {"episodes": 100_000},
        {"dimension": 12},
        {"density": 0.9, "mask_changes": 1},
        {"tuning": {"candidates": 1000}},
    ],
)
def test_expensive_experiment_gets_its_own_group(settings):
    experiments = [{"name": "large", **settings}, SMALL]
    grid = GridConfig.parse_values({"experiments": experiments})
    assert list(JobPlan(grid, 0, read_contents).groups) == ["large", SHARED_GROUP]
    assert build_params(experiments) == build_params([SMALL])


@pytest.mark.parametrize(
    ("change", "expected_stages"),
    [
        ({"seed": 1}, {"solve", "tune", "run"}),
        ({"algorithm": {"name": "q_learning", "fixed": {"alpha": 0.1}}}, {"tune", "run"}),
        ({"tuning": {"candidates": 5}}, {"tune"}),
        ({"parameters": ["tuned"]}, {"run"}),
        ({"experiments": [SMALL | {"runs": 3}, {"name": "other"}]}, {"solve", "tune", "run"}),
        ({"experiments": [{"name": "other"}, SMALL]}, set()),
    ],
)
def test_setting_changes_only_params_of_stages_that_read_it(change, expected_stages):
    settings = {"experiments": [SMALL, {"name": "other"}]}
    before, after = build_params(**settings), build_params(**settings | change)
    assert find_changed_stages(before, after) == expected_stages


def test_edit_of_gymnasium_module_changes_all_params(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    experiment = {"name": "maze", "environment": "gymnasium", "id": "own_maze:Maze-v0"}
    params = []
    for size in (4, 5):
        (tmp_path / "own_maze.py").write_text(f"SIZE = {size}")
        params.append(build_params([experiment]))
    assert find_changed_stages(*params) == {"solve", "tune", "run"}


def test_edit_of_module_imported_by_plugin_changes_algorithm_params(tmp_path):
    (tmp_path / "plugin.py").write_text("import step_sizes")
    params = []
    for alpha in (0.1, 0.2):
        (tmp_path / "step_sizes.py").write_text(f"ALPHA = {alpha}")
        params.append(build_params([SMALL], {"name": "plugin", "file": tmp_path / "plugin.py"}))
    assert find_changed_stages(*params) == {"tune", "run"}


def test_input_files_include_tables_ontologies_plugins_and_their_imports(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("plugin.py").write_text("import step_sizes")
    Path("step_sizes.py").touch()
    Path("items.db-wal").write_text("rows")
    database = {"name": "shop", "environment": "database", "path": "items.db", "ontology": "o.json"}
    algorithms = ["nac", *({"name": name, "file": f"{name}.py"} for name in ("plugin", "absent"))]
    grid = GridConfig.parse_values({"experiments": [SMALL, database], "algorithms": algorithms})
    expected = ["items.db", "o.json", "items.db-wal", "plugin.py", "step_sizes.py", "absent.py"]
    assert [path.name for path in list_input_files(grid)] == expected


def test_missing_plugin_is_rejected_when_its_job_is_planned(tmp_path):
    with pytest.raises(InputError, match=r"absent\.py: No such file"):
        build_params([SMALL], {"name": "absent", "file": tmp_path / "absent.py"})


def test_job_fingerprint_excludes_modules_of_other_algorithms(repository):
    algorithm_file = find_module_file("turncraft.online.agents.tabular")
    files = find_transitive_imports(repository / "scripts/run_algorithm.py", algorithm_file)[0]
    agent_modules = {file.stem for file in files if file.parent == AGENT_DIRECTORY}
    assert "choice" in agent_modules
    assert not agent_modules & {"dyna", "factored", "model_based", "policy_gradient"}


def test_planning_loads_no_array_library():
    code = "import sys, turncraft.online.job_plan; print({'numpy', 'numba'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


def test_module_that_sets_algorithm_is_discovered(tmp_path):
    (tmp_path / "labelled.py").write_text('LABEL = "TD(λ)"\nALGORITHM = 1\n', encoding="utf-8")
    (tmp_path / "plain.py").write_text("ALGORITHM = 1\n")
    (tmp_path / "support.py").write_text("ALGORITHM_COUNT = 1\n")
    assert dict(discover_algorithms(tmp_path)) == {
        "labelled": ("labelled:ALGORITHM", "TD(λ)", "new", True),
        "plain": ("plain:ALGORITHM", "plain", "new", True),
    }
