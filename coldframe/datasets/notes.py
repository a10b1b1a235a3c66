"""What a conversion changed, assumed or left out."""

from collections import Counter
from collections.abc import Iterator, Sequence

MAX_EXAMPLES = 5


class Notes:
    """Sentences for the user. Faults of one kind become one sentence, with a count and examples.

    notes.count("Boxes dropped for having no area", "a.xml:12")
    """

    def __init__(self) -> None:
        self._examples: dict[str, list[str]] = {}
        self._counts: Counter[str] = Counter()

    def add(self, sentence: str) -> None:
        self._examples.setdefault(sentence, [])

    def count(self, kind: str, example: object) -> None:
        self._counts[kind] += 1
        examples = self._examples.setdefault(kind, [])
        if len(examples) < MAX_EXAMPLES:
            examples.append(str(example))

    def update(self, other: "Notes", prefix: str = "") -> None:
        for own, examples in other._examples.items():
            kind = prefix + own
            self._examples[kind] = (self._examples.get(kind, []) + examples)[:MAX_EXAMPLES]
            self._counts[kind] += other._counts[own]

    def __iter__(self) -> Iterator[str]:
        for kind, examples in self._examples.items():
            count = self._counts[kind]
            yield f"{kind}: {count:,} ({some_of(examples, count)})." if count else kind


def some_of(examples: Sequence[object], total: int | None = None) -> str:
    """The first few, and how many more there are."""
    first = [str(example) for example in examples[:MAX_EXAMPLES]]
    more = (len(examples) if total is None else total) - len(first)
    return ", ".join(first) + (f" and {more:,} more" if more else "")
