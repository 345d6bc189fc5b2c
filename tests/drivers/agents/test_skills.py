"""When the text of a skill counts as having reached the model."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from harness.drivers.skills import Skill, SkillReading, skills_among

RULES = [f'{n}. Round "price {n}" with C:\\new\\tool, naïvely.' for n in range(100)]
FRONT = "---\nname: shop-money\ndescription: Use for: prices.\n---\n"
LONG = Skill("money", FRONT + "\n".join(RULES))


def read(skills, *results, asked=""):
    reading = SkillReading(skills)
    return {name for result in results for name in reading.completed_by(asked, result)}


@pytest.mark.parametrize(
    ("results", "is_read"),
    [
        ([LONG.text], True),
        ([json.dumps({"output": LONG.text}, ensure_ascii=False)], True),
        (["\n".join(f"{n:6}\t{line}" for n, line in enumerate(RULES))], True),
        (["\r\n".join(RULES[:20])], True),
        (["\n".join(RULES[40:70]), "\n".join(RULES[70:])], True),
        (["\n".join(RULES[:19])], False),
        ([FRONT, ".agents/skills/money/SKILL.md"], False),
        ([f"money/SKILL.md:{line}" for line in RULES[::10]], False),
    ],
)
def test_its_opening_or_half_of_it_must_be_shown(results, is_read):
    assert bool(read([LONG], *results)) is is_read


def test_skills_with_one_text_are_told_apart_by_name():
    twins = [Skill(name, f"---\nname: {name}\n---\nRound every half up.") for name in ("a", "a-b")]
    assert read(twins, twins[1].text) == {"a-b"}
    assert read(twins, "Round every half up.", asked="tail -1 skills/a/SKILL.md") == {"a"}
    assert read(twins, "Round every half up.") == set()


def test_a_very_short_skill_is_not_met_by_chance():
    short = Skill("tidy", "---\nname: tidy\n---\nDo it.")
    assert (read([short], "I will do it. Do it."), read([short], short.text)) == (set(), {"tidy"})


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig"])
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
@pytest.mark.parametrize("name", ["shop-tax", "'shop-tax'", '"shop-tax"  # for the shop'])
def test_front_matter_is_read_however_it_was_saved(encoding, newline, name):
    text = f"---\nname: {name}\npaths: ['*.py']\n---\npaths: stay\n".replace("\n", newline)
    (skill,) = skills_among({".claude/skills/tax/SKILL.md": text.encode(encoding)})
    assert (skill.name, skill.title, skill.lines) == ("tax", "shop-tax", ["pathsstay"])
    assert skill.always_listed().count("\npaths:") == 1


@given(st.text(min_size=1).filter(lambda text: any(map(str.isalnum, text)) and "\\" not in text))
def test_any_skill_that_is_printed_whole_is_read(body):
    skill = Skill("any", f"---\nname: any\n---\n{body}")
    assert read([skill, LONG], skill.text) == {"any"}
