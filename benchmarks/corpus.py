"""How the time and memory of building packages grow with the corpus.

    python benchmarks/corpus.py [RECORDS ...]

Each size and format runs in a process of its own, on a seeded synthetic corpus.
"""

import itertools
import json
import multiprocessing
import random
import resource
import sys
import time
from concurrent.futures import ProcessPoolExecutor

from harness.kinds.evidence import Evidence
from harness.kinds.evidence.builder.build import build_package
from harness.kinds.evidence.builder.corpus import read_corpus

SYLLABLES = [consonant + vowel for consonant in "bdfgklmnprstvz" for vowel in "aiou"]
VOCABULARY = ["".join(parts) for parts in itertools.product(SYLLABLES, repeat=3)][:20_000]
ZIPF = list(itertools.accumulate(1 / rank for rank in range(1, len(VOCABULARY) + 1)))
PER_FILE = 50


def prose(chance: random.Random, length: int) -> str:
    return " ".join(chance.choices(VOCABULARY, cum_weights=ZIPF, k=length))


def markdown(chance: random.Random, records: int) -> dict[str, bytes]:
    def section(number: int) -> str:
        rule = f"Notwithstanding section {chance.randint(1, PER_FILE)}, " * (number % 5 == 0)
        return f"# {number} {prose(chance, 3)}\n\n{rule}{prose(chance, 60)}.\n\n"

    return {
        f"corpus/{file}.md": "".join(map(section, range(1, PER_FILE + 1))).encode()
        for file in range(records // PER_FILE)
    }


def json_lines(chance: random.Random, records: int) -> dict[str, bytes]:
    def row(number: int) -> bytes:
        links = [{"predicate": "excepts", "target": f"r{chance.randrange(records)}"}]
        record = {"id": f"r{number}", "label": prose(chance, 3), "text": prose(chance, 60)}
        return json.dumps(record | {"relationships": links * (number % 5 == 0)}).encode()

    return {"corpus/records.jsonl": b"\n".join(map(row, range(records)))}


def peak_megabytes() -> float:
    unit = 1 if sys.platform == "darwin" else 1024
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit / 1e6


def measure(form: str, records: int) -> str:
    chance, settings = random.Random(1), Evidence(corpus="corpus")
    files = {"Markdown": markdown, "JSON Lines": json_lines}[form](chance, records)
    start = time.process_time()
    corpus = read_corpus(files, settings)
    read = time.process_time()
    for _ in range(10):
        build_package(corpus, prose(chance, 8), settings, control=False)
    each = (time.process_time() - read) / 10
    size = sum(map(len, files.values())) / 1e6
    return (
        f"| {form} | {len(corpus.records):,} | {size:.1f} MB | {read - start:.1f} s "
        f"| {each:.2f} s | {peak_megabytes():.0f} MB |"
    )


if __name__ == "__main__":
    print("| Format | Records | Size | Read and index | Each package | Peak memory |")
    print("|---|---|---|---|---|---|")
    spawn = multiprocessing.get_context("spawn")
    sizes = [int(size) for size in sys.argv[1:]] or [5_000, 50_000]
    for form, size in itertools.product(("Markdown", "JSON Lines"), sizes):
        with ProcessPoolExecutor(1, spawn) as process:
            print(process.submit(measure, form, size).result(), flush=True)
