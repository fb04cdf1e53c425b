"""Loops and branches as statements: what they compute, and their FX text.

A graph uses outer names directly. In the text those become the operator's additional operands.
"""

from dataclasses import dataclass, replace

from .program import Name, class_lines


@dataclass
class Graph:
    parameters: list[Name]
    statements: list
    results: list[Name]

    @property
    def captures(self):
        own = {*self.parameters, *(name for statement in self.statements for name in statement.names)}
        used = [*(name for statement in self.statements for name in statement.inputs), *self.results]
        return [name for name in used if name not in own]

    def smaller(self):
        """Graphs that lack a statement which nothing uses."""
        for index, statement in enumerate(self.statements):
            before, after = self.statements[:index], self.statements[index + 1 :]
            needed = {*self.results, *(name for later in after for name in later.inputs)}
            if not needed.intersection(statement.names):
                yield replace(self, statements=before + after)
            elif isinstance(statement, Control):
                for smaller in statement.smaller():
                    yield replace(self, statements=[*before, smaller, *after])


@dataclass
class Control:
    names: list[Name]
    graphs: list[Graph]
    operands: list[Name]

    family = "control"

    @property
    def captures(self):
        return list(dict.fromkeys(name for graph in self.graphs for name in graph.captures))

    @property
    def inputs(self):
        return self.operands + self.captures

    @property
    def writes(self):
        return any(statement.writes for graph in self.graphs for statement in graph.statements)

    def smaller(self):
        for index, graph in enumerate(self.graphs):
            for smaller in graph.smaller():
                yield replace(self, graphs=[*self.graphs[:index], smaller, *self.graphs[index + 1 :]])

    def graph_name(self, index):
        return f"{self.names[0]}_graph_{index}"

    def classes(self):
        return [
            line
            for index, graph in enumerate(self.graphs)
            for line in class_lines(
                self.graph_name(index), graph.parameters + self.captures, graph.statements, graph.results
            )
        ]

    def call_lines(self, operator, arguments, skipped=0):
        graphs = ", ".join(f"self.{self.graph_name(index)}" for index in range(len(self.graphs)))
        results = f"{self.names[0]}_all"
        call = f"torch.ops.higher_order.{operator}({arguments.format(graphs=graphs)}, {self.captures})"
        items = [f"{name} = {results}[{index}]" for index, name in enumerate(self.names, skipped)]
        return [f"{results} = {call}", *items]


class Cond(Control):
    """Its one operand is the predicate."""

    def evaluate(self, reference):
        return reference.call(self.graphs[0 if reference.values[self.operands[0]] else 1], [])

    def lines(self):
        return self.call_lines("cond", f"{self.operands[0]}, {{graphs}}")


@dataclass
class While(Control):
    """Its graphs, a test and a body, take the number of the iteration before the carries.

    The body does not return that. In the text it is a carry too: an int, or else a tensor.
    """

    counts_in_int: bool

    def evaluate(self, reference):
        test, body = self.graphs
        carries = [reference.values[name] for name in self.operands]
        count = 0
        while reference.call(test, [reference.constant(count), *carries])[0]:
            carries = reference.advance(carries, reference.call(body, [reference.constant(count), *carries]))
            count += 1
        return carries

    def classes(self):
        lines = []
        for index, graph in enumerate(self.graphs):
            counter, *carries = graph.parameters
            if self.counts_in_int:
                before = [f"{counter} = torch.ops.aten.scalar_tensor.default(i, dtype = torch.int64)"]
                before += ["after = i + 1"]
            else:
                before = [f"{counter} = i", "after = torch.ops.aten.add.Tensor(i, 1)"]
            result = [Name("after"), *graph.results] if index else graph.results[0]
            parameters = ["i", *carries, *self.captures]
            lines += class_lines(self.graph_name(index), parameters, graph.statements, result, before)
        return lines

    def lines(self):
        start = "0" if self.counts_in_int else "torch.ops.aten.zeros.default([], dtype = torch.int64)"
        return self.call_lines("while_loop", f"{{graphs}}, {[Name(start), *self.operands]}", skipped=1)


@dataclass
class Scan(Control):
    """With no carries it is a map."""

    carries: int

    def evaluate(self, reference):
        operands = [reference.values[name] for name in self.operands]
        carries, outputs = operands[: self.carries], []
        for rows in reference.rows(operands[self.carries :]):
            results = reference.call(self.graphs[0], [*carries, *rows])
            carries = reference.advance(carries, results)
            outputs.append(results[self.carries :])
        count = len(self.names) - self.carries
        return carries + [reference.stack([rows[k] for rows in outputs]) for k in range(count)]

    def lines(self):
        inits, xs = self.operands[: self.carries], self.operands[self.carries :]
        if inits:
            return self.call_lines("scan", f"{{graphs}}, {inits}, {xs}")
        return self.call_lines("map_impl", f"{{graphs}}, {xs}")
