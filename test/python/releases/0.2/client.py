"""Uses what release 0.2 added to the Python package."""

import numpy as np
import pytest
import thunderc


def use(path):
    x = np.float32([[3, 1, 0], [4, 5, 6]])
    for model in thunderc.load(path), thunderc.load(path, weights=f"{path}.weights"):
        assert list(model.symbols) == ["batch"] and model.workspace_size_for(x) >= 0
        assert [model(rows)[0].tolist() for rows in (x, x[1:])] == [[10, 64], [64]]
    with pytest.raises(thunderc.LoadError):
        thunderc.load(path, weights=path)
