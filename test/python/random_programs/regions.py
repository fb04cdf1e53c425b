"""Recipes for loops and branches.

A body is first grown in line, as its first iteration, and then cut out of the program.
"""

import contextlib

import torch

from .control import Cond, Graph, Scan, While
from .reference import Reference, Unreliable, require

DEEPEST = 3
MAX_ROWS = 20
# Bodies run many times in eager.
MAX_CARRIED_ELEMENTS = 140_000


@contextlib.contextmanager
def graph_of(g, may_write):
    """Collects the statements that are added. The first ones, which make the parameters, are dropped."""
    require(g.depth < DEEPEST)
    graph = Graph([], [], [])
    start, could_write = len(g.program.statements), g.may_write
    g.depth, g.may_write = g.depth + 1, may_write
    try:
        yield graph
    finally:
        g.depth, g.may_write = g.depth - 1, could_write
        added = g.program.statements[start:]
        del g.program.statements[start:]
        graph.statements = [statement for statement in added if statement.names[0] not in graph.parameters]
        for statement in added:
            for name in statement.names:
                g.reference.values.pop(name, None)
        if any(statement.writes for statement in added):
            g.reference = Reference(g.program)


def contiguous_clone(g, x):
    return g.call("clone.default", x, memory_format=torch.contiguous_format)


def add(g, statement):
    """The strides of eager's results depend on the path, so the program goes on with copies."""
    try:
        g.reference.run(statement)
    except Unreliable:
        g.reference = Reference(g.program)
        raise
    g.program.statements.append(statement)
    g.hidden.update(statement.names)
    for name in statement.names:
        order = list(range(g[name].dim()))
        if g.chance(0.1):
            continue
        if g.chance(0.7):
            contiguous_clone(g, name)
            continue
        g.shuffle(order)
        turned = g.call("permute.default", name, order)
        g.hidden.add(turned)
        g.call("permute.default", contiguous_clone(g, turned), sorted(order, key=order.__getitem__))


def fresh_names(g, count):
    return [g.fresh_name("r") for _ in range(count)]


def operands(g, names, may_write):
    """A loop that writes may not be given tensors that share memory."""
    return [contiguous_clone(g, name) for name in names] if may_write else names


def carried(g, may_write):
    inits = [g.pick(lambda tensor: tensor.numel() <= MAX_CARRIED_ELEMENTS)]
    for _ in range(g.choice([0, 1, 1, 2])):
        inits.append(g.tensor(g[inits[0]].shape, g[inits[0]].dtype) if g.chance(0.6) else g.pick())
    return operands(g, inits, may_write)


def like(g, model, made):
    """A new tensor that can take the place of `model`, computed from some of those that were `made`."""
    shape, dtype = g[model].shape, g[model].dtype
    same = [name for name in made if g[name].shape == shape] or [model]
    result = same[-1] if g.chance(0.5) else g.choice(same)
    with contextlib.suppress(Unreliable):
        if made and g.chance(0.6):
            other = g.choice(made[-3:])
            if g[other].shape != shape:
                other = g.call("amax.default", other)
            result = g.call(g.choice(["add.Tensor", "sub.Tensor", "maximum.default"]), result, other)
    if g.may_write or g.chance(0.3):
        return g.call("_to_copy.default", result, dtype=dtype, memory_format=torch.contiguous_format)
    return g.call("_to_copy.default", result, dtype=dtype)


def grow_body(g, before):
    """Gives the tensors that the graph has, beyond the names `before`."""
    g.grow(g.choice([0, 1, 2, 3, 5]))
    return [name for name in g.visible(lambda _: True) if name not in before]


