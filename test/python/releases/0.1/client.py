"""Uses release 0.1's Python package."""

import numpy as np
import pytest
import thunderc


def use(path):
    model = thunderc.load(path, threads=1)
    assert (model.target, model.arguments[2]) == ("cpu", int) and model.workspace_size >= 0
    assert isinstance(model.arguments[0], thunderc.TensorSpec) and model.arguments[3].written
    assert (model.results["top"].dtype, model.results["top"].shape) == ("float32", (2,))

    x, w, count = np.float32([[3, 1, 0], [4, 5, 6]]), np.float32([1, 2, 3]), np.array(5)
    result = model(x, w, 2, count)
    assert result["top"].tolist() == [3, 10] and count == 7
    assert result["more"][0].tolist() == [0, 2] and result["more"][1:] == [None, "text"]
    with pytest.raises(thunderc.ArgumentError, match=r"^x: "):
        model(w, w, 2, count)
