import runpy


def test_example_finds_the_effect_after_exploration(repository):
    example = runpy.run_path(repository / "examples/close_the_loop.py")
    result = example["run_cycle"](seed=100, session_count=200, check_count=30)
    assert (result["first"], result["second"]) == ("no_evidence", "effect")
    assert result["true_gain"] > 0.2
