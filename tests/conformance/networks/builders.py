"""For each network, a function from its input size to (module, calibration calls, test calls)."""

from pathlib import Path
from typing import NamedTuple

import torch
import torchvision
from harness.weights import enliven, vary_norms
from torchvision.transforms import v2

from networks import sequence, vision

MINILM = "sentence-transformers/all-MiniLM-L6-v2"
IMAGENET = v2.Normalize((0.485, 0.456, 0.406), (0.229, 0.224, 0.225))


class Counts(NamedTuple):
    calibration: int
    test: int


def standardise(image):
    """Random weights are fitted to a few images, and would blow up on a much brighter one."""
    return (image - image.mean()) / image.std()


def photographs(side, counts, normalise=standardise):
    """Random crops of scikit-learn's two sample photographs."""
    from sklearn.datasets import load_sample_images

    sources = [torch.tensor(image).permute(2, 0, 1) / 255 for image in load_sample_images().images]
    crop = v2.Compose(
        [
            v2.RandomResizedCrop(side, scale=(0.2, 1)),
            v2.RandomHorizontalFlip(),
            normalise,
        ]
    )
    return torch.stack([crop(sources[index % 2]) for index in range(sum(counts))])


def _split(module, counts, *batches):
    calls = list(zip(*(batch.contiguous().split(1) for batch in batches), strict=True))
    return module.eval(), calls[: counts.calibration], calls[counts.calibration :]


def _random(module, batch, counts):
    return _split(enliven(module, [batch[:8]]), counts, batch)


def _torchvision(name, **options):
    def build(side, counts):
        module = torchvision.models.get_model(name, **options)
        for key, parameter in module.named_parameters():
            if key.endswith("layer_scale"):  # ConvNeXt's blocks start switched off
                parameter.data.uniform_(0.1, 0.5)
        return _random(module, photographs(side, counts), counts)

    return build


mobilenet_v2 = _torchvision("mobilenet_v2")
mobilenet_v3_small = _torchvision("mobilenet_v3_small")
efficientnet_b0 = _torchvision("efficientnet_b0")
shufflenet_v2 = _torchvision("shufflenet_v2_x0_5")
squeezenet = _torchvision("squeezenet1_1")
inception_v3 = _torchvision("inception_v3", aux_logits=False, init_weights=False)
convnext_tiny = _torchvision("convnext_tiny")
lraspp = _torchvision("lraspp_mobilenet_v3_large", weights_backbone=None)


def resnet18(side, counts):
    import timm

    module = timm.create_model("resnet18.a1_in1k", pretrained=True)
    return _split(module, counts, photographs(side, counts, IMAGENET))


def dinov2_small(side, counts):
    from transformers import AutoModel

    module = vision.ImageEncoder(AutoModel.from_pretrained("facebook/dinov2-small"), side)
    return _split(module, counts, photographs(side, counts, IMAGENET))


def deit_tiny(side, counts):
    import timm

    module = timm.create_model("deit_tiny_patch16_224", img_size=side)
    return _random(module, photographs(side, counts), counts)


def detector(side, counts):
    module, calibration, calls = _random(vision.Detector(side), photographs(side, counts), counts)
    # Sixty random layers are noisy. Gentle logits leave room for the test of the shared output.
    for branch in module.head.classes:
        branch[-1].weight.data /= 2
    return module, calibration, calls


def unet(side, counts):
    return _random(vision.UNet(), photographs(side, counts), counts)


def conformer(frames, counts):
    return _random(sequence.ConformerBlock(), torch.randn(sum(counts), frames, 64), counts)


def wav2letter(frames, counts):
    return _random(sequence.wav2letter(), torch.randn(sum(counts), 13, frames), counts)


def lstm(steps, counts):
    return _random(sequence.Recurrent(torch.nn.LSTM), torch.randn(sum(counts), steps, 10), counts)


def gru(steps, counts):
    return _random(sequence.Recurrent(torch.nn.GRU), torch.randn(sum(counts), steps, 10), counts)


def minilm(length, counts):
    from transformers import AutoModel, AutoTokenizer

    sentences = (Path(__file__).parent / "sentences.txt").read_text().splitlines()[: sum(counts)]
    tokens = AutoTokenizer.from_pretrained(MINILM)(
        sentences, padding="max_length", truncation=True, max_length=length, return_tensors="pt"
    )
    module = sequence.SentenceEncoder(AutoModel.from_pretrained(MINILM, add_pooling_layer=False))
    return _split(module, counts, tokens["input_ids"], tokens["attention_mask"])


def llama(context, _):
    """Each pass over the positions is a new text, which overwrites the cache."""
    module = sequence.Decoder(context)
    vary_norms(module)
    calls = [
        (torch.randint(module.embedding.num_embeddings, (1, 1)), torch.tensor([step % context]))
        for step in range(5 * context)
    ]
    return module.eval(), calls[context:], calls[:context]
