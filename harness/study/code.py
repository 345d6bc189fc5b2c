"""Running a study's Python from its frozen bytes, and finding the hooks in it."""

import ast
import builtins
import functools
import itertools
import json
import os
import pickle
import sys
import traceback
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path
from types import ModuleType
from typing import Any, NamedTuple

from harness.errors import InputError
from harness.study.grade import Grade
from harness.study.hooks import ROLE, Answer

CODE_FILE = "study.py"
_SINGLE = ("cases", "variables", "setup", "counterpart", "scripted_model")
_loaded = itertools.count()

Hook = Callable[..., Any]


class StudyCodeError(InputError):
    """Study code raised, or returned something that it may not."""

    cause = "an error"
    """What it raised, without the place."""


class StudyCode(NamedTuple):
    """One version of a study's Python, not yet run."""

    modules: Mapping[str, bytes]
    folder: Path
    """It holds the study's inputs, so that `Path(__file__)` leads to frozen data."""
    scattered: Mapping[str, Path] = {}
    """Where each input lies, if `folder` lacks some because `frozen/` has their bytes elsewhere."""

    @classmethod
    def among(
        cls, inputs: Mapping[str, bytes], folder: Path, places: Mapping[str, Path] = {}
    ) -> "StudyCode":
        folder = folder.absolute()
        whole = all(place == folder / name for name, place in places.items())
        modules = {name: inputs[name] for name in inputs if _is_module(name)}
        return cls(modules, folder, {} if whole else places)

    def gathered(self, scratch: Path) -> "StudyCode":
        """With a folder that has every input: if need be a new one in `scratch`, of links."""
        if not self.scattered:
            return self
        folder = scratch / str(next(_loaded))
        folder.mkdir()
        for name, place in self.scattered.items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            if name in self.modules:  # or `Path(__file__).resolve()` would lead away
                (folder / name).write_bytes(self.modules[name])
            else:
                (folder / name).symlink_to(place)
        return StudyCode(self.modules, folder)


def _is_module(name: str) -> bool:
    return name.endswith(".py") and "/" not in name


class Hooks:
    """The functions of one version of `study.py`. Making one runs it, so only a worker does."""

    def __init__(self, code: StudyCode) -> None:
        self._sources, self._folder = code.modules, code.folder
        self._modules: dict[str, ModuleType] = {}
        self._package = f"harness_study_{next(_loaded)}"
        self._hooks: dict[str, dict[str, Hook]] = {}
        self.kept: Any = None
        """What one job leaves for the next, such as the scene of a dialogue."""
        if CODE_FILE in self._sources:
            self.call(self._module, "study")
        for module in self._modules.values():
            for value in list(vars(module).values()):
                if callable(value) and isinstance(role := getattr(value, ROLE, None), str):
                    self._register(role, value)

    def names(self) -> dict[str, list[str]]:
        """Of the functions in each role."""
        return {role: list(hooks) for role, hooks in self._hooks.items()}

    def _register(self, role: str, hook: Hook) -> None:
        hooks = self._hooks.setdefault(role, {})
        if hooks.setdefault(hook.__name__, hook) is not hook:
            raise InputError(
                f"{CODE_FILE}: two @harness.{role} functions are named {hook.__name__}"
            )
        if role in _SINGLE and len(hooks) > 1:
            raise InputError(
                f"{CODE_FILE}: only one function may be @harness.{role}: {list(hooks)}"
            )

    def all(self, role: str) -> dict[str, Hook]:
        return self._hooks.get(role, {})

    def one(self, role: str) -> Hook | None:
        return next(iter(self.all(role).values()), None)

    def call(self, hook: Hook, *arguments: object) -> Any:
        try:
            with confined():
                return hook(*arguments)
        except BaseException as error:
            raise self.blame(error) from error

    def blame(self, error: BaseException) -> StudyCodeError:
        """The error, placed at the last line of study code that it passed through."""
        place = CODE_FILE
        for frame, line in traceback.walk_tb(error.__traceback__):
            if frame.f_code.co_filename in self._sources:
                place = f"{frame.f_code.co_filename}, line {line}"
        cause = str(error).replace(f"{self._folder}/", "")
        if isinstance(error, FileNotFoundError | ModuleNotFoundError):
            cause += " (study code sees only the modules beside it and what `files` lists)"
        blamed = StudyCodeError(f"{place}: {type(error).__name__}: {cause}")
        blamed.cause = f"{type(error).__name__}: {cause}"
        return blamed

    def _module(self, name: str) -> ModuleType:
        # Not through sys.path: two versions may be in use at once, and neither may leave a .pyc
        # in the record or be replaced by a working copy.
        if name not in self._modules:
            module = self._modules[name] = ModuleType(f"{self._package}_{name}")
            module.__file__ = str(self._folder / f"{name}.py")
            vars(module)["__builtins__"] = vars(builtins) | {"__import__": self._import}
            sys.modules[module.__name__] = module  # dataclasses look their module up
            tree = parse(self._sources[f"{name}.py"], f"{name}.py")
            exec(compile(tree, f"{name}.py", "exec", dont_inherit=True), vars(module))
        return self._modules[name]

    def _import(self, name: str, *arguments: Any, **keywords: Any) -> ModuleType:
        if f"{name}.py" in self._sources:
            return self._module(name)
        return builtins.__import__(name, *arguments, **keywords)


