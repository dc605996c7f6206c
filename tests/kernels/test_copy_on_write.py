import random
import weakref

import numpy as np
from hypothesis import given

from cotally_server.trees.copy_on_write import CopyOnWrite
from tests import strategies

ITEMS = 40_000


@given(strategies.seeds)
def test_each_copy_keeps_its_values_for_as_long_as_it_is_held(seed):
    rng, copies, held = random.Random(seed), CopyOnWrite(), []
    array, right = np.zeros(ITEMS, np.int32), np.zeros(ITEMS, np.int32)
    for _ in range(40):
        size = len(array) + rng.choice([0, 0, 0, 5, 3000])
        first, second = (
            np.array(rng.sample(range(size), rng.choice([1, 9, 9, 4000]))) for _ in "ab"
        )
        copy, expected = (
            copies.copy(array, size, first),
            np.append(right, [0] * (size - len(right))),
        )
        copies.change(second)
        for values in (copy, expected):
            values[first] += 1
            values[second] += 2
        if rng.random() < 0.9:  # else the write failed
            array, right = copy, expected
        held = [each for each in [*held, (copy[1:], expected[1:])] if rng.random() < 0.3]
        assert all(np.array_equal(*each) for each in [(copy, expected), (array, right), *held])


def test_a_copy_that_nothing_holds_is_used_again():
    array, copies, buffers = np.zeros(ITEMS, np.int32), CopyOnWrite(), []
    for item in range(20):
        array = copies.copy(array, ITEMS, np.array([item]))
        buffers.append(weakref.ref(array.base))
    assert buffers[0]() is buffers[18]() is not None
