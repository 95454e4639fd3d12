"""Draw docs/report.png from the report of the default config. It needs Chromium on the PATH.

Usage: python docs/draw_report_image.py results/report.html
"""

import shutil
import sys
from pathlib import Path

from playwright.sync_api import sync_playwright

# By section, the figure to show below its title and verdict.
FIGURES = {"turn_taking-simulated_randomised": "session", "algorithm_grid": "curves_noise_free"}
SELECT_CONTENT = """figures => {
    const sections = Object.entries(figures).map(([id, name]) => {
        const section = document.getElementById(id);
        const selectors = ["h2", ".verdict", `figure:has(img[data-name="${name}"])`];
        section.replaceChildren(...selectors.map(selector => section.querySelector(selector)));
        return section;
    });
    document.body.replaceChildren(...sections);
}"""
STYLE = """
body { display: grid; grid-template-columns: 1fr 1fr; gap: 2rem; max-width: none; padding: 1rem;
  font-size: 14px; }
h2 { margin-top: 0; padding-top: 0; border: 0; }
figure { margin-bottom: 0; }
"""

with sync_playwright() as playwright:
    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    browser = playwright.chromium.launch(executable_path=chromium)
    page = browser.new_page(viewport={"width": 1440, "height": 400})
    page.goto(Path(sys.argv[1]).resolve().as_uri())
    page.evaluate(SELECT_CONTENT, FIGURES)
    page.add_style_tag(content=STYLE)
    page.screenshot(path=Path(__file__).with_name("report.png"), full_page=True)
