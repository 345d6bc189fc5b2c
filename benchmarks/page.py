"""How long the report page takes to open, and to answer. It needs Chromium.

    python benchmarks/page.py [PAGE]

With no page named, it makes one of 4,000 trials and one of 500 agent attempts.
"""

import shutil
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

import agents_page
from playwright.sync_api import sync_playwright

CASES, RUNS = 1_000, 5  # each case in two arms, on two providers
MODEL = """
import random

import harness


@harness.scripted_model
def model(seen):
    chance = random.Random(seen.provider + seen.system + seen.prompt)
    return " ".join(f"word{chance.randrange(999)}" for _ in range(125)) + f" {chance.randrange(2)}"
"""
# Each time runs until the frame after the action has been drawn.
UNTIL_DRAWN = """async action => {
    const start = action ? performance.now() : 0;
    if (action === "count") document.querySelector("[data-view*='arm=']").click();
    if (action === "row") document.querySelector(".trial > summary").click();
    if (action === "search") {
        const box = document.getElementById("search");
        box.value = "word17 word2";
        box.dispatchEvent(new Event("input", { bubbles: true }));
    }
    await new Promise(done => requestAnimationFrame(() => setTimeout(done)));
    return performance.now() - start;
}"""


def harness(*arguments: object) -> None:
    command = [sys.executable, "-m", "harness", *map(str, arguments)]
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL)


def rehearse(folder: Path) -> Path:
    study = folder / "study"
    harness("init", study, "--example", "compare")
    rows = (f"q{n},Is question {n} answered by 0 or by 1?,1,held-out\n" for n in range(CASES))
    (study / "cases.csv").write_text("id,question,expected,tags\n" + "".join(rows))
    settings = (study / "study.toml").read_text().replace("cases.xlsx", "cases.csv")
    (study / "study.toml").write_text(settings.replace('[phases.pilot]\ntags = ["pilot"]', ""))
    (study / "study.py").write_text(MODEL)
    harness("rehearse", "--study", study, "--no-cli", "--out", folder / "out")
    return folder / "out/ledger/report.html"


def measure(file: Path) -> None:
    print(f"{file.stat().st_size / 1e6:.1f} MB")
    times: dict[str, list[tuple[float, float]]] = {"": [], "count": [], "row": [], "search": []}
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        for _ in range(RUNS):
            with browser.new_context() as context:
                page = context.new_page()
                tools, before = context.new_cdp_session(page), 0.0
                tools.send("Performance.enable", {"timeDomain": "threadTicks"})
                page.goto(file.resolve().as_uri())
                listed = page.inner_text("#shown")
                for action, taken in times.items():
                    elapsed = page.evaluate(UNTIL_DRAWN, action)
                    metrics = tools.send("Performance.getMetrics")["metrics"]
                    [busy] = (1000 * m["value"] for m in metrics if m["name"] == "TaskDuration")
                    taken.append((elapsed, busy - before))
                    before = busy
    print(listed)
    for action, taken in times.items():
        elapsed, busy = map(statistics.median, zip(*taken, strict=True))
        print(f"{action or 'open'}: {elapsed:.0f} ms, and {busy:.0f} ms of the page's own thread")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        if sys.argv[1:]:
            measure(Path(sys.argv[1]))
        else:
            measure(rehearse(Path(scratch)))
            measure(agents_page.rehearse(Path(scratch) / "agents"))
