"""How a function describes its tensors."""

from typing import NamedTuple


class TensorSpec(NamedTuple):
    """A tensor that a function takes or returns."""

    name: str
    dtype: str
    """As PyTorch spells it, less `torch.`."""
    shape: tuple[int, ...]
    strides: tuple[int, ...]
    """In elements. An argument with other strides is copied."""
    nbytes: int
    """From the first element to the end of the last."""
    written: bool
    """Whether the function writes to this argument."""
    view: bool
    """Whether this result is a view of an argument or of another result."""
