"""Nothing in an attempt's files, or on the page, says whose machine and account made it."""

import re
import socket
from pathlib import Path

import pytest
from drivers.agents.audits import need_sandboxes
from hypothesis import given
from hypothesis import strategies as st

from harness import ToolCall
from harness.drivers.masking import EMAIL as EMAIL_LABEL
from harness.drivers.masking import Label, Mask, own_identity
from harness.drivers.rehearsal.wire import EMAIL
from harness.kinds.agent.diff import applied, between
from harness.kinds.agent.masking import masked, occurs_in, with_toolchains
from harness.kinds.agent.trees import PLAIN, File

from studies import CLAUDE, CODEX, Study
from tasks import FIXED, agent_study

UUID = r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}"


def mask_for(user, host="ana-laptop", task=""):
    labels = {user: Label.of_name("user"), host: Label.of_name("host")}
    labels |= {f"/home/{user}": Label.of_path("hidden"), "/root": Label.of_path("hidden")}
    return Mask(labels | {"ana@mail.invalid": EMAIL_LABEL}, occurs_in([], task))


@pytest.mark.parametrize("user", ["asilva", "ana"])
@pytest.mark.parametrize(
    "text",
    [
        "{}",
        "x\n{}\ny",
        "USER={}",
        "uid=1000({0}) gid=1000({0})",
        "-rw-r--r-- 1 {0} {0} 12 a.py",
        "{0}:x:1000:1000::/home/{0}:/bin/sh",
        "{}@ana-laptop",
        "# Author: {}",
        "Built by {} on ana-laptop",
        "\x1b[01;32m{}@ana-laptop",
    ],
)
def test_a_user_s_name_is_masked_where_it_names_the_user(user, text):
    mask, text = mask_for(user), text.format(user)
    assert user not in mask.log(text) and user.encode() not in mask.file(text.encode())


@pytest.mark.parametrize("name", ["root", "user", "test", "ubuntu", "max", "mark"])
def test_ordinary_words_and_code_stay_as_they_are(monkeypatch, name):
    monkeypatch.setenv("USER", name), monkeypatch.setenv("HOME", "/root")
    monkeypatch.setattr(socket, "gethostname", lambda: name)
    text = (
        f"def {name}_of(tree):\n    user = {name}(tree.{name}, '/root/item')  # sort by {name}\n"
        f"    for {name} in tree: yield {name}\nFind the {name} of it. pytest -k {name}\n"
    )
    assert Mask(own_identity()).file(text.encode()) == text.encode()
    assert Mask(own_identity()).log(text) == text.replace("/root/", "<hidden>/")


def test_what_the_task_itself_holds_is_no_secret():
    mask = mask_for("django", task="import django\nauthor = 'ana@mail.invalid'")
    written = b"from django import forms  # ask ana@mail.invalid\n"
    assert mask.file(written) == written
    assert mask.log("drwxr-xr-x 2 django django 4096 .") == "drwxr-xr-x 2 <user> <user> 4096 ."


PIECES = [
    "asilva",
    "/home/asilva/a",
    "ana-laptop",
    "ANA@mail.invalid",
    "\n",
    "\r\n",
    " ",
    "\0",
    "é",
]
CONTENTS = st.lists(st.sampled_from(PIECES), max_size=8).map(lambda p: " ".join(p).encode())


@pytest.mark.slow
@given(st.dictionaries(st.sampled_from(["a.txt", "new", "by-asilva/b"]), CONTENTS, min_size=1))
def test_a_masked_diff_applies_and_holds_nothing_private(written):
    before = {"a.txt": File(PLAIN, b"kept\n")}
    after = before | {path: File(PLAIN, b"kept\n" + data) for path, data in written.items()}
    result = applied(before, between(before, masked(before, after, mask_for("asilva"))))
    assert len(result) == len(after)
    for path, (_, data) in result.items():
        assert data.startswith(b"kept\n")
        assert not re.search(rb"(?i)asilva|laptop|ana@", path.encode() + data)


