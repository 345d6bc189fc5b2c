"""Choose records: the best matches and what qualifies them, most pressing first."""

import heapq
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field

from harness.canonical import Json, compact
from harness.evidence.corpus import Corpus
from harness.evidence.index import Search
from harness.evidence.records import AMENDS, CONTINUES, EXCEPTS, PART_OF, REFERS_TO, Link
from harness.evidence.settings import Evidence

CANDIDATES = 16
_FLOOR = 25
"""A match or a plain reference worth less than this per cent of the best match is not pursued."""

# The per cent of a record's priority that passes along a link: from its source, from its target.
_PULL = {
    CONTINUES: (92, 92),
    AMENDS: (85, 95),
    EXCEPTS: (90, 92),
    PART_OF: (70, 50),
    REFERS_TO: (70, 66),
}
_OTHER_PULL = (85, 85)
_BARE_HEADING_PULL = 10


@dataclass(frozen=True)
class Choice:
    """A record, and the way to it from a match."""

    path: tuple[str, ...]
    link: Link | None = None

    @property
    def id(self) -> str:
        return self.path[-1]


@dataclass
class Selection:
    chosen: list[Choice] = field(default_factory=list)
    omitted: dict[str, str] = field(default_factory=dict)
    """For each record left out, the code of the limit that it met."""


def needed(corpus: Corpus, link: Link, name: str) -> bool:
    """Whether the record `name` may mislead without the one at the link's other end."""
    if link.predicate == PART_OF:
        return link.source == name and link.target not in corpus.bare_headings
    return link.predicate != REFERS_TO


def other_end(link: Link, name: str) -> str:
    return link.target if link.source == name else link.source


def entry(corpus: Corpus, choice: Choice) -> Json:
    """The choice as an item of a package's `selected`."""
    record = corpus.records[choice.id]
    return {
        "record": {
            "review_status": "unreviewed",
            **record.extra,
            "id": record.id,
            "kind": record.kind,
            "label": record.label,
            "text": record.text,
            "provenance": record.provenance,
        },
        "paths": [choice.path],
        "reasons": [" ".join(choice.link) if choice.link else "matches the question"],
    }


def select(corpus: Corpus, search: Search, settings: Evidence, room: int) -> Selection:
    """Take records in order of priority while their entries fit in `room` bytes."""
    selection = Selection()
    best = search.scores[search.ranked[0]] if search.ranked else 0
    floor = best * _FLOOR // 100
    matches = {name: search.scores[name] for name in search.ranked if search.scores[name] >= floor}
    selection.omitted = dict.fromkeys(list(matches)[CANDIDATES:], "candidate_limit")
    seeds = dict(list(matches.items())[:CANDIDATES])
    for meanings in search.ambiguous.values():
        seeds |= {name: max(seeds.get(name, 0), best - 1) for name in meanings.values()}
    queue: list[_Queued] = [(-score, (name,), ()) for name, score in seeds.items()]
    heapq.heapify(queue)
    taken: set[str] = set()
    texts: set[str] = set()
    while queue:
        priority, path, via = heapq.heappop(queue)
        choice = Choice(path, via[0] if via else None)
        if choice.id in taken:
            continue
        if corpus.records[choice.id].text in texts and -priority > floor:
            heapq.heappush(queue, (-floor, path, via))  # a second copy can wait
        elif len(path) > settings.max_steps + 1:
            selection.omitted.setdefault(choice.id, "depth_budget")
        elif len(taken) == settings.max_records:
            selection.omitted[choice.id] = "node_budget"
        elif (size := len(compact(entry(corpus, choice))) + 1) > room:
            selection.omitted[choice.id] = "byte_budget"
        else:
            room -= size
            taken.add(choice.id)
            texts.add(corpus.records[choice.id].text)
            selection.chosen.append(choice)
            selection.omitted.pop(choice.id, None)
            for step in _steps(corpus, search, path, -priority, floor):
                heapq.heappush(queue, step)
    return selection


_Queued = tuple[int, tuple[str, ...], tuple[Link, ...]]
"""The negated priority, the path, and the path's last link if it has one."""


def _steps(
    corpus: Corpus, search: Search, path: tuple[str, ...], priority: int, floor: int
) -> Iterator[_Queued]:
    name = path[-1]
    links = corpus.links.get(name, [])
    alike = Counter((link.predicate, link.source == name) for link in links)
    for link in links:
        other, outward = other_end(link, name), link.source == name
        pull = _PULL.get(link.predicate, _OTHER_PULL)[0 if outward else 1]
        heading = link.predicate == PART_OF and outward
        required = needed(corpus, link, name)
        if not required:  # one reference among many says less than one alone
            crowding = min(20, 2 * alike[link.predicate, outward])
            pull = _BARE_HEADING_PULL if heading else pull - crowding
        # Among linked records, those that also match the question come first.
        own = min(priority, search.scores.get(other, 0))
        value = (priority * pull + own * (100 - pull) * 2 // 3) // 100
        if required or heading or value >= floor:
            yield -value, (*path, other), (link,)
