"""Random programs of views, copies and in-place writes, on state and on temporaries."""

import copy
from types import SimpleNamespace

import torch

from random_graphs.writer import Writer


class WriteWriter(Writer):
    def source(self):
        shape = [self.random.randint(2, 4) for _ in range(self.pick(1, 2, 2, 3))]
        self.names = [self.add_member("state", torch.randn(shape)) for _ in range(self.pick(1, 2))]
        x = self.add_input(shape)
        self.scope = {"self": SimpleNamespace(**copy.deepcopy(self.members)), x: self.inputs[x][0]}
        self.define(f"{x} * 2")
        length = self.random.randint(6, 16)
        while len(self.lines) < length:
            name = self.pick(*self.names, *self.names[-2:])
            step = self.pick(self.view, self.view, self.compute, self.write, self.write)
            try:
                step(name, list(self.value(name).shape))
            except (RuntimeError, IndexError, ValueError):
                continue  # PyTorch refuses this step on this tensor
        outputs = self.random.sample(self.names, min(len(self.names), self.pick(1, 2, 3)))
        # Each state is read whole, so that a write that goes astray always shows.
        return self.module_source([*outputs, *(f"self.{name} + {x}" for name in self.members)])

    def value(self, code):
        return eval(code, {"torch": torch}, self.scope)

    def emit(self, line):
        exec(line, {"torch": torch}, self.scope)
        self.lines.append(line)

    def define(self, code):
        name = f"v{len(self.lines)}"
        self.emit(f"{name} = {code}")
        self.names.append(name)

    def operand(self, shape):
        """A fresh tensor, as PyTorch does not define a write that overlaps its source."""
        fits = [
            name for name in self.names if self.value(name).numel() >= torch.Size(shape).numel()
        ]
        return f"{self.pick(*fits)}.flatten()[:{torch.Size(shape).numel()}].reshape({shape}).sin()"

    def view(self, x, shape):
        axis, other = (self.random.randrange(len(shape)) for _ in range(2))
        start = self.random.randrange(shape[axis])
        self.define(
            self.pick(
                f"{x}.select({axis}, {start})",
                f"{x}[{':, ' * axis}{start}::{self.pick(1, 2)}]",
                f"{x}.narrow({axis}, 0, {start + 1})",
                f"{x}.transpose({axis}, {other})",
                f"{x}.permute({self.random.sample(range(len(shape)), len(shape))})",
                f"{x}.view(-1)",
                f"{x}.reshape({shape[::-1]})",
                f"{x}.unsqueeze({axis})" if len(shape) < 4 else f"{x}.squeeze()",
                f"{x}.chunk(2, {axis})[{self.pick(0, -1)}]",
                f"{x}.unbind({axis})[{start}]",
                f"{x}.contiguous()",
                f"{x}.detach()",
            )
        )

    def indices(self, size):
        return self.random.sample(range(size), self.random.randint(1, size))

    def compute(self, x, shape):
        rows = self.indices(shape[0])
        put = f"{x}.index_put((torch.tensor({rows}),), {self.operand([len(rows), *shape[1:]])})"
        self.define(self.pick(f"{x}.clone()", f"{x}.tanh()", f"{x} - {self.operand(shape)}", put))

    def write(self, x, shape):
        choices = [
            f"{x}.add_({self.operand(shape)})",
            f"{x}.copy_({self.operand(shape)})",
            f"{x}.mul_(-0.5)",
            f"{x}.relu_()",
            f"{x}.fill_(0.25)",
        ]
        if shape:
            axis = self.random.randrange(len(shape))
            rows = self.indices(shape[axis])
            values = self.operand([*shape[:axis], len(rows), *shape[axis + 1 :]])
            choices += [
                f"{x}[{':, ' * axis}torch.tensor({rows})] = {values}",
                f"{x}[{':, ' * axis}torch.tensor({rows})] += {values}",
                f"{x}.index_copy_({axis}, torch.tensor({rows}), {values})",
                f"{x}[{self.random.randrange(shape[0])}] = {self.operand(shape[1:])}",
            ]
        self.emit(self.pick(*choices))
