import pytest

from turncraft.report.plotting import create_subplots, save_figure


# Matplotlib warns of a character that no font has.
@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(("label", "needs_whole_font"), [("−0.5 ≤ α…", False), ("Совет", True)])
def test_pdf_embeds_the_whole_font_only_for_other_scripts(tmp_path, label, needs_whole_font):
    figure, ((axes,),) = create_subplots(1)
    axes.set_title(label)
    save_figure(figure, tmp_path / "figure.pdf")
    content = (tmp_path / "figure.pdf").read_bytes()
    assert b"+TurncraftSans" in content and b"/FontFile2" in content
    assert (b"+DejaVuSans" in content) == needs_whole_font
