"""Random weights that exercise a compiler as trained ones would."""

import torch
from torch import nn

NORMS = (nn.modules.batchnorm._NormBase, nn.LayerNorm, nn.GroupNorm, nn.RMSNorm)


@torch.no_grad()
def vary_norms(module):
    """A fresh norm has gain 1, bias 0, mean 0 and variance 1, which would hide a lost term."""
    spans = {
        "weight": (0.7, 1.3),
        "bias": (-0.3, 0.3),
        "running_mean": (-0.5, 0.5),
        "running_var": (0.5, 2),
    }
    for norm in module.modules():
        for name, span in spans.items():
            if isinstance(norm, NORMS) and getattr(norm, name, None) is not None:
                getattr(norm, name).uniform_(*span)
