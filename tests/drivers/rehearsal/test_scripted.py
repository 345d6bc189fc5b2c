import threading
import time

import anyio
import jsonschema
import pytest
from drivers.rig import Shelf

from harness.conversation import SCHEMA_REQUEST, ToolCall, UsageLimit
from harness.drivers.protocol import Request
from harness.drivers.rehearsal.instance import minimal
from harness.drivers.rehearsal.script import default_script
from harness.drivers.rehearsal.scripted import ScriptedDriver
from harness.record.status import Usage


def verdict(script, prompt="Hello."):
    async def run():
        async with ScriptedDriver(script, "p").open(Request("")) as session:
            return (await session.send(prompt)).verdict

    return anyio.run(run)


@pytest.mark.parametrize(
    ("script", "status"),
    [
        (default_script, "accepted"),
        (lambda _: "", "no-answer"),
        (lambda _: ToolCall("shell"), "tool-use"),
        (lambda _: UsageLimit(), "usage-limit"),
        (lambda _: 1 / 0, "harness-error"),
        (lambda _: None, "harness-error"),
    ],
)
def test_statuses(script, status):
    found = verdict(script)
    assert (found.status, found.model, found.usage) == (status, "scripted", Usage())


def test_a_failure_in_a_worker_is_named_by_its_cause():
    class WorkerError(Exception):
        cause = "ValueError: boom"

    def script(seen):
        raise WorkerError

    assert verdict(script).reasons[0].detail == "the scripted model raised ValueError: boom"


@pytest.mark.parametrize("blocker", ["script", "tool"])
def test_study_code_that_blocks_can_be_cancelled(blocker):
    began, turns = threading.Event(), []

    def block(_):
        began.set()
        for _ in range(3000):
            anyio.from_thread.check_cancelled()
            time.sleep(0.01)

    shelf = Shelf()
    shelf.call = block
    driver = ScriptedDriver(block if blocker == "script" else lambda _: ToolCall("look"), "p")

    async def call():
        async with driver.open(Request("", toolbox=shelf)) as session:
            turns.append(await session.send("Hello."))

    async def run():
        async with anyio.create_task_group() as group:
            group.start_soon(call)
            assert await anyio.to_thread.run_sync(began.wait, 30)
            group.cancel_scope.cancel()

    anyio.run(run)
    assert turns == []


def test_the_default_script_reads_a_schema_from_the_prompt():
    assert verdict(default_script, f'Hi.\n{SCHEMA_REQUEST}\n{{"const": [1]}}').text == "[1]"


@pytest.mark.parametrize(
    "schema",
    [
        {"type": "string", "pattern": r"^[A-Z]{2}-\d+(a|b)$", "minLength": 7},
        {"type": "number", "exclusiveMinimum": 0, "exclusiveMaximum": 1},
        {"type": "integer", "maximum": -7, "multipleOf": 5},
        {"type": "array", "minItems": 3, "uniqueItems": True, "items": {"type": "string"}},
        {"required": ["a"], "properties": {"a": {"anyOf": [{"$ref": "#"}, {"type": "null"}]}}},
    ],
)
def test_the_minimal_instance_is_valid(schema):
    assert jsonschema.Draft202012Validator(schema).is_valid(minimal(schema))


@pytest.mark.parametrize(
    ("pattern", "least", "text"),
    [
        (r"\S", 0, "0"),
        (r"^[^0-9]{2}.(yes|no)$", 0, "aa0yes"),
        (r"^[A-Z]{2}-\d+(a|b)$", 7, "AA-000a"),
        ("^[a-z]+$", 150, "a" * 150),
        ("^x{120}$", 0, "x" * 120),
    ],
)
def test_the_text_for_a_pattern_is_always_the_same(pattern, least, text):
    assert minimal({"type": "string", "pattern": pattern, "minLength": least}) == text
