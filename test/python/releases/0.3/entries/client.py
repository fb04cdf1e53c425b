"""Uses what release 0.3 added to the Python package."""

import numpy as np
import pytest
import thunderc

X = np.float32([1, 1, 0, 0])


def use(path):
    library = thunderc.load(path, verify=False, operators={"old::negate": lambda x: -x})
    assert library.entries["add"](X, times=3) == 39
    fork, fresh = library.fork(), library.instance()
    library.reset()
    assert [each.state["total"].tolist() for each in (library, fork, fresh)] == [[10, 20], [13, 26], [10, 20]]

    def draw():
        library.seed(7)
        return library.entries["draw"]()[0].tolist()

    assert draw() == draw() == pytest.approx([-9.5, -19.5], abs=0.5)
    with pytest.raises(thunderc.GuardError):
        library.entries["add"](X, times=4)
    with pytest.raises(thunderc.ArgumentError):
        library.entries["add"](np.tile(X, 5), times=3)


def use_unpickled(library):
    assert library.entries["add"](X, times=3) == 48
