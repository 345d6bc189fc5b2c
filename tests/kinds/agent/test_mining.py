"""`harness tasks from-git`: which commits become tasks, and what the tasks and the arms hold."""

import os
import random

import pytest

from harness.api.registry import open_frozen
from harness.kinds.agent.tasks import starting_files
from harness.kinds.agent.trees import PLAIN, RUNNABLE, File

from histories import (
    ADD,
    MENDED,
    TEST_ADD,
    empty_study,
    git,
    graded,
    link,
    mined,
    repository,
    task_named,
)

pytestmark = pytest.mark.slow

FAIR = "Make add give the sum", MENDED | TEST_ADD


def commit(message, name, code, test, **more):
    """It writes one module, and a test of it."""
    text = f"import {name}\ndef test_{name}():\n    {test}\n"
    return message, {f"{name}.py": code, f"tests/test_{name}.py": text, **more}


def starts(study):
    frozen = open_frozen(study.freeze().root)
    return {trial.arm: starting_files(frozen.design, trial) for trial in frozen.trials.values()}


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    names = ("jobs", "till", "slug", "gen", "esc", "vat", "misc", "size")
    budget = "import size\ndef test_size():\n    assert len(open('size.py').read()) < {}\n"
    start = {f"{name}.py": "" for name in names} | {"tests/test_budget.py": budget.format(1)}
    return mined(
        tmp_path_factory.mktemp("mining"),
        ("Start", ADD | start | {"AGENTS.md": "Keep changes small.\n"}),
        FAIR,
        commit(
            "Refuse a short payment (#12)\n\nSigned-off-by: A <a@invalid>",
            "till",
            "def change_due(paid, price=0):\n    if paid < price:\n"
            '        raise ValueError(f"short by {price - paid} pence")\n    return paid - price\n',
            "try: till.change_due(1, price=3)\n"
            "    except ValueError as error: assert str(error) == 'short by 2 pence'",
            **{"CHANGELOG.md": "- The till refuses a short payment.\n"},
        ),
        commit("Count two jobs", "jobs", "_pending = 2\n", "assert jobs._pending == 2"),
        commit("Fix issue #7", "misc", "ONE = 1\n", "assert misc.ONE"),
        commit(
            "Generate faster code",
            "gen",
            "CODE = 'f();'\n",
            "assert gen.CODE == open('tests/__snapshots__/gen.js').read()",
            **{"tests/__snapshots__/gen.js": "f();"},
        ),
        commit(
            "Escape names",
            "esc",
            "def esc(name):\n    return name[::-1]\n",
            "assert esc.esc('ab') == 'ba'",
            **{"AGENTS.md": "Keep changes small.\nNames are escaped by turning them round.\n"},
        ),
        commit("Make slugs", "slug", "to_slug = str.lower\n", "assert slug.to_slug('A') == 'a'"),
        commit(
            "Set the size",
            "size",
            "SIZE = 1\n",
            "assert size.SIZE",
            **{"tests/test_budget.py": budget.format(10)},
        ),
        commit(
            "Vendor the rates", "vat", "RATE = 5\n", "vat.RATE", rates=File("160000", b"1" * 40)
        ),
        (
            "Describe slugs",
            {"AGENTS.md": "Names are escaped by turning them round.\nSlugs come from to_slug.\n"},
        ),
    )


def test_each_commit_that_is_passed_over_has_its_reason(project):
    assert [task["id"][9:] for task in project.made["tasks"]] == [
        "set-the-size",
        "refuse-a-short-payment-12",
        "make-add-give-the-sum",
    ]
    assert project.made["passed_over"] == {
        "answer_in_arm": 2,
        "not_code_and_tests": 1,
        "private_name": 1,
        "says_nothing": 1,
        "snapshot": 1,
        "stored_elsewhere": 1,
    }
    assert "no task holds the submodules rates" in project.said


def test_an_instruction_states_the_names_and_texts_that_its_tests_need(project):
    assert (task_named(project, "refuse") / "instruction.md").read_text() == (
        "Refuse a short payment\n\n"
        "For the changelog: - The till refuses a short payment.\n\n"
        "## Interface\n\nThe tests rely on these, exactly as written:\n\n"
        "- `def change_due(paid, price=0)` in `till.py`\n"
        "- An error of the type `ValueError`\n"
        "- The text `short by {...} pence`\n"
    )


def test_a_limit_that_was_moved_to_fit_the_solution_does_not_count(project):
    found = project("tasks", "check", task_named(project, "size").name, "--json").json["tasks"]
    (finding,) = found.values()
    assert list(finding["uncounted"]) == ["tests.test_budget::test_size"]
    assert "tests.test_size::test_size" in finding["required"]


