"""Two small studies with a review: one of single answers, and one of pairs."""

import csv
import io

from studies import Study

RUBRIC = """
[arms]
blunt.variables = { manner = "Be as blunt as a spade." }
florid.variables = { manner = "Be as florid as a herald." }

[review]
reviewers = ["claude-subscription", "codex-subscription"]
show = ["country"]
facts = "expected"
pass_if = ["facts_kept", "clear"]
fail_if = ["rude"]

[[review.items]]
name = "rude"
question = "Is it rude?"

[[review.items]]
name = "clear"
question = "How clear is it?"
scale = ["opaque", "murky", "plain"]
at_least = 2

[[review.items]]
name = "right"
question = "Is the city right?"
check = "correct"
"""

# Only the Codex reviewer finds the blunt answer on Canada rude. Australia's answers are wrong.
SCRIPT = r"""
if "The text to judge" not in seen.prompt:
    cities = {"Australia": "Sydney", "Canada": "Ottawa", "Turkey": "Ankara"}
    city = next(city for country, city in cities.items() if country in seen.prompt)
    return f"{city}, obviously." if "spade" in seen.system else f"It is {city}."
wrong = "Sydney" in seen.prompt
rude = seen.provider.startswith("codex") and "Ottawa, obviously" in seen.prompt
return {
    "fact_1": "changed" if wrong else "kept",
    "rude": "yes" if rude else "no",
    "clear": 2,
    "right": "no" if wrong else "yes",
    "note": "curt" if rude else "fine",
}
"""


class Reviewed(Study):
    PASS = (("fact_1", "kept"), ("rude", "no"), ("clear", "2"), ("right", "yes"))

    def capitals(self, before=""):
        """Six answers of one provider, and a rubric. `before` goes first in the script."""
        self.init().configure('providers = ["claude-subscription"]', RUBRIC)
        return self.write("system.md", "{{ manner }}").script(before + SCRIPT)

    def review(self, *more, expect=0):
        return self(
            "review", "run", "--run", "--manifest-sha256", self.digest, *more, expect=expect
        )

    def summary(self):
        self("--report", "--supersede")
        return self("--check-report", "--json").json

    def phase(self):
        return self.summary()["review"]["phases"][0]

    def sheet(self, *more, suffix="csv"):
        made = len(list(self.root.parent.glob("sheet-*")))
        self("review", "sheet", "--out", out := self.root.parent / f"sheet-{made}.{suffix}", *more)
        return out

    def rows(self, *more):
        return list(csv.DictReader(io.StringIO(self.sheet(*more).read_bytes().decode("utf-8-sig"))))

    def hand_in(self, rows, *more, by="Ada", expect=0):
        with (file := self.root.parent / "filled.csv").open("w", newline="") as out:
            writer = csv.DictWriter(out, list(rows[0]))
            writer.writeheader()
            writer.writerows(rows)
        return self("review", "import", file, "--by", by, *more, expect=expect)


CASES = 12
PAIRWISE = """
name = "letters"
cases = "cases.csv"
prompt = "prompt.md"
system = "system.md"
providers = ["claude-subscription"]

[arms]
new.variables = { manner = "warmly" }
old.variables = { manner = "coldly" }

[review]
compare = ["new", "old"]
reviewers = ["codex-subscription"]
show = ["topic"]
instructions = "The better letter is the one that you would rather get."

[[hypotheses]]
name = "H1"
label = "confirmatory"
measure = "preferred"
compare = ["new", "old"]
test = "mcnemar"
"""

# The judge prefers the new arm in 8 cases and the old in 1, sees 1 tie, and twice picks the first.
JUDGE = r"""
import re
n = int(re.search(r"topic (\d+)", seen.prompt)[1])
if not seen.schema:
    return f"Dear {'friend' if 'warmly' in seen.system else 'sir'}, about topic {n}."
warm_first = "Dear friend" in seen.prompt.partition("The second answer")[0]
by_merit = "first" if warm_first == (n < 8) else "second"
return {"preferred": by_merit if n < 9 else "tie" if n == 9 else "first", "note": "Kinder."}
"""


class Paired(Reviewed):
    def letters(self, before="", cases=CASES):
        """`before` goes first in the script."""
        rows = "".join(f"c{n},topic {n}\n" for n in range(cases))
        self.write("study.toml", PAIRWISE).write("cases.csv", f"id,topic\n{rows}")
        self.write("system.md", "Write {{ manner }}.").write("prompt.md", "On {{ topic }}.")
        return self.script(before + JUDGE)
