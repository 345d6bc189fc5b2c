"""Keys in tasks and overlays stay out of the record, and ordinary files stay in."""

import base64
import random
import string
import subprocess

import pytest
import zstandard

from studies import harness
from tasks import BROKEN, FIXED, RUN_TESTS, agent_study

_random = random.Random(1)


def letters(count, alphabet=string.ascii_letters + string.digits):
    return "".join(_random.choices(alphabet, k=count))


def pem(body):
    return f"-----BEGIN RSA {'PRIVATE'} KEY-----\n{body}\n-----END RSA {'PRIVATE'} KEY-----\n"


def frozen(study):
    """Return all that the freeze kept, with its archives unpacked."""
    kept = b""
    for path in (study / "frozen").rglob("*"):
        if path.suffix == ".zst":
            kept += zstandard.ZstdDecompressor().stream_reader(path.read_bytes()).read()
        elif path.is_file():
            kept += path.read_bytes()
    return kept


@pytest.fixture
def study(tmp_path):
    return agent_study(tmp_path / "study")


LEFT_OUT = {
    "tasks/add/workspace/deploy/id_rsa": pem,
    "tasks/add/workspace/deploy/server.pem": pem,
    "tasks/add/workspace/deploy/production": pem,
    "tasks/add/workspace/tests/nobody_reads.key": pem,
    "tasks/add/workspace/.env": "ANYTHING={}\n".format,
    "tasks/add/workspace/web/.env.production": "ANYTHING={}\n".format,
    "tasks/add/workspace/config/secrets.yml": "anything: {}\n".format,
    "tasks/add/solution/prod.env": "ANYTHING={}\n".format,
    "tasks/_shared/workspace/.netrc": "machine a.invalid login b password {}\n".format,
    "tasks/add/workspace/.docker/config.json": '{{"auths": {{"a": {{"auth": "{}"}}}}}}'.format,
    "tasks/add/workspace/.bash_history": "mysql -p{}\n".format,
    "arms/with/.env.local": "ANYTHING={}\n".format,
}
REPLACED = {
    "tasks/add/workspace/settings.py": 'KEY = "ghp_{}"\n'.format,
    "tasks/add/workspace/signer.py": lambda body: f"KEY = {pem(body * 3)!r}\n",
    "tasks/add/workspace/django.py": 'SECRET_KEY = "7{}"\n'.format,
    "tasks/add/workspace/db.yml": "password: 7{}\n".format,
    "tasks/add/workspace/wp-config.php": "define( 'DB_PASSWORD', '7{}' );\n".format,
    "tasks/add/workspace/web.config": '<add text="Server=a;Password=7{};" />\n'.format,
    "tasks/add/workspace/settings.xml": "<password>7{}</password>\n".format,
    "tasks/add/workspace/Dockerfile": "FROM a\nENV API_TOKEN 7{}\n".format,
    "tasks/add/workspace/db.js": 'const dbPass = "7{}";\n'.format,
    "tasks/add/workspace/uv.lock": 'url = "https://ci:{}@packages.acme.io/simple"\n'.format,
    "tasks/add/workspace/package-lock.json": '{{"auth": "ghp_{}"}}\n'.format,
    "tasks/add/tests/cassette.yaml": "x-api-key: sk-ant-oat01-{},\n".format,
    "tasks/add/solution/client.py": 'KEY = "sk-proj-{}"\n'.format,
    "arms/with/AGENTS.md": "Push with ghp_{}\n".format,
}


def test_no_secret_is_frozen_and_each_file_is_named(study):
    secrets = {name: letters(36) for name in LEFT_OUT | REPLACED}
    for name, content in (LEFT_OUT | REPLACED).items():
        study.write(name, content(secrets[name]))
    encoded = base64.b64encode(f'token = "ghp_{letters(36)}"\n'.encode())
    study.write("tasks/add/workspace/packed.txt", encoded)
    checked, said = study("tasks", "check").err, study("freeze").err
    kept = frozen(study)
    assert BROKEN.encode() in kept and encoded not in kept
    assert [name for name, secret in secrets.items() if secret.encode() in kept] == []
    for name in secrets:
        what = "left out" if name in LEFT_OUT else "a stand-in replaces"
        assert f"{name.rpartition('/')[2]}: {what}" in said
    assert "deploy/id_rsa: left out" in checked
    assert not any(secret in said + checked for secret in secrets.values())


