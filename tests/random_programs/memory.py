"""The oracle's buffers, which notice races and uses after a free."""

from contextlib import contextmanager
from dataclasses import dataclass

import numpy as np

from .values import POISON, require

MANY = object()


class Iterations:
    """What each iteration of one parallel loop has read and written."""

    def __init__(self):
        self.current, self.readers, self.writers = None, {}, {}

    def access(self, place, writes):
        me = self.current
        require(self.writers.get(place, me) == me)
        alone = self.readers.get(place, me) == me
        if writes:
            require(alone)
            self.writers[place] = me
        else:
            self.readers[place] = me if alone else MANY


class Memory:
    def __init__(self):
        self.buffers, self.loops = [], []

    def allocate(self, shape, data=POISON):
        """A view of a new row-major buffer."""
        buffer = Buffer(self, np.full(shape, data, np.int64).ravel())
        self.buffers.append(buffer)
        return View(buffer, np.arange(buffer.data.size).reshape(shape))

    @contextmanager
    def parallel(self):
        self.loops.append(Iterations())
        try:
            yield self.loops[-1]
        finally:
            self.loops.pop()

    def snapshot(self):
        """Returns a function that goes back to it."""
        self.buffers = [buffer for buffer in self.buffers if buffer.state != "freed"]
        saved = [(buffer, buffer.data.copy(), buffer.state) for buffer in self.buffers]

        def restore():
            self.buffers = [buffer for buffer, _, _ in saved]
            for buffer, data, state in saved:
                buffer.data, buffer.state = data, state

        return restore


@dataclass(eq=False)
class Buffer:
    memory: Memory
    data: np.ndarray
    state: str = "writable"
    """Or "frozen" or "freed"."""

    def access(self, cells, writes):
        require(self.state == "writable" if writes else self.state != "freed")
        for loop in self.memory.loops:
            for cell in cells.ravel().tolist():
                loop.access((self, cell), writes)


@dataclass
class View:
    """A memref: each of its `cells` is a position in the buffer."""

    buffer: Buffer
    cells: np.ndarray

    @property
    def shape(self):
        return self.cells.shape

    @property
    def overlaps_itself(self):
        return np.unique(self.cells).size < self.cells.size

    def overlaps(self, other):
        return self.buffer is other.buffer and np.isin(self.cells, other.cells).any()

    def through(self, change):
        return View(self.buffer, np.asarray(change(self.cells)))

    def read(self, at=...):
        cells = self.cells[at]
        self.buffer.access(cells, writes=False)
        return np.asarray(self.buffer.data[cells])

    def write(self, data, at=...):
        cells = self.cells[at]
        self.buffer.access(cells, writes=True)
        self.buffer.data[cells] = data

    def leave(self, state):
        require(self.buffer.state == "writable")
        self.buffer.state = state


def strided(flat, offset, sizes, strides):
    """The elements of `flat` that such a memref has."""
    positions = np.full(sizes, offset)
    for grid, stride in zip(np.indices(sizes), strides, strict=True):
        positions += grid * stride
    require(not positions.size or 0 <= positions.min() <= positions.max() < flat.size)
    return np.asarray(flat[positions])


def within(shape, at):
    for size, index in zip(shape, at, strict=True):
        require(0 <= index < size)
    return tuple(at)


def contents(array):
    """Of a tensor or a memref."""
    return array.read() if isinstance(array, View) else array
