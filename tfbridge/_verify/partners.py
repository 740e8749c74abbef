"""Pairs the script's variables with the recorded ones, as they come into being."""

from __future__ import annotations

from typing import Collection, Iterable, Mapping, Sequence

from tfbridge._base.pairing import Entry, kind_of, listing, pair, unpaired
from tfbridge._verify.trace import RecordedVariable
from tfbridge.errors import ComparisonError, PairingError

OPTION = "--map RECORDED=NAME"


def check_names(names: Iterable[str], known: Sequence[str], side: str) -> None:
    for unknown in set(names).difference(known):
        raise ComparisonError(f"--map names {unknown!r}, but the {side} has {listing(known, 40)}.")


class Partners:
    """Variables go by their places in the two lists."""

    def __init__(
        self,
        recorded: Sequence[RecordedVariable],
        own: Sequence[RecordedVariable],
        names: Mapping[str, str],
        step_counters: Collection[int],
    ) -> None:
        self._recorded, self._own, self._names = recorded, own, names
        self._step_counters = step_counters
        self.recorded_of: dict[int, int] = {}
        # The doubt that has left weights unpaired, if any has.
        self.doubt: PairingError | None = None

    def pair(self, known: Collection[int], present: Collection[int], is_strict: bool) -> None:
        """`known` are the recorded ones so far. If it is strict, each weight needs a partner."""
        taken = set(self.recorded_of.values())
        old = [number for number in sorted(known) if number not in taken]
        new = [number for number in sorted(present) if number not in self.recorded_of]
        if not new:
            return
        self._pair_others(
            *(_others(side, own) for side, own in ((old, self._recorded), (new, self._own)))
        )
        old_weights, new_weights = _weights(old, self._recorded), _weights(new, self._own)
        try:
            pairs = pair(list(old_weights), list(new_weights), self._names, OPTION)
        except PairingError as error:  # It may be clear by the first step, when all of them exist.
            self.doubt = error
            if is_strict:
                raise
            return
        self.doubt = None
        self.recorded_of.update((new_weights[b], old_weights[a]) for a, b in pairs.items())
        left_old, left_new = unpaired(list(old_weights), list(new_weights), pairs)
        if is_strict and left_new:
            raise PairingError(
                f"Variables are left unpaired. In the recording: {listing(left_old)}. In the "
                f"script: {listing(left_new)}. Both need the same variables, of the same shapes."
            )

    def pair_next(self, known: Collection[int], number: int) -> None:
        """A layer that is built by its first call needs its values before the next one exists."""
        taken, own = set(self.recorded_of.values()), self._own[number]
        free = _weights([n for n in sorted(known) if n not in taken], self._recorded)
        alike = [entry for entry in free if kind_of(entry) == kind_of(Entry(own.name, own.shape))]
        named = [entry for entry in alike if self._names.get(entry.name, entry.name) == own.name]
        unnamed = [entry for entry in alike if entry.name not in self._names]
        if own.is_weight and (named or unnamed):
            self.recorded_of[number] = free[(named or unnamed)[0]]

    def _pair_others(self, old: list[int], new: list[int]) -> None:
        """Counters and untrained scalars need no partner: a port may keep them in Python."""

        def fit(a: int, b: int) -> bool:
            x, y = self._recorded[a], self._own[b]
            return x.shape == y.shape and x.dtype[:3] == y.dtype[:3]

        def is_namesake(a: int, b: int) -> bool:
            x, y = self._recorded[a].name, self._own[b].name
            return self._names.get(x, x) == y or (
                x not in self._names and x.rpartition("/")[2] == y.rpartition("/")[2]
            )

        for is_exact in (True, False):
            for a in list(old):
                wanted = self._names.get(self._recorded[a].name, self._recorded[a].name)
                found = [b for b in new if fit(a, b) and is_namesake(a, b)]
                found = [b for b in found if self._own[b].name == wanted or not is_exact]
                if len(found) == 1:
                    self.recorded_of[found[0]] = a
                    old.remove(a)
                    new.remove(found[0])
        # A port keeps the step counter in its optimizer, so that is paired by its name alone.
        old = [number for number in old if number not in self._step_counters]
        if len(old) == len(new) and all(map(fit, old, new)):
            self.recorded_of.update(zip(new, old))


def _weights(numbers: Sequence[int], variables: Sequence[RecordedVariable]) -> dict[Entry, int]:
    return {Entry(*variables[n][:2]): n for n in numbers if variables[n].is_weight}


def _others(numbers: Sequence[int], variables: Sequence[RecordedVariable]) -> list[int]:
    return [number for number in numbers if not variables[number].is_weight]