def test_ordinary_files_are_frozen_exactly(study):
    ordinary = {
        ".env.example": "DB_PASSWORD=changeme123\nAPI_KEY=\n",
        "secrets.py": "password = form_data2.password\ntoken = 'utf8mb4_bin'\n",
        "package-lock.json": f'{{"jsonwebtoken": "9.0.2-rc.1", "sum": "sha512-{letters(86)}=="}}',
        "pom.xml": "<password>${env.REPO_PASSWORD2}</password>\n",
        "app.js": 'a = 1; password=form2.value;\nconst keys = ["password", "address_line2"];\n',
        "go.sum": f"example.org/token v1.2.3 h1:{letters(43)}=\n",
        "ci.yml": "password: ${{ secrets.PYPI_2 }}\nurl: postgres://app:app@localhost/app\n",
        "README.md": f"export ANTHROPIC_API_KEY=sk-ant-api03-{'x' * 60}\n",
        "tests/test_login.py": 'login(password="s3cr3t-pass")\nget("http://a:b%20c@url.com")\n',
        "docs/proxies.rst": "https://user:pass@10.10.1.10:3128\n",
    }
    for name, text in ordinary.items():
        study.write(f"tasks/add/workspace/{name}", text)
    assert "record" not in study("freeze").err
    assert [name for name, text in ordinary.items() if text.encode() not in frozen(study)] == []


def test_a_dummy_key_and_a_token_that_the_tests_expect_do_not_cost_the_task(study):
    body, token = letters(200), f"ghp_{letters(36)}"
    study.write("tasks/add/workspace/tests/data/signing.pem", pem(body))
    study.write("tasks/add/workspace/calc.py", f"{BROKEN}TOKEN = {token!r}\n")
    study.write("tasks/add/solution/calc.py", f"{FIXED}TOKEN = {token!r}\n")
    needs = (
        "import calc, re\n"
        f"assert {body[:20]!r} in open('tests/data/signing.pem').read()\n"
        f"assert calc.TOKEN == {token!r} and re.fullmatch('ghp_[A-Za-z0-9]{{36}}', calc.TOKEN)\n"
    )
    study.write("tasks/add/tests/run_tests.py", needs + RUN_TESTS)
    said = study("freeze").err
    assert "dummy keys, and frozen:\n  tests/data/signing.pem" in said
    assert body.encode() in frozen(study) and token.encode() not in frozen(study)


@pytest.mark.parametrize(
    "naming",
    [
        ("[agent]", '[agent]\nkeep = ["*.pem"]'),
        ("[agent]", 'files = ["tasks/add/workspace/certs/dev.pem"]\n[agent]'),
    ],
)
def test_a_file_that_the_study_names_is_kept(study, naming):
    study.write("tasks/add/workspace/certs/dev.pem", pem(letters(200)))
    study.write("tasks/add/tests/run_tests.py", f"open('certs/dev.pem')\n{RUN_TESTS}")
    refused = study("freeze", expect=2).err
    assert "certs/dev.pem: left out" in refused and "keep = [...]" in refused
    study.edit("study.toml", *naming).freeze()


def test_what_git_ignores_in_a_copied_checkout_is_left_out(study):
    folder = study / "tasks/add/workspace"
    files = {".gitignore": "local*\nbuilt.py\n", "built.py": "TRACKED", "local/a.db": "CUSTOMERS"}
    for name, text in files.items():
        study.write(f"tasks/add/workspace/{name}", text)
    for arguments in (["init", "-q"], ["add", "-f", "built.py"]):
        subprocess.run(["git", *arguments], cwd=folder, env=study.env, check=True)
    assert "local: left out, as Git ignores it" in study("freeze").err
    assert b"TRACKED" in frozen(study) and b"CUSTOMERS" not in frozen(study)


def test_the_working_copies_are_no_drift_and_a_replication_keeps_the_design(study, tmp_path):
    study.write("tasks/add/workspace/.env", "A=1\n").write("arms/with/.env", "A=1\n")
    study.write("tasks/add/workspace/db.yml", f"password: 7{letters(12)}\n")
    study.script("return 'Done.'").stage().sweep()
    study.configure("question = 'Why?'").amend()
    assert b"A=1" not in frozen(study)
    harness("replicate", study.root, tmp_path / "again", env=study.env)
    assert "changed since" not in harness("--study", tmp_path / "again", env=study.env).text
    study.write("tasks/add/workspace/calc.py", "changed")
    assert "tasks/add/workspace/" in study.sweep(expect=3).err
