"""The table between words and their ids."""

from __future__ import annotations

from typing import Any

from tfbridge.errors import ConfigurationError


class CategoricalVocabulary:
    """Numbers each new category until it is frozen. The id 0 stands for all unknown ones."""

    def __init__(self, unknown_token: Any = "<UNK>", support_reverse: bool = True) -> None:
        # Scripts read these attributes, so they have 1.15's names.
        self._unknown_token, self._support_reverse = unknown_token, support_reverse
        self._freq: dict[Any, int] = {}
        self._freeze = False
        self._renumber([])

    def _renumber(self, categories: list[Any]) -> None:
        self._reverse_mapping = [self._unknown_token, *categories]
        self._mapping = {category: number for number, category in enumerate(self._reverse_mapping)}

    def __len__(self) -> int:
        return len(self._mapping)

    def freeze(self, freeze: bool = True) -> None:
        self._freeze = freeze

    def get(self, category: Any) -> int:
        if not (self._freeze or category in self._mapping):
            self._mapping[category] = len(self)
            self._reverse_mapping.append(category)
        return self._mapping.get(category, 0)

    def add(self, category: Any, count: int = 1) -> None:
        if self.get(category):
            self._freq[category] = self._freq.get(category, 0) + count

    def trim(self, min_frequency: int, max_frequency: int = -1) -> None:
        """Keep what was seen strictly between the two counts, and renumber it, commonest first."""
        ceiling = max_frequency if max_frequency > 0 else float("inf")
        counts = {word: n for word, n in self._freq.items() if min_frequency < n < ceiling}
        self._renumber(sorted(counts, key=lambda w: (-counts[w], isinstance(w, str), w)))
        self._freq = counts

    def reverse(self, class_id: int) -> Any:
        if not self._support_reverse:
            raise ConfigurationError("reverse needs a vocabulary made with support_reverse=True.")
        return self._reverse_mapping[class_id]
