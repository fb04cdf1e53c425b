import os
from collections.abc import Callable, Mapping
from typing import Any, final

@final
class Function:
    """A compiled program. `thunderc.load` makes one."""

    def __new__(
        cls,
        path: str | os.PathLike[str],
        threads: int,
        weights: bytes = b"",
        verify: bool = True,
        operators: Mapping[str, Callable[..., Any]] | None = None,
        origin: object = None,
        /,
    ) -> Function: ...
    def __call__(self, /, *args: Any, **kwargs: Any) -> Any: ...
    def bind(self, source: object, /) -> Callable[..., Any]:
        """Returns a function that takes only the original arguments, and reads the captures from `source`."""

    @property
    def entries(self) -> Mapping[str, Function]:
        """The library's functions, by name. They share this object's state."""

    @property
    def state(self) -> Mapping[str, Any]:
        """The buffers that the entries write to, by name. Each tensor is the state itself, not a copy."""

    def seed(self, seed: int, /) -> None:
        """Starts its random numbers anew. Until then each call gets a seed from PyTorch, or the system."""

    def reset(self) -> None:
        """Returns the state to its saved values."""

    def instance(self) -> Function:
        """An object with the same code and weights, and a state of its own that has the saved values."""

    def fork(self) -> Function:
        """The same, with a copy of the present state."""

    @property
    def captures(self) -> tuple[str, ...]:
        """The paths of the further arguments that a prologue reaches."""

    @property
    def arguments(self) -> tuple[Any, ...]:
        """What a call takes: a TensorSpec for a tensor, a type for a number, `...` for anything."""

    @property
    def results(self) -> Any:
        """What a call returns, described in the same way."""

    @property
    def workspace_size(self) -> int:
        """The bytes that a call needs for intermediate values; 0 if that depends on symbolic sizes."""

    def workspace_size_for(self, *args: Any) -> int:
        """The same, for a call with these arguments. It checks them as a call would, and runs nothing."""

    def take_verdict(self) -> None:
        """Raises the first error that replays of captured calls have met. Wait for those replays first."""

    @property
    def symbols(self) -> dict[str, tuple[int, int]]:
        """The least and the greatest value of each symbolic size."""

    @property
    def target(self) -> str:
        """What it was compiled for: `cpu` or `cuda`."""

    @property
    def _has_weights_file(self) -> bool:
        """Whether its weights are external."""
