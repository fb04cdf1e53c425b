"""Runs a function eagerly and writes down its operators as FX prints them, far faster than make_fx."""

import itertools
import subprocess
from contextlib import nullcontext
from functools import cache

import torch
from thunderc._compiler import find_compiler
from torch.utils._dtype_abbrs import dtype_abbrs
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

THUNDERC = find_compiler()
serial = itertools.count()
NOT_DENSE = "a sparse or nested tensor"


@cache
def listed_operators():
    table = subprocess.check_output([THUNDERC, "--list-operations"], text=True)
    rows = (line.split("|") for line in table.splitlines() if "`" in line)
    return {row[1].strip(" `"): row[2].replace(",", " ").split() for row in rows}


def is_accepted(operator):
    name, _, overload = str(operator).rpartition(".")
    writes_out = any(argument.is_out for argument in operator._schema.arguments)
    if name in listed_operators():
        return overload in listed_operators()[name] or writes_out
    pure = (
        name.replace(".__i", ".__") if name.endswith("__") else name.removesuffix("_").removesuffix("_copy")
    )
    return pure in listed_operators()


def is_dense(x):
    return x.layout == torch.strided and not x.is_nested


def moved_to(storage, x):
    moved = torch.empty(0, dtype=x.dtype).set_(storage, x.storage_offset(), x.shape, x.stride())
    torch._C._set_conj(moved, x.is_conj())
    torch._C._set_neg(moved, x.is_neg())
    return moved


def random_state():
    return torch.get_rng_state().numpy().tobytes()


class Recording(TorchDispatchMode):
    """One call's operators. Names are unique among all recordings, so that many can share a trace."""

    def __init__(self, function, decomposed):
        super().__init__()
        self.lines = []
        self.parameters = []
        # What the parameters held before the call, and the tensors that eager worked on.
        self.before, self.after = [], []
        self.missing = set()
        # The operator that raised, and what it raised.
        self.failed = self.error = None
        self.outputs = []
        # Whether it drew random numbers, which dropout with p=0, for one, does not.
        self.draws = False
        self._names, self._storages = {}, {}
        # Without autograd, composite operators arrive whole, as torch.export leaves them.
        with nullcontext() if decomposed else torch.inference_mode(), self:
            try:
                self.outputs = tree_leaves(function())
            except Exception as error:
                self.error = error
        self.outputs = [x for x in self.outputs if x is not None and id(x) in self._names]
        self.results = [self._spell(x) for x in self.outputs]

    def __torch_dispatch__(self, operator, types, args=(), kwargs=None):
        kwargs = kwargs or {}
        if not is_accepted(operator):
            with self:
                if (result := operator.decompose(*args, **kwargs)) is not NotImplemented:
                    return result
            self.missing.add(str(operator))
        spelled = [*map(self._spell, args), *(f"{key} = {self._spell(x)}" for key, x in kwargs.items())]
        name = f"t{next(serial)}"
        self.lines.append(f"{name} = torch.ops.{operator}({', '.join(spelled)})")
        self.failed = operator
        state = random_state() if torch.Tag.nondeterministic_seeded in operator.tags else None
        result = operator(*args, **kwargs)
        self.failed = None
        self.draws |= state is not None and state != random_state()
        if not all(is_dense(x) for x in tree_leaves(result) if torch.is_tensor(x)):
            self.missing.add(NOT_DENSE)
        if isinstance(result, (list, tuple)):
            for k, item in enumerate(result):
                self.lines.append(f"{name}_{k} = {name}[{k}]")
                self._names[id(item)] = f"{name}_{k}", item
        else:
            self._names[id(result)] = name, result
        return result

    def _spell(self, value):
        if isinstance(value, torch.Tensor):
            if id(value) not in self._names:
                self._declare(value)
            return self._names[id(value)][0]
        if isinstance(value, (list, tuple)):
            return f"[{', '.join(map(self._spell, value))}]"
        return repr(value)

    def _declare(self, x):
        name = f"p{next(serial)}"
        self._names[id(x)] = name, x
        if x.is_meta or not is_dense(x):
            self.missing.add("a tensor with no memory" if x.is_meta else NOT_DENSE)
            return
        self.parameters.append(f'{name}: "{dtype_abbrs[x.dtype]}{list(x.shape)}{list(x.stride())}cpu"')
        storage = x.untyped_storage()
        with torch.inference_mode(False):
            if storage._cdata not in self._storages:
                self._storages[storage._cdata] = storage.clone()
            self.before.append(moved_to(self._storages[storage._cdata], x))
        self.after.append(x)


def trace_of(recordings):
    """The text, and for each of its lines the recording that wrote it."""
    parameters = ", ".join(["self", *(parameter for r in recordings for parameter in r.parameters)])
    lines = [("class GraphModule(torch.nn.Module):", None), (f"    def forward({parameters}):", None)]
    lines += [(f"        {line}", r) for r in recordings for line in r.lines]
    lines.append((f"        return [{', '.join(name for r in recordings for name in r.results)}]", None))
    text, owners = zip(*lines, strict=True)
    return "\n".join(text) + "\n", owners
