"""How `released.tar.xz` was made: studies that the first release ran, reported and got wrong.

It needs a checkout of commit 6d4c9d6, and is run from outside this one:

    PYTHONPATH=OLD:OLD/tests:THIS/tests/report python THIS/tests/analysis/write_released.py OUT
"""

import sys
from pathlib import Path

from dictated import NO, TIE, WIN, YES, Dictated, hypothesis

from studies import CLAUDE, CODEX

LOST = ["LONG"]
ANY = '[[measures]]\nname = "ever"\ncheck = "correct"\nrule = "any"\n'
WORDS = '[[measures]]\nname = "words"\nvalue = "words"\n'
LADDER = """
[phases]
pilot-0 = {}
pilot-1 = {}
[ladder]
phases = ["pilot-0", "pilot-1"]
measure = "correct"
at_least = 0.5
"""
REVIEW = """
[provider]
strict = { client = "claude" }
lenient = { client = "claude" }
[review]
reviewers = ["strict", "lenient"]
sample = 0.5
items = [{ name = "sound", question = "Sound?", scale = ["no", "partly", "yes"], at_least = 1 }]
"""
MODEL = """
    if seen.provider in ("strict", "lenient"):
        return {"sound": 2 * ("splendid" in seen.prompt) or int(seen.provider == "lenient")}
    case, arm, replies ="""


def designed(root, *arguments, **settings):
    study = Dictated(root).design(*arguments, **settings)
    return study.edit("study.py", "special = {", 'special = {"LONG": "x" * 3_000_000, ')


def one_armed_block(root):
    blocks = '[blocks]\nboth.tags = ["x"]\nalone = { without_tags = ["x"], arms = ["a"] }\n'
    tables, tags = blocks + hypothesis(test="fisher"), dict.fromkeys(range(6), "x")
    designed(root, [TIE] * 6 + [WIN] * 9, tables=tables, tags=tags).finish()


def unequal_repeats(root):
    blocks = '[blocks]\nmany = { arms = ["a"], repeats = 3 }\none.arms = ["b"]\n'
    tables = blocks + ANY + hypothesis(measure="ever")
    designed(root, [{"a": NO + YES + NO, "b": NO}] * 6, tables=tables).finish()


def repeats_and_losses(root):
    replies = [{"a": NO + YES, "b": NO + LOST}] + [{"a": YES, "b": NO + YES}] * 2 + [WIN] * 2
    tables = [
        hypothesis("ever", measure="ever", side="greater", alpha=0.125),
        hypothesis("by trial", unit="trial"),
        hypothesis("shares", test="permutation", side="greater"),
        hypothesis("short", measure="words", test="bound", compare=[], at_most=2, side="less"),
    ]
    designed(root, replies, "repeats = 2", ANY + WORDS + "".join(tables)).finish()


def ties(root):
    tables = hypothesis(test="bound", at_least=-0.25, side="greater")
    designed(root, [TIE] * 8, tables=tables).finish()


def interim(root):
    tables = hypothesis(label="exploratory", side="greater", alpha=0.25)
    study = designed(root, [WIN] * 6, tables=tables, providers=(CLAUDE, CODEX))
    study.stage().sweep("--max-calls", "10", expect=4)
    study.summary()


def sampled_review(root):
    replies = [{"a": ["splendid"], "b": NO}] * 6
    study = designed(root, replies, tables=hypothesis(measure="sound") + REVIEW)
    study.edit("study.py", "\n    case, arm, replies =", MODEL).stage().sweep()
    study("review", "run", "--run", "--manifest-sha256", study.digest)
    study.summary()


def chain_ladder(root):
    chain = '[chain]\nsource = "id"\nhops = [{}, {}]\n'
    study = designed(root, [YES] * 2, tables=chain + LADDER).write("prompt.md", "{{ previous }}")
    study.script('return "yes" if seen.prompt.count("yes") == 0 else "no"').stage()
    study.sweep(expect=None)
    study.summary()


def replaced_level(root):
    study = designed(root, [YES] * 2, tables=LADDER).stage()
    study.sweep("--phase", "pilot-0")
    study.edit("study.toml", '["pilot-0",', '["pilot-0b",')
    study.edit("study.toml", "pilot-1 = {}", "pilot-0b = {}\npilot-1 = {}").amend().summary()


if __name__ == "__main__":
    paired = one_armed_block, unequal_repeats, repeats_and_losses, ties, interim, sampled_review
    for write in (*paired, chain_ladder, replaced_level):
        write(Path(sys.argv[1]) / write.__name__)
