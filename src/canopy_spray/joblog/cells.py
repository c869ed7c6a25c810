"""CSV bytes to arrays, a column at a time: a day's log has a hundred million cells."""

from contextlib import suppress

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from canopy_spray.base.arrays import Array

_LONGEST_NUMBER = 16


class Cells:
    """The lines that have `count` cells or more. The second cell takes any extra commas."""

    def __init__(self, lines: bytes, count: int, longest_word: int) -> None:
        self._longest_word = longest_word
        self._text = text = np.frombuffer(lines + bytes(longest_word), np.uint8)
        commas, ends = np.flatnonzero(text == ord(",")), np.flatnonzero(text == ord("\n"))
        starts, last = np.append(0, ends + 1)[:-1], np.searchsorted(commas, ends)
        first = np.append(0, last)[:-1]
        # Where a line break is spoilt, the second line's first cell is as long as the first's.
        if len(two := np.flatnonzero((last - first) // (count - 1) == 2)):
            breaks = commas[last[two] - count + 1] - (commas[first[two]] - starts[two]) - 1
            breaks = breaks[(breaks > starts[two]) & (last[two] - first[two] <= 2 * count - 1)]
            ends = np.sort(np.append(ends, breaks))
            starts, last = np.append(0, ends + 1)[:-1], np.searchsorted(commas, ends)
            first = np.searchsorted(commas, starts)
        self.lines = len(ends)
        whole = last - first >= count - 1
        inner = (commas[last[whole] - back] for back in range(count - 2, 0, -1))
        self._edges = [starts[whole] - 1, commas[first[whole]], *inner, ends[whole]]

    def numbers(self, column: int, decimals: int) -> Array:
        """NaN where a cell is empty, and infinity where it holds no number."""
        text, starts, ends = self._text, self._edges[column] + 1, self._edges[column + 1]
        is_negative, is_empty = text.take(starts) == ord("-"), starts == ends
        length = np.minimum(ends - starts - is_negative, _LONGEST_NUMBER + 1).astype(np.uint8)
        is_odd = (length < decimals + 2) | (length > _LONGEST_NUMBER)
        values, shortest = np.zeros(len(ends)), length.min(initial=_LONGEST_NUMBER)
        for place in range(int(length.max(initial=0)), 0, -1):
            characters = text.take(ends - place, mode="wrap")
            if place == decimals + 1:
                is_odd |= characters != ord(".")
                continue
            digits = characters - np.uint8(ord("0"))
            if place > shortest:
                digits *= length >= place
            is_odd |= digits > 9
            values *= 10
            values += digits
        values /= 10**decimals
        values[is_negative] *= -1
        values[is_odd], values[is_empty] = np.inf, np.nan
        # One cell in another form is damage. Many are another program's way of writing numbers.
        if len(odd := np.flatnonzero(is_odd & ~is_empty)) > 2:
            for row in odd.tolist():
                with suppress(ValueError):
                    values[row] = float(text[starts[row] : ends[row]].tobytes())
        return values

    def words(self, column: int) -> Array:
        """As byte strings. One that is too long, or holds a zero byte, matches no other."""
        starts, ends = self._edges[column] + 1, self._edges[column + 1]
        width = min(int((ends - starts).max(initial=1)), self._longest_word)
        letters = np.maximum(sliding_window_view(self._text, width)[starts], 1)
        letters *= np.arange(width) < (ends - starts)[:, None]
        return np.asarray(letters.view(f"S{width}")[:, 0])
