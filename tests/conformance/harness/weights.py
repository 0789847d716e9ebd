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


@torch.no_grad()
def enliven(module, batch):
    """Rescales random weights, layer by layer, so that activations on `batch` stay near 1.

    As initialised, a deep network's activations fade until its output is only its last bias. Merely
    normalised, it is chaotic, and amplifies rounding as no trained network does. So filters here
    lean to low frequencies, and batch norms keep most values on the open side of the activation.
    """

    def rescale(layer, _, output):
        spread = output.std()
        for parameter in layer.parameters(recurse=False):
            parameter /= spread
        return output / spread

    def fit_statistics(norm, inputs):
        channels = inputs[0].transpose(0, 1).flatten(1)
        norm.running_mean.copy_(channels.mean(1))
        norm.running_var.copy_(channels.var(1) + channels.var(1).mean() / 2)
        norm.bias += 1

    vary_norms(module)
    hooks = []
    for layer in module.modules():
        if isinstance(layer, nn.Linear | nn.modules.conv._ConvNd) and layer.weight.requires_grad:
            taps = [1] * (layer.weight.dim() - 2)
            layer.weight.normal_(std=0.5).add_(torch.randn(*layer.weight.shape[:2], *taps))
            layer.weight /= layer.weight[0].numel() ** 0.5
            if layer.bias is not None:
                layer.bias.uniform_(-0.2, 0.2)
            hooks.append(layer.register_forward_hook(rescale))
        elif isinstance(layer, nn.modules.batchnorm._BatchNorm):
            hooks.append(layer.register_forward_pre_hook(fit_statistics))
    module.eval()(*batch)
    for hook in hooks:
        hook.remove()
    return module