def test_it_looks_further_back_until_it_has_enough(project, tmp_path):
    study = empty_study(tmp_path / "study")
    said = study("tasks", "from-git", project.root.parent / "repository", "--count", 2).out
    assert "Passed over 7 commits:\n      2  had part of the answer in an arm's notes" in said
    assert "Made 2 tasks." in said


def test_notes_that_later_gain_the_answer_or_an_instruction_that_loses_a_name(tmp_path):
    slug = commit("Make slugs", "slug", "to_slug = str.lower\n", "assert slug.to_slug('A') == 'a'")
    study = mined(tmp_path, ("Start", ADD | {"slug.py": ""}), FAIR, slug)
    study.write("arms/with/AGENTS.md", "Call to_slug for an address.\n")
    said = study("freeze").err
    assert "arms/with/AGENTS.md has the name to_slug, which the commit introduced" in said
    study.write("arms/with/AGENTS.md", "Keep changes small.\n")
    (task_named(study, "slugs") / "instruction.md").write_text("Make slugs.")
    said = study("tasks", "check", task_named(study, "slugs").name, expect=1).out
    assert "left out: its hidden tests need the name to_slug, which only the solution has" in said


def test_each_changed_file_is_on_its_proper_side(tmp_path):
    hidden = {
        "shop/tests.py": "from web.test import client\nimport t_test\ndef test_it():\n"
        "    assert open('golden/bill.txt').read() and open('ui/__snapshots__/bill.ambr')\n"
        "    assert glob('bills/*.out')\n",
        "bills/long.out": "1.50",
        "testing/test_more.py": "def test_more(): pass\n",
        "testing/shared.py": "",
        "Tests/helpers.py": "",
        "golden/bill.txt": "1.50",
        "ui/__snapshots__/bill.ambr": "1.50",
        "pytest.ini": "[pytest]\n",
    }
    source = {
        "web/test/client.py": "def head():\n    return 200\n",
        "t_test.py": "def t_test(sample):\n    return 0\n",
        "shop/fixtures/rates.json": "[5]",
        "shop/ab_test.py": "def test_lift(a, b):\n    return 0\n",
        "shop/vat.py": "from shop import ab_test\nopen('shop/fixtures/rates.json')\n",
    }
    study = mined(tmp_path, ("Start", {"web/__init__.py": ""}), ("Support HEAD", hidden | source))
    for part, files in (("tests", hidden), ("solution", source)):
        folder = task_named(study, "head") / part
        assert {str(p.relative_to(folder)) for p in folder.rglob("*") if p.is_file()} == set(files)


def test_one_arm_has_none_of_the_notes_and_the_other_has_all_for_both_clients(tmp_path):
    skill = "---\nname: money\nallowed-tools:\n  - Read\ndescription: Prices.\n---\nNOTE round up\n"
    old = {"CLAUDE.md": "@docs/old.md\n", "docs/old.md": "NOTE old\n", "README.md": "A shop.\n"}
    by_name = ("CLAUDE.local.md", "sub/AGENTS.override.md", ".claude/commands/ship.md")
    today = {
        "CLAUDE.md": "NOTE top\n@docs/style.md\nSee @README.md and @~/mine.md\n",
        "docs/style.md": "NOTE style\n",
        ".claude/rules/names.md": "NOTE rule\n",
        ".claude/settings.json": "{}",
        ".claude/skills": link("../skills"),
        "skills/money/SKILL.md": skill,
    }
    study = mined(
        tmp_path,
        ("Start", ADD | old | dict.fromkeys(by_name, "NOTE by name\n") | {"docs/style.md": "NOTE"}),
        FAIR,
        ("Write notes", today | {"docs/old.md": None}),
    )
    arms = starts(study)
    assert sorted(arms["without"]) == ["README.md", "calc.py", "documented", "run_checks.py"]
    notes = {path: file.data.decode() for path, file in arms["with"].items()}
    assert notes.keys() >= {*by_name, "docs/style.md", ".claude/rules/names.md"}
    for folder in (".claude", ".agents"):
        assert notes[f"{folder}/skills/money/SKILL.md"] == skill.replace(
            "allowed-tools:\n  - Read\n", ""
        )
    assert all(f"NOTE {each}" in notes["AGENTS.md"] for each in ("top", "style", "rule", "by name"))
    for told in ("without its `allowed-tools`", "no longer imports ~/mine.md", "AGENTS.md is made"):
        assert told in study.said


