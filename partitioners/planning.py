"""Proposes a shard map from a sample of demand, and says what a map would cost."""

from collections import Counter
from collections.abc import Iterator, Mapping
from math import ceil

from partitioners.cells import cell_to_ancestor, cell_to_children, cell_to_resolution
from partitioners.regions import FINEST_PIECE, Partitioner, Pieces, Route

Sample = Mapping[int, int]
"""Records per res-9 cell."""

_PIECES_PER_PARTITION = 8
"""A region is cut until each piece holds at most one eighth of a partition's even share."""


def shares(partitioner: Partitioner, requests: Sample) -> list[float]:
    """Each partition's share of the requests."""
    loads = [0.0] * partitioner.partitions
    for cell, count in requests.items():
        owners = partitioner.cell_to_owners(cell)
        for partition in owners:
            loads[partition] += count / len(owners)
    total = sum(requests.values())
    return [load / total for load in loads]


def skew(partitioner: Partitioner, requests: Sample) -> float:
    """The busiest partition's share, minus an even one."""
    return max(shares(partitioner, requests)) - 1 / partitioner.partitions


def copies_per_ping(partitioner: Partitioner, pings: Sample) -> float:
    return sum(len(partitioner.cell_to_route(cell)) * count for cell, count in pings.items()) / sum(
        pings.values()
    )


def plan(hashed: Partitioner, requests: Sample, most_skew: float) -> Pieces:
    """Fills one partition after another with neighbouring pieces.

    Neighbours stay together because each edge between two partitions costs copies of pings.
    """
    if skew(hashed, requests) <= most_skew:
        return {}
    total, partitions = sum(requests.values()), range(hashed.partitions)
    capacity = total * (1 / hashed.partitions + most_skew)
    small = total / hashed.partitions / _PIECES_PER_PARTITION
    regions: dict[int, Counter[int]] = {}
    for cell, count in requests.items():
        regions.setdefault(_coarse(hashed.cell_to_region(cell)), Counter())[cell] = count

    loads = [0.0] * hashed.partitions
    cut: dict[int, int] = {}
    # In H3's own order, which keeps the children of a cell together.
    for region, cells in sorted(regions.items()):
        if cells.total() > small:
            cut.update(_cut(region, cells, small))
        else:
            for cell, count in cells.items():
                loads[hashed.cell_to_partition(cell)] += count

    pieces: dict[int, Route] = {}
    for piece, load in sorted(cut.items(), key=lambda each: -each[1]):
        if load > capacity:
            emptiest = sorted(partitions, key=loads.__getitem__)
            ways = next(
                (
                    n
                    for n in range(ceil(load / capacity), len(emptiest))
                    if loads[emptiest[n - 1]] + load / n <= capacity
                ),
                len(emptiest),
            )
            pieces[piece] = tuple(sorted(emptiest[:ways]))
            for partition in pieces[piece]:
                loads[partition] += load / ways
    filling = min(partitions, key=loads.__getitem__)
    for piece, load in cut.items():
        if piece not in pieces:
            if load and loads[filling] + load > capacity:
                filling = min(partitions, key=loads.__getitem__)
            pieces[piece] = (filling,)
            loads[filling] += load
    return _merged(pieces)


def _coarse(region: int) -> int:
    return cell_to_ancestor(region, min(cell_to_resolution(region), FINEST_PIECE))


def _cut(piece: int, cells: Counter[int], small: float) -> Iterator[tuple[int, int]]:
    resolution = cell_to_resolution(piece)
    if cells.total() <= small or resolution == FINEST_PIECE:
        yield piece, cells.total()
        return
    # Empty children become pieces too. Left to the hash, they would add one more partition to the halo.
    children: dict[int, Counter[int]] = {child: Counter() for child in cell_to_children(piece)}
    for cell, count in cells.items():
        children[cell_to_ancestor(cell, resolution + 1)][cell] = count
    for child, within in children.items():
        yield from _cut(child, within, small)


def _merged(pieces: dict[int, Route]) -> Pieces:
    """Siblings that all have the same owners become their parent."""
    for resolution in range(FINEST_PIECE, 0, -1):
        finest = [piece for piece in pieces if cell_to_resolution(piece) == resolution]
        for parent in {cell_to_ancestor(piece, resolution - 1) for piece in finest}:
            children = cell_to_children(parent)
            if len({pieces.get(child) for child in children}) == 1:
                for child in children:
                    pieces[parent] = pieces.pop(child)
    return dict(sorted(pieces.items()))
