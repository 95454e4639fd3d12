import pytest
import yaml

from turncraft.errors import InputError
from turncraft.workflow.config import Config
from turncraft.workflow.config_file import restore_text
from turncraft.workflow.config_reference import generate_files

COURSE = {"name": "course", "events": "logs"}


def test_generated_files_agree_with_the_models(repository):
    for path, text in generate_files(repository).items():
        assert path.read_text(encoding="utf-8") == text, f"{path} is out of date: make schema"


def test_the_default_file_gives_the_default_config(repository):
    assert Config.load(repository / "config/config.yaml").model_dump() == Config().model_dump()


def test_an_edit_of_the_default_file_counts_and_a_users_file_wins(tmp_path):
    base = tmp_path / "config.yaml"
    base.write_text("seed: 0\nturn_taking: {tick: 4, folds: 3}")
    config = Config.load_with_overrides(base, {"turn_taking": {"folds": 7}})
    assert (config.turn_taking.tick, config.turn_taking.folds) == (4, 7)
    assert config.model_fields_set == {"turn_taking"}


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ({"corpus": []}, 'unknown key "corpus". The nearest known one is "corpora"'),
        ({"turn_taking": {"discont": 1}}, 'config.turn_taking: unknown key "discont"'),
        ({"corpora": [COURSE, COURSE | {"name": "Course"}]}, '2 corpora are named "course"'),
        ({"shards": 0}, "config.shards"),
    ],
)
def test_error_names_the_invalid_key(values, message):
    with pytest.raises(InputError, match=message):
        Config.parse_values(values)


@pytest.mark.parametrize(
    ("values", "turn_taking", "grid"),
    [
        ({"seed": 1}, True, True),
        ({"turn_taking": {"tick": 4}}, True, True),
        ({"corpora": [COURSE]}, True, False),
        ({"corpora": [COURSE], "algorithms": ["nac"]}, True, True),
        ({"experiments": [{"name": "mine"}]}, False, True),
        ({"experiments": [{"name": "mine"}], "corpora": [COURSE]}, True, True),
    ],
)
def test_a_config_about_one_study_leaves_the_other_out(repository, values, turn_taking, grid):
    config = Config.load_with_overrides(repository / "config/config.yaml", values)
    assert (config.includes_turn_taking, config.includes_grid) == (turn_taking, grid)


def test_the_conda_environment_has_the_pinned_requirements(repository):
    environment = yaml.safe_load((repository / "workflow/envs/turncraft.yaml").read_text())
    pins = (repository / "requirements.txt").read_text().splitlines()
    assert environment["dependencies"][-1]["pip"] == pins, "make pins"


@pytest.mark.parametrize("results", [".", "./", "results/..", "/"])
def test_results_need_a_directory_of_their_own(results):
    with pytest.raises(InputError, match="must not be the working directory"):
        Config.parse_values({"results": results})


def load_text(tmp_path, text):
    (tmp_path / "my.yaml").write_text(text)
    return Config.load(tmp_path / "my.yaml")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (
            "turn_taking: {language: python}\nseed: 1\nturn_taking: {}",
            '"turn_taking" is on line 1 and again on line 3',
        ),
        (
            "corpora:\n- name: a\n  events: x\n  events: y",
            '"events" is on line 3 and again on line 4',
        ),
    ],
)
def test_duplicate_key_is_refused_with_both_lines(text, message, tmp_path):
    with pytest.raises(InputError, match=message):
        load_text(tmp_path, text)


def test_merge_key_may_be_overridden(tmp_path):
    text = "corpora: [&a {name: a, events: x, exclude: [010]}, {<<: *a, name: b}]"
    corpora = load_text(tmp_path, text).corpora
    assert [(each.name, each.exclude) for each in corpora] == [("a", ["010"]), ("b", ["010"])]


@pytest.mark.parametrize(
    "text", ["010", "1.10", "1_000", "0x1F", "no", "null", "2025-03-01", "12:30"]
)
def test_identifiers_are_text_as_typed(text, tmp_path):
    (corpus,) = load_text(
        tmp_path,
        f"""corpora:
          - name: 007
            events: [{{path: {text}, actors: {{tutor: {text}}}, full_score: 1_000}}]
            exclude: [{text}]
            settings: {{covariates: [{text}], folds: 3, starter: null}}""",
    ).corpora
    (table,) = corpus.events
    assert (corpus.name, table.path, table.full_score) == ("007", text, 1000)
    assert corpus.exclude == table.actors.tutor == [text]
    assert corpus.settings == {"covariates": [text], "folds": 3, "starter": None}


def test_text_is_restored_in_the_config_of_a_module_but_not_over_an_override(tmp_path):
    file = tmp_path / "outer.yaml"
    file.write_text("turncraft: {results: 010}\nresults: 011")
    assert restore_text({"results": 8}, file, Config) == {"results": "010"}
    assert restore_text({"results": "out"}, file, Config) == {"results": "out"}
