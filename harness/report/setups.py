"""What sets one arm's set-up apart from the others', by the names of things and not their text."""

from collections.abc import Iterator, Mapping
from typing import Literal, NamedTuple

from harness.study.design import Design
from harness.study.overlay import Overlay, is_within

Sort = Literal["file", "skill", "server", "system", "prompt", "variable", "vendor", "removed"]


class Trait(NamedTuple):
    """Two arms share one only if they agree in its content too."""

    sort: Sort
    name: str
    content: object = None


def distinguishing(phase: str, designs: Mapping[str, Design]) -> dict[str, list[Trait]]:
    """Return what each arm has that some other lacks. `designs` gives each arm's own design."""
    traits = {arm: list(_traits(design, phase, arm)) for arm, design in designs.items()}
    return {
        arm: [trait for trait in own if not all(trait in other for other in traits.values())]
        for arm, own in traits.items()
    }


def _traits(design: Design, phase: str, name: str) -> Iterator[Trait]:
    arm, (system, prompt) = design.config.arms[name], design.config.templates(name)
    for overlay in filter(None, (kind.overlay(design, name) for kind in design.kinds)):
        yield from _of_overlay(overlay, design.registry.client_files.skills)
    yield from (Trait("server", *each) for each in arm.servers.items())
    if system:
        yield Trait("system", system, design.inputs[system])
    if prompt:
        yield Trait("prompt", prompt, design.inputs[prompt])
    variables = design.resolved["variables"].get(phase, {}).get(name, {})
    yield from (Trait("variable", *each) for each in variables.items())
    if design.keeps_vendor_prompt(name):
        yield Trait("vendor", "")
    yield from (Trait("removed", pattern) for pattern in arm.remove)


def _of_overlay(overlay: Overlay, skill_folders: tuple[str, ...]) -> Iterator[Trait]:
    """A skill is one trait, however many files it has and however many CLIs have a copy."""
    folders = [f"{overlay.folder}/{each}" for each in skill_folders]
    skills: dict[str, set[bytes]] = {}
    for folder in folders:
        for name in overlay.names_in(folder):
            real = overlay.real(f"{folder}/{name}")
            contents = (data for path, data in overlay.files.items() if is_within(path, real))
            skills.setdefault(name, set()).update(contents)
    for path in sorted((*overlay.files, *overlay.links)):
        data = overlay.files.get(overlay.real(path))
        if data is not None and not any(is_within(path, folder) for folder in folders):
            yield Trait("file", overlay.inner(path), data)
    yield from (Trait("skill", *each) for each in skills.items())
