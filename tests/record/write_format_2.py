"""How the stored records of format 2 were made. They are never made again.

    PYTHONPATH=tests python tests/record/write_format_2.py NEW_FOLDER

That needs a checkout of release 0.2.0. Every answer and verdict in them is scripted, and each is a
rehearsal.
"""

import shutil
import sys
import tempfile
from pathlib import Path

from studies import CLAUDE, CODEX, Study
from tasks import agent_study

HYPOTHESIS = """
[[hypotheses]]
name = "H1"
label = "confirmatory"
measure = "{measure}"
compare = ["{better}", "{worse}"]
test = "{test}"
side = "greater"
"""


def agent(folder):
    """Through both real CLIs. The agent mends the code only where it has notes."""
    study = agent_study(folder).script("""
        if seen.messages[-1].role == "user":
            command = "test -f AGENTS.md && sed -i s/-/+/ calc.py"
            return harness.ToolCall("shell", {"command": command})
        return "Done."
    """)
    study.stage(cli=True).sweep()
    return study


def sums(folder, cases, provider):
    """Under the old prompt, the script is out by one."""
    rows = "".join(f"q{n},{n},{n + n}\n" for n in range(cases))
    study = Study(folder).write("cases.csv", f"id,n,expected\n{rows}")
    study.write("new.md", "Be careful.\n").write("old.md", "Be quick.\n")
    study.write("prompt.md", "Double {{ n }}\n")
    study.write(
        "study.toml",
        f"""
        name = "doubling"
        cases = "cases.csv"
        prompt = "prompt.md"
        providers = ["{provider}"]

        [arms.old]
        system = "old.md"
        [arms.new]
        system = "new.md"
        """,
    )
    return study.script("""
        if seen.schema:
            first_is_right = seen.prompt.find("Surely") < seen.prompt.find("Perhaps")
            return {"preferred": "first" if first_is_right else "second", "note": ""}
        double = 2 * int(seen.prompt.split()[-1])
        return f"Surely {double}" if "careful" in seen.system else f"Perhaps {double + 1}"
    """)


def sequential(folder):
    """It stops early. It also has a template, shots, a sample, a try and an amendment."""
    study = sums(folder, 24, CLAUDE)
    shots = "{% for shot in shots %}\nDouble {{ shot.n }}: {{ shot.expected }}\n{% endfor %}\n"
    study.write("prompt.j2", shots + "Double {{ n }}\n").configure(
        'prompt = "prompt.j2"\nsample = 20',
        '[shots]\ncases = "cases.csv"\ncount = 2\n'
        '[follows]\nstudy = "an earlier study"\n'
        '[[checks]]\nname = "correct"\nkind = "number"\ncolumn = "expected"\n'
        + HYPOTHESIS.format(measure="correct", better="new", worse="old", test="permutation")
        + "sequential = true\n",
    )
    study.stage().sweep("--max-calls", 4, expect=4)
    study("try", "--run", "--count", 1)
    study.configure(tables="[limits]\ntimeout_seconds = 300").amend().sweep()
    return study


def pairwise(folder):
    """A replication, in which a model judges each pair in both orders."""
    original = sums(folder.with_name("original"), 5, CODEX).configure(
        tables=f'[review]\ncompare = ["new", "old"]\nreviewers = ["{CLAUDE}"]\n'
        + HYPOTHESIS.format(measure="preferred", better="new", worse="old", test="permutation")
    )
    original.stage()
    study = Study(folder)
    study.digest = original("replicate", original.root, folder).out.strip()
    study.sweep()
    study("review", "run", "--run", "--manifest-sha256", study.digest)
    return study


def mended(folder):
    """Its provider never answers, until an amendment names another model."""
    study = sums(folder, 1, "small").configure(
        tables='[provider.small]\nclient = "claude"\nmodel = "first"'
    )
    answering = (study / "study.py").read_text()
    study.script("return harness.UsageLimit()").stage().sweep(expect=4)
    study.write("study.py", answering).edit("study.toml", '"first"', '"second"')
    study.amend().sweep()
    return study


def windows(folder):
    """It is half run. Its prompt, its cases and its study file are in Windows-1252."""
    study = sums(folder, 6, CLAUDE).configure(
        'question = "Does care help at the café?"',
        '[[checks]]\nname = "correct"\nkind = "choice"\nvalue = "H"\n'
        + HYPOTHESIS.format(measure="correct", better="new", worse="old", test="mcnemar"),
    )
    study.write("prompt.md", "Which “café” charges £{{ n }}?\n").edit("cases.csv", "q0", "crème")
    for name in ("study.toml", "prompt.md", "cases.csv"):
        study.write(name, (study / name).read_text().encode("cp1252"))
    study.script("""
        if "careful" in seen.system:
            return "The answer is H."
        return "That depends on the coefficient (h). I cannot choose."
    """)
    study.stage().sweep("--max-calls", 6, expect=4)
    return study


def superseded(folder):
    """A study of format 1, whose ledger was then superseded by one of format 2."""
    return Study(shutil.copytree(Path(__file__).parents[1] / "records/first-rules", folder))


if __name__ == "__main__":
    for make in (agent, sequential, pairwise, mended, windows, superseded):
        with tempfile.TemporaryDirectory() as scratch:
            made = make(Path(scratch, make.__name__))
            print(made("--report", "--supersede").out)
            for part in ("frozen", "attempts", "ledger"):
                shutil.copytree(made / part, Path(sys.argv[1], make.__name__, part))
