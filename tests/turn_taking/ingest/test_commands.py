"""`turncraft init` and `turncraft check`, and the settings of a corpus."""

import re
from pathlib import Path

import pytest

from turncraft.cli.main import main
from turncraft.errors import InputError
from turncraft.workflow.config import Config

LOG = """session,time,actor,event,text
a,2025-03-31 10:00:00,student,edit,x
a,2025-03-31 10:03:00,tutor,message,hi
b,2025-04-02 10:00:00,student,edit,y
b,2025-04-02 10:01:00,student,\x1b[2Jclick,
"""


def test_init_template_is_valid_with_and_without_its_examples(write_file, capsys):
    assert main(["init"]) == 0
    assert main(["check"]) == 0
    template = Path("turncraft.yaml").read_text()
    uncommented = re.sub(r"(?m)^  # (?=- |  )", "  ", template)
    formats = [corpus.format for corpus in Config.load(write_file("all.yaml", uncommented)).corpora]
    assert formats == ["simulated", "events", "events", "progsnap2", "decisions"]


def test_init_does_not_overwrite_an_existing_file(write_file, capsys):
    assert main(["init", write_file("mine.yaml", "seed: 3")]) == 1
    assert "exists already" in capsys.readouterr().err
    assert Path("mine.yaml").read_text() == "seed: 3"


def test_check_prints_summary_and_escaped_exclusions(write_file, capsys):
    assert main(["check", write_file("log.csv", LOG)]) == 0
    output = " ".join(capsys.readouterr().out.split())
    for line in ("sessions 2", "edits 2", "tutor messages 1", "first session 2025-03-31"):
        assert line in output
    assert r'1 rows: unknown event kind "\u001b[2Jclick" (first: b)' in output
    assert [path.name for path in Path().iterdir()] == ["log.csv"]


def test_check_continues_after_a_corpus_fails(write_file, capsys):
    write_file("log.csv", LOG)
    write_file("grades.csv", "session,outcome\na,1\nb,2\n")
    config = """corpora:
      - {name: lost, events: gone.csv}
      - {name: few, events: log.csv, sessions: grades.csv}
    """
    assert main(["check", "--configfile", write_file("my.yaml", config)]) == 1
    output = capsys.readouterr()
    assert "gone.csv does not exist" in output.err
    assert "fewer students" in output.err
    assert re.search(r"mean outcome +1\.5", output.out)


@pytest.mark.parametrize(
    ("corpus", "message"),
    [
        ({"name": "../up", "events": "x"}, "not a valid directory name"),
        ({"format": "minecraf"}, "is not one of decisions, events, minecraft"),
        ({"format": "minecraft"}, 'needs the key "path"'),
        ({"path": "x"}, 'format events has no key "path"'),
        ({"events": "x", "settings": {"tik": 4}}, 'nearest known one is "tick"'),
        ({"events": {"path": "x", "timezone": "Mars"}}, "not a time zone"),
        ({"events": "x", "settings": {"bins": "none"}}, "only for format: decisions"),
        ({"format": "minecraft", "path": "x", "settings": {"target": "peers"}}, "students' words"),
    ],
)
def test_invalid_corpus_settings_are_rejected_before_reading(corpus, message):
    with pytest.raises(InputError, match=message):
        Config.parse_values({"corpora": [{"name": "test", **corpus}]})


def test_corpus_settings_override_format_defaults_and_shared_settings():
    corpus = {"name": "blocks", "format": "minecraft", "path": "x", "settings": {"bins": "paper"}}
    config = Config.parse_values(
        {"corpora": [corpus], "turn_taking": {"language": "python", "tick": 4}}
    )
    settings = config.corpora[0].resolve_settings(config.turn_taking)
    assert (settings.tick, settings.language, settings.bins) == (4, "words", "paper")


def test_check_validates_the_item_tables_of_experiments(tmp_path, capsys):
    (tmp_path / "items.csv").write_text("colour,size\nred,s\nblue,m\n")
    config = tmp_path / "my.yaml"
    for slot, status in (("size", 0), ("sise", 1)):
        experiment = f"name: shop, environment: database, path: '{tmp_path}/items.csv'"
        config.write_text(f"experiments: [{{{experiment}, slots: [colour, {slot}]}}]")
        assert main(["check", str(config)]) == status
    output = capsys.readouterr()
    assert "sise" in output.err and "simulated" not in output.out


def test_check_lists_skipped_columns_without_their_values(write_file, capsys):
    notes = ",".join(f"a{index}" for index in range(40))
    path = write_file("steps.csv", f"session,name,level,action,reward,{notes}\na,Ada,1,x,0,{notes}")
    assert main(["check", path, "--format", "decisions"]) == 0
    output = capsys.readouterr().out
    assert re.search(r'column: skipped, because features: does not name it "name"', output)
    assert "To include a column" in output
    assert "Ada" not in output


def test_check_prints_the_clock_resolution_of_messages_and_of_edits(write_file, capsys):
    times = {"edit": ("00:07", "01:18", "03:01"), "message": ("01:00", "02:00", "05:00")}
    rows = [f"a,2025-05-20 09:{time},student,{kind},x;\n" for kind in times for time in times[kind]]
    path = write_file("log.csv", "session,time,actor,event,text\n" + "".join(rows))
    assert main(["check", path]) == 0
    output = " ".join(capsys.readouterr().out.split())
    assert "clock resolution of messages 60 s clock resolution of edits 1 s" in output
