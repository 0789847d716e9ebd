"""What both kinds of random model share: names, weights, inputs and the text of the module."""

import random

import torch

CALIBRATION_CALLS = 16


class Writer:
    def __init__(self, seed):
        self.random = random.Random(seed)
        torch.manual_seed(seed)
        self.members, self.inputs, self.lines = {}, {}, []

    def pick(self, *choices):
        return self.random.choice(choices)

    def add_member(self, prefix, value):
        """A weight ("w") or a buffer ("state"). Returns how the source refers to it."""
        name = f"{prefix}{len(self.members)}"
        self.members[name] = value
        return f"self.{name}"

    def add_input(self, shape):
        name = f"x{len(self.inputs)}"
        self.inputs[name] = [torch.rand(shape) * 4 - 2 for _ in range(CALIBRATION_CALLS)]
        return name

    @property
    def calls(self):
        return list(zip(*self.inputs.values(), strict=True))

    def module_source(self, outputs):
        """The members are declared empty, to be loaded from `self.members`."""
        lines = [
            "import torch",
            "import torch.nn.functional as F",
            "class Random(torch.nn.Module):",
            "    def __init__(self):",
            "        super().__init__()",
        ]
        for name, value in self.members.items():
            kind = "Parameter" if name.startswith("w") else "Buffer"
            lines.append(f"        self.{name} = torch.nn.{kind}(torch.empty({list(value.shape)}))")
        lines.append(f"    def forward(self, {', '.join(self.inputs)}):")
        lines += [f"        {line}" for line in (*self.lines, f"return {', '.join(outputs)}")]
        return "\n".join(lines) + "\n"
