"""Counts where a tariff and the receipts agree, and keeps the trips on which they differ most."""

import heapq
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from hexhail.terminal.printable import printable
from hexhail.tools.fares.receipts import Amount, Receipt
from processors.pricing.currencies import format_amount

_NEAR = 0.1


@dataclass
class Agreement:
    trips: int = 0
    same: int = 0
    near: int = 0
    charged: int = 0
    priced: int = 0

    def add(self, amount: Amount) -> None:
        self.trips += 1
        self.same += amount.charged == amount.priced
        self.near += abs(amount.priced - amount.charged) <= _NEAR * abs(amount.charged)
        self.charged += amount.charged
        self.priced += amount.priced


@dataclass
class FlatAgreement:
    """Trips that were charged a flat fare's amount, trips that the tariff gives it, and those in both."""

    charged: int = 0
    priced: int = 0
    both: int = 0


class Comparison:
    def __init__(self, shown: int) -> None:
        self.trips = 0
        self.amounts = defaultdict[tuple[str, str], Agreement](Agreement)
        """By currency and name."""
        self.flat_fares = defaultdict[str, FlatAgreement](FlatAgreement)
        self._shown = shown
        self._furthest = defaultdict[tuple[str, str], list[tuple[int, int, Amount, Receipt]]](list)

    def add(self, receipt: Receipt) -> None:
        self.trips += 1
        for amount in receipt.amounts:
            self.amounts[key := (receipt.tariff.currency, amount.name)].add(amount)
            if difference := abs(amount.priced - amount.charged):
                heapq.heappush(kept := self._furthest[key], (difference, -receipt.row, amount, receipt))
                if len(kept) > self._shown:
                    heapq.heappop(kept)
        fare, flats = receipt.amounts[0], receipt.tariff.flat_fares
        if fare.name != "fare":
            return
        for name in {flat.name for flat in flats}:
            is_priced = receipt.lines[0].name == name
            has_its_amount = any(flat.name == name and flat.cents == fare.charged for flat in flats)
            # A fare may have a surcharge or extras in it, beside the flat amount.
            is_both = is_priced and fare.charged in (receipt.lines[0].cents, fare.priced)
            counts = self.flat_fares[name]
            counts.charged += has_its_amount or is_both
            counts.priced += is_priced
            counts.both += is_both

    def report(self, set_aside: Counter[str]) -> Iterator[str]:
        yield f"Priced {self.trips:,} trips."
        if set_aside:
            yield f"Set aside {set_aside.total():,} rows ({reasons(dict(set_aside.most_common()))})."
        yield ""
        yield f"{'Amount':<26}{'Trips':>10}{'Same':>8}{'Within 10%':>12}{'Charged':>20}{'By the tariff':>20}"
        for (currency, name), each in self.amounts.items():
            sums = "".join(f" {format_amount(cents, currency):>19}" for cents in (each.charged, each.priced))
            shares = f"{_share(each.same, each.trips):>8}{_share(each.near, each.trips):>12}"
            yield f"{printable(name):<26}{each.trips:>10,}{shares}{sums}"
        for name, flat in sorted(self.flat_fares.items()):
            yield (
                f"\nFlat fare {name}: {flat.charged:,} trips were charged its amount, "
                f"and the tariff gives it to {flat.both:,} of them ({_share(flat.both, flat.charged)}) "
                f"and to {flat.priced - flat.both:,} others."
            )
        for currency, name in self.amounts:
            if furthest := sorted(self._furthest[currency, name], reverse=True):
                yield f"\nThe largest differences in {printable(name)}:"
            for _, _, amount, receipt in furthest:
                lines = ", ".join(
                    f"{line.name} {format_amount(line.cents, currency)}" for line in receipt.lines
                )
                yield (
                    f"  row {receipt.row:,}, at {receipt.picked_up:%Y-%m-%d %H:%M}: "
                    f"charged {format_amount(amount.charged, currency)}, "
                    f"by the tariff {format_amount(amount.priced, currency)} ({lines})"
                )


def reasons(set_aside: Mapping[str, int]) -> str:
    return ", ".join(f"{reason}: {count:,}" for reason, count in set_aside.items())


def _share(part: int, whole: int) -> str:
    """Rounded down, so that 100.0% means all."""
    return f"{1000 * part // whole / 10:.1f}%" if whole else "-"
