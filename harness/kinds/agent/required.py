"""Which tests an agent's work must pass."""

from msgspec import Struct


class Required(Struct, frozen=True, omit_defaults=True):
    """What a task asks of a run. If it names nothing, every test must pass, and the command too."""

    tests: tuple[str, ...] = ()
    if_present: tuple[str, ...] = ()
    """Tests inside the code that the agent may rewrite, such as doctests. They may be gone."""
    families: tuple[str, ...] = ()
    """How the names begin of tests that the code names, or chance. All pass, and there is one."""
    excused: tuple[str, ...] = ()
    """The tests of those families that do not count."""
    unnamed_todos: int = 0
    """How many tests the report may list as passed without having run them."""

    @property
    def names_none(self) -> bool:
        return not (self.tests or self.families)
