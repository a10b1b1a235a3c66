"""The parts of an object: their names, mirror images, connections and tolerances."""

from collections import Counter
from collections.abc import Iterator

from coldframe.configs.base import Config, Problem, setting
from coldframe.errors import did_you_mean

DEFAULT_SIGMA = 0.05


class Skeleton(Config):
    names: list[str] = setting([], "The parts, in the order of the records.")
    flip_pairs: list[list[str]] = setting(
        [], "Parts that a mirror exchanges, by name or index from 0. Without any, nothing flips."
    )
    edges: list[list[str]] = setting([], "Parts that pictures join with a line.")
    sigmas: list[float] = setting(
        [], f"Each part's tolerance in AP, relative to size; empty is {DEFAULT_SIGMA}.", above=0
    )
    category_id: int = setting(1, "The id that results carry.", at_least=0)
    category_name: str = setting("object", "The name that results carry.")

    @property
    def mirror_order(self) -> list[int]:
        """Each part's partner, or the part itself."""
        order = list(range(len(self.names)))
        for first, second in self._indices(self.flip_pairs):
            order[first], order[second] = second, first
        return order

    @property
    def edge_indices(self) -> list[list[int]]:
        return self._indices(self.edges)

    @property
    def tolerances(self) -> list[float]:
        return self.sigmas or [DEFAULT_SIGMA] * len(self.names)

    def problems(self) -> Iterator[Problem]:
        if not self.names or not all(self.names):
            yield "names", "must give a name for every part."
            return
        for name in _repeated(self.names):
            yield "names", f'has "{name}" twice. Give each part its own name.'
        if self.sigmas and len(self.sigmas) != len(self.names):
            yield "sigmas", f"has {len(self.sigmas)} values for {len(self.names)} parts."
        faults = [*self._link_problems("flip_pairs"), *self._link_problems("edges")]
        yield from faults
        if not faults:
            for index in _repeated([i for pair in self._indices(self.flip_pairs) for i in pair]):
                yield "flip_pairs", f'has "{self.names[index]}" twice. A part has one partner.'

    def _link_problems(self, key: str) -> Iterator[Problem]:
        known = self._known()
        for number, link in enumerate(getattr(self, key)):
            if len(link) != 2:
                yield f"{key}.{number}", f"must name two parts, not {len(link)}."
            for part in (part for part in link if part not in known):
                hint = did_you_mean(part, self.names)
                yield f"{key}.{number}", f'has "{part}", which is not among the names.{hint}'

    def _known(self) -> dict[str, int]:
        by_number = {str(index): index for index in range(len(self.names))}
        return by_number | {name: index for index, name in enumerate(self.names)}

    def _indices(self, links: list[list[str]]) -> list[list[int]]:
        known = self._known()
        return [[known[str(part)] for part in link] for link in links]


def coco_person() -> Skeleton:
    """COCO's 17 points, with the tolerances of its evaluation."""
    joints = ("eye", "ear", "shoulder", "elbow", "wrist", "hip", "knee", "ankle")
    sigmas = (0.025, 0.035, 0.079, 0.072, 0.062, 0.107, 0.087, 0.089)
    pairs = [[f"left_{joint}", f"right_{joint}"] for joint in joints]
    bones = "eye-ear ear-shoulder shoulder-elbow elbow-wrist shoulder-hip hip-knee knee-ankle"
    edges = [
        [f"{side}_{joint}" for joint in bone.split("-")]
        for side in ("left", "right")
        for bone in bones.split()
    ]
    edges += [["nose", eye] for eye in pairs[0]] + [list(pairs[index]) for index in (0, 2, 5)]
    return Skeleton(
        names=["nose", *(name for pair in pairs for name in pair)],
        flip_pairs=pairs,
        edges=edges,
        sigmas=[0.026, *(sigma for sigma in sigmas for _ in range(2))],
        category_name="person",
    )


def _repeated(values: list) -> list:
    return [value for value, count in Counter(values).items() if count > 1]