def test_the_user_is_told_of_notes_that_one_client_does_not_read(tmp_path):
    notes = {"AGENTS.md": "All.\n", "CLAUDE.md": "@AGENTS.md\n", ".claude/rules/a.md": "A rule.\n"}
    said = mined(tmp_path, ("Start", notes | {".agents/skills": link("/elsewhere")})).said
    assert "codex does not read .claude/rules/a.md, here" in said and "claude does not" not in said
    assert ".agents/skills is left out: it is a link to something that Git does not hold" in said


def test_what_a_clone_lacks_is_named(tmp_path):
    pointer = "version https://git-lfs.github.com/spec/v1\noid sha256:0\nsize 1\n"
    repository(clone := tmp_path / "clone", ("Start", ADD | {"big.bin": pointer}), FAIR)
    study = empty_study(tmp_path / "study")

    def lose(name):
        found = git(clone, "rev-parse", name).decode().strip()
        (clone / ".git/objects" / found[:2] / found[2:]).unlink()

    lose("HEAD~:calc.py")
    ran = study("tasks", "from-git", clone)
    assert "1  needed an object that the clone lacks" in ran.out
    assert "only Git LFS's pointers to big.bin" in ran.err
    lose("HEAD:calc.py")
    assert "Git lacks the content of calc.py" in study("tasks", "from-git", clone, expect=2).err
    assert "it is not a Git repository" in study("tasks", "from-git", study.root, expect=2).err


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can give a folder away")
def test_the_advice_for_another_users_clone_works(tmp_path):
    repository(clone := tmp_path / "clone", ("Start", ADD), FAIR)
    os.chown(clone, 12345, 12345)
    study = empty_study(tmp_path / "study")
    advice = study("tasks", "from-git", clone, expect=2).err.partition("run: git ")[2].split()
    (home := tmp_path / "home").mkdir(exist_ok=True)
    git(home, *advice)
    assert len(study("tasks", "from-git", clone, "--json").json["tasks"]) == 1


def random_commit(rng, number, modules):
    """It makes one module's test ask for something new, and does one of many things besides."""
    old = rng.choice(sorted(modules))
    what = rng.choice(["edit", "rename", "delete", "ignored", "lifted", "mode", "link", "nothing"])
    name = f"m{number}" if what == "rename" else old
    files, asks = {}, [f"{name}.VALUE == {number}"]
    if what in ("rename", "delete") and len(modules) > 1:
        gone = old if what == "rename" else rng.choice(sorted(modules - {old}))
        modules.remove(gone)
        files = {f"{gone}.py": None, f"tests/test_{gone}.py": None}
        asks.append(f"not os.path.exists('{gone}.py')")
    elif what in ("ignored", "lifted"):
        files = {f"d{number}.csv": "5"}
        if what == "lifted":
            files[".gitignore"] = f"*.csv\n!d{number}.csv\n"
        asks.append(f"os.path.exists('d{number}.csv')")
    elif what == "mode":
        files = {"run.sh": File(RUNNABLE if number % 2 else PLAIN, b"true\n")}
        asks.append(f"bool(os.stat('run.sh').st_mode & 0o100) is {bool(number % 2)}")
    elif what == "link":
        files = {f"l{number}": link("run.sh")}
        asks.append(f"os.path.islink('l{number}')")
    elif what == "nothing":
        asks = ["os"]
    modules.add(name)
    test = "import os; assert " + " and ".join(asks)
    message, own = commit(
        f"Step s{number}x", name, f"VALUE = {number}\nDATA = 'd{number}.csv'\n", test
    )
    return what, (message, files | own)


@pytest.mark.parametrize("seed", [1, 2])
def test_each_commit_passes_its_own_task_or_is_left_out_and_doing_nothing_never_does(
    seed, tmp_path
):
    rng, modules = random.Random(seed), {"a", "b", "c"}
    start = {".gitignore": "*.csv\n", "run.sh": "true\n"}
    for name in modules:
        start |= commit("", name, "VALUE = 0\n", f"assert {name}.VALUE == 0")[1]
    steps = [random_commit(rng, number, modules) for number in range(1, 9)]
    study = mined(tmp_path, ("Start", start), *(each for _, each in steps)).freeze()
    kept = open_frozen(study.root).design.cases
    for number, (what, (_, files)) in enumerate(steps, 1):
        is_kept = any(f"s{number}x" in name for name in kept)
        assert is_kept == (what not in ("ignored", "nothing")), what
        if is_kept:
            assert graded(study, f"s{number}x", files)["passed"], what
            assert not graded(study, f"s{number}x", {})["passed"], what
