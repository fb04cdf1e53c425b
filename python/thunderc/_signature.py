"""How a function describes its tensors."""

from typing import Any, NamedTuple


class TensorSpec(NamedTuple):
    """A tensor that a function takes or returns."""

    name: str
    dtype: str
    """As PyTorch spells it, less `torch.`."""
    shape: tuple[Any, ...]
    """Ints, and for a symbolic size its text, such as `"2*s0"`."""
    strides: tuple[Any, ...]
    """In elements. An argument with other strides is copied."""
    nbytes: int
    """From the first element to the end of the last; -1 with symbolic sizes."""
    written: bool
    """Whether the function writes to this argument."""
    view: bool
    """Whether this result is a view of an argument or of another result."""