def test_a_script_that_names_a_toolchain_by_its_path_still_runs():
    folder = Path("/home/asilva/venv")
    script = {"run": File(PLAIN, b"#!/home/asilva/venv/bin/python\n")}
    kept = masked({}, script, Mask({str(folder): Label.of_path("venv")}))
    assert kept["run"].data == b"#!/masked/venv/bin/python\n"
    assert with_toolchains({}, kept, {"venv": folder}) == script


@pytest.mark.slow
def test_what_the_tests_and_a_command_check_print_is_masked_too(tmp_path):
    study = agent_study(tmp_path / "study").edit("study.toml", "[arms.without]\n", "")
    study.env["USER"] = "asilva"
    whose = repr(f"asilva in {study.env['HOME']}")
    runner = study / "tasks/add/tests/run_tests.py"
    failure = """f"<failure message='{whose}'/>" """
    text = runner.read_text().replace("""{"" if ok else "<failure/>"}""", '{"" if ok else failure}')
    runner.write_text(f"whose = {whose}\nfailure = {failure}\nprint(whose)\n{text}")
    check = '[[checks]]\nname = "who"\nkind = "command"\nvalue = "printf %s%s asi lva; false"'
    study.configure(f'providers = ["{CLAUDE}"]', check).script('return "Done."').stage().sweep()
    grades = study.receipts()[0]["checks"]
    assert "<user> in <hidden>" in str(grades["tests"]["failures"])
    assert "<user>" in str(grades["who"]) and "asilva" not in str(grades)


@pytest.mark.cli
@pytest.mark.parametrize("provider", [CLAUDE, CODEX])
def test_a_right_fix_beside_private_words_passes_and_none_is_kept(tmp_path, provider):
    need_sandboxes()
    study = agent_study(tmp_path / "study").edit("study.toml", "[arms.without]\n", "")
    study.configure(f'providers = ["{provider}"]\npreflight = false').freeze()
    home, address = tmp_path / "home", EMAIL if provider == CLAUDE else ""
    steps = [
        "env | tee env.txt",
        f"echo '{FIXED}# By asilva {address} in {home}/src' > calc.py; hostname | tee host.txt",
    ]

    def model(seen):
        return ToolCall("shell", {"command": steps.pop(0)}) if steps else "Done, asilva."

    with study.live(model):
        study.env["USER"] = "asilva"
        study.sweep()
    (receipt,) = study.receipts()
    assert receipt["checks"]["tests"]["passed"]
    study("--report")
    files = [*study.root.glob("attempts/*/*/*/*"), study / "ledger/report.html"]
    kept = "".join(path.read_text() for path in files)
    assert "+# By masked_user" in kept and "PATH=" in kept
    hosts = [text for text, label in own_identity().items() if label.in_log == "<host>"]
    assert [text for text in ("asilva", EMAIL, str(tmp_path), *hosts) if text in kept] == []
    assert not re.search(r"(TOKEN=|PASSWORD=|:)[0-9a-f]{32}\b", kept.replace("sha256:", ""))
    assert set(re.findall(UUID, kept)) <= {"00000000-0000-0000-0000-000000000000"}


@pytest.mark.cli
@pytest.mark.parametrize("is_in_the_study", [False, True])
def test_the_account_s_address_is_masked_in_a_plain_answer(tmp_path, is_in_the_study):
    study = Study(tmp_path / "study").init()
    if is_in_the_study:
        study.write("prompt.md", f"{(study / 'prompt.md').read_text()} Write to {EMAIL}.")
    with study.configure("preflight = false").freeze().live(lambda _: f"Yours, {EMAIL}."):
        study.run()
    address = EMAIL if is_in_the_study else "masked@example.invalid"
    assert study.read("answer")["text"] == f"Yours, {address}."
    assert study.read("receipt")["flags"] == ["account-email"]