def run_check(hooks: Hooks, name: str, pickled: bytes) -> Grade:
    """Run one check, as a job. The `Answer` comes pickled, so that it is pickled only once."""
    answer = pickle.loads(pickled)
    return Grade.from_json(hooks.call(_plain_grade, hooks.all("check")[name], answer))


def _plain_grade(check: Callable[[Answer], Any], answer: Answer) -> dict[str, Any]:
    """The grade that a study's own check gives, as plain JSON. Raises if it gives none."""
    result = check(answer)
    grade = result if isinstance(result, dict) else {"passed": result}
    plain: dict[str, Any] = json.loads(json.dumps(grade, default=_from_numpy, allow_nan=False))
    if type(score := plain.get("passed", ...)) in (int, float) and 0 <= score <= 1:
        plain["passed"] = float(score)
    elif not isinstance(plain.get("passed", ...), bool | None):
        raise TypeError(
            f"the check {check.__name__} must return True, False, None, a score from 0 to 1, or a "
            f"dict with one of those under 'passed', not {result!r:.60}"
        )
    return plain


def _from_numpy(value: Any) -> Any:
    if not hasattr(value, "tolist"):
        raise TypeError(f"a check gave a {type(value).__name__}, which JSON cannot hold")
    return value.tolist()


def parse(source: bytes, file: str) -> ast.Module:
    try:
        return ast.parse(source, file)
    except SyntaxError as error:
        raise InputError(f"{file}, line {error.lineno or 1}: {error.msg}") from None
    except ValueError as error:
        raise InputError(f"{file}: not Python source in UTF-8: {error}") from None


def imported_names(source: bytes, file: str) -> set[str]:
    names = set()
    for node in ast.walk(parse(source, file)):
        if isinstance(node, ast.Import):
            names |= {alias.name for alias in node.names}
        elif isinstance(node, ast.ImportFrom) and node.module:
            names.add(node.module)
    return names


def fingerprint(sources: Mapping[str, bytes], leave_out: Callable[[str, str], bool]) -> list[str]:
    """The code, less comments, module docstrings and the hooks that `leave_out` picks by role."""

    def counts(node: ast.stmt) -> bool:
        if not isinstance(node, ast.FunctionDef):
            return not (isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant))
        roles = (ast.unparse(d).partition("(")[0].rpartition(".")[2] for d in node.decorator_list)
        return not any(leave_out(role, node.name) for role in roles)

    return [
        ast.dump(node)
        for file in sorted(filter(_is_module, sources))
        for node in parse(sources[file], file).body
        if counts(node)
    ]


_inside = ContextVar("inside_study_code", default=False)


@contextmanager
def confined() -> Iterator[None]:
    _install()
    token = _inside.set(True)
    try:
        yield
    finally:
        _inside.reset(token)


@functools.cache
def _install() -> None:
    sys.addaudithook(_refuse_relative_reads)


def _refuse_relative_reads(event: str, arguments: tuple[Any, ...]) -> None:
    if event == "open" and _inside.get():
        path, mode = arguments[:2]
        if mode and "r" in mode and not isinstance(path, int) and not os.path.isabs(path):
            name = os.fsdecode(path)
            raise PermissionError(
                f"study code may read only the frozen copy of {name}; list it in `files`, and "
                f"open Path(__file__).parent / {name!r}"
            )