def update_row(g, cache, position):
    """Reads and writes rows of a carry at a position that moves, as a decoder does."""
    require(g[cache].dim() > 0)
    dim = g.randrange(g[cache].dim())
    require(g[cache].shape[dim] > 0)

    def index():
        moved = g.call("add.Scalar", g.call("unsqueeze.default", position, 0), g.randint(0, 1))
        return g.call("remainder.Scalar", moved, g[cache].shape[dim])

    row = g.call("index_select.default", cache, dim, index())
    row = g.tensor(g[row].shape, g[row].dtype) if g.chance(0.5) else g.call("add.Tensor", row, row)
    g.call("index_put.default", cache, [None] * dim + [index()], row)


def is_positive(g):
    x = g.pick(lambda tensor: not tensor.is_complex() and tensor.numel() > 0)
    return g.call("gt.Scalar", g.call(g.choice(["amax.default", "amin.default"]), x), g.randint(-2, 1))


def cond(g):
    predicate = is_positive(g) if g.chance(0.5) else g.argument(g.choice([[], [1]]), torch.bool)
    models = [g.pick() for _ in range(g.randint(1, 2))]
    may_write = g.may_write and g.chance(0.3)
    graphs = []
    for _ in range(2):
        with graph_of(g, may_write) as graph:
            before = set(g.reference.values)
            if g.chance(0.3):
                update_row(g, models[0], g.indices([], 0, 9))
            made = grow_body(g, before)
            graph.results = [like(g, model, made) for model in models]
        graphs.append(graph)
    add(g, Cond(fresh_names(g, len(models)), graphs, [predicate]))


def while_loop(g):
    may_write = g.may_write and g.chance(0.3)
    inits = carried(g, may_write)
    limit = g.indices([], 0, 5)
    g.hidden.update([limit, *inits] if may_write else [limit])

    def parameters():
        counter = g.call("zeros.default", [], dtype=torch.int64)
        return [counter, *(g.call("alias.default", init) for init in inits)]

    with graph_of(g, may_write=False) as test:
        test.parameters = parameters()
        if g.chance(0.5):
            holds = g.call("lt.Tensor", test.parameters[0], limit)
        else:
            holds = g.call("lt.Scalar", test.parameters[0], g[limit].item())
        if g.chance(0.25):
            g.hidden.add(holds)
            holds = g.call("logical_and.default", holds, is_positive(g))
        test.results = [holds]
    with graph_of(g, may_write) as body:
        before = set(g.reference.values)
        counter, *carries = body.parameters = parameters()
        if may_write:
            g.hidden.add(counter)
        if g.chance(0.3):
            update_row(g, g.choice(carries), counter)
        made = grow_body(g, before)
        body.results = [like(g, carry, made) for carry in carries]
    g.hidden.difference_update(inits)
    add(g, While(fresh_names(g, len(inits)), [test, body], inits, counts_in_int=g.chance(0.5)))


def scan(g):
    may_write = g.may_write and g.chance(0.3)
    xs = [g.pick(lambda tensor: tensor.dim() > 0 and 0 < len(tensor) <= MAX_ROWS)]
    if g.chance(0.3):
        xs.append(g.tensor([len(g[xs[0]]), *g.shape(g.randint(0, 1))]))
    xs = operands(g, xs, may_write)
    inits = []
    if g.chance(0.3):
        inits = carried(g, may_write)
    elif g.chance(0.6):
        inits = operands(g, [g.tensor(g[xs[0]].shape[1:], g[xs[0]].dtype)], may_write)

    with graph_of(g, may_write) as body:
        before = set(g.reference.values)
        carries = [g.call("alias.default", init) for init in inits]
        body.parameters = carries + [g.call("select.int", x, 0, 0) for x in xs]
        if may_write:
            g.hidden.update(inits + xs)
        made = grow_body(g, before)
        outputs = made[-2:] if g.chance(0.3) else made[-1:]
        body.results = [like(g, name, made) for name in carries]
        body.results += [contiguous_clone(g, name) for name in outputs]
    g.hidden.difference_update(inits + xs)
    add(g, Scan(fresh_names(g, len(body.results)), [body], inits + xs, carries=len(inits)))


RECIPES = [while_loop, while_loop, cond, scan]
