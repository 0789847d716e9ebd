"""Networks for speech and text."""

import torch
import torch.nn.functional as F
from torch import nn


class ConformerBlock(nn.Module):
    def __init__(self, width=64, heads=4, kernel=15):
        super().__init__()

        def feed_forward():
            return nn.Sequential(
                nn.LayerNorm(width),
                nn.Linear(width, 4 * width),
                nn.SiLU(),
                nn.Dropout(0.1),
                nn.Linear(4 * width, width),
            )

        self.first, self.second = feed_forward(), feed_forward()
        self.attention = nn.MultiheadAttention(width, heads, batch_first=True)
        self.convolution = nn.Sequential(
            nn.Conv1d(width, 2 * width, 1),
            nn.GLU(1),
            nn.Conv1d(width, width, kernel, padding=kernel // 2, groups=width),
            nn.BatchNorm1d(width),
            nn.SiLU(),
            nn.Conv1d(width, width, 1),
        )
        self.norms = nn.ModuleList(nn.LayerNorm(width) for _ in range(3))

    def forward(self, x):
        x = x + 0.5 * self.first(x)
        y = self.norms[0](x)
        x = x + self.attention(y, y, y, need_weights=False)[0]
        x = x + self.convolution(self.norms[1](x).transpose(1, 2)).transpose(1, 2)
        return self.norms[2](x + 0.5 * self.second(x))


def wav2letter(features=13, letters=40):
    layers = [
        nn.Conv1d(features, 250, 48, 2, 23),
        *(nn.Conv1d(250, 250, 7, padding=3) for _ in range(7)),
        nn.Conv1d(250, 2000, 32, padding=16),
        nn.Conv1d(2000, 2000, 1),
        nn.Conv1d(2000, letters, 1),
    ]
    steps = (step for layer in layers for step in (layer, nn.ReLU(inplace=True)))
    return nn.Sequential(*steps, nn.LogSoftmax(1))


class Recurrent(nn.Module):
    def __init__(self, kind, features=10, width=32, classes=12):
        super().__init__()
        self.layers = kind(features, width, num_layers=2, batch_first=True)
        self.classifier = nn.Linear(width, classes)

    def forward(self, x):
        return self.classifier(self.layers(x)[0][:, -1])


class SentenceEncoder(nn.Module):
    """A BERT with the mean over its tokens, scaled to length 1."""

    def __init__(self, bert):
        super().__init__()
        self.bert = bert

    def forward(self, input_ids, attention_mask):
        states = self.bert(input_ids=input_ids, attention_mask=attention_mask).last_hidden_state
        weights = attention_mask.unsqueeze(-1).float()
        return F.normalize((states * weights).sum(1) / weights.sum(1).clamp(min=1e-9), dim=1)


class CachedAttention(nn.Module):
    """Grouped-query attention for one token, with rotary positions and a key-value cache."""

    def __init__(self, context, width, heads=4, shared_heads=2):
        super().__init__()
        self.size = width // heads
        self.query, self.out = (nn.Linear(width, width, bias=False) for _ in range(2))
        self.key, self.value = (
            nn.Linear(width, shared_heads * self.size, bias=False) for _ in range(2)
        )
        angles = torch.arange(context)[:, None] / 10000 ** (
            torch.arange(0, self.size, 2) / self.size
        )
        self.register_buffer("cos", angles.cos().repeat(1, 2), persistent=False)
        self.register_buffer("sin", angles.sin().repeat(1, 2), persistent=False)
        self.register_buffer("keys", torch.zeros(1, shared_heads, context, self.size))
        self.register_buffer("values", torch.zeros(1, shared_heads, context, self.size))

    def rotate(self, x, position):
        first, second = x.chunk(2, -1)
        return x * self.cos[position] + torch.cat([-second, first], -1) * self.sin[position]

    def forward(self, x, position):
        query, key, value = (
            layer(x).unflatten(-1, (-1, self.size)).transpose(1, 2)
            for layer in (self.query, self.key, self.value)
        )
        self.keys[:, :, position] = self.rotate(key, position)
        self.values.index_copy_(2, position, value)
        seen = torch.arange(self.keys.shape[2]) <= position[:, None]
        mixed = F.scaled_dot_product_attention(
            self.rotate(query, position), self.keys, self.values, seen, enable_gqa=True
        )
        return self.out(mixed.transpose(1, 2).flatten(2))


class DecoderLayer(nn.Module):
    def __init__(self, context, width):
        super().__init__()
        self.attention_norm, self.gate_norm = nn.RMSNorm(width, 1e-5), nn.RMSNorm(width, 1e-5)
        self.attention = CachedAttention(context, width)
        self.gate, self.up = (nn.Linear(width, 3 * width, bias=False) for _ in range(2))
        self.down = nn.Linear(3 * width, width, bias=False)

    def forward(self, x, position):
        x = x + self.attention(self.attention_norm(x), position)
        y = self.gate_norm(x)
        return x + self.down(F.silu(self.gate(y)) * self.up(y))


class Decoder(nn.Module):
    """A small decoder in Llama's style, which takes one token and its position."""

    def __init__(self, context, width=64, depth=2, vocabulary=256):
        super().__init__()
        self.embedding = nn.Embedding(vocabulary, width)
        # Small embeddings, so that what attention reads from the cache matters to the output.
        nn.init.normal_(self.embedding.weight, std=0.3)
        self.layers = nn.ModuleList(DecoderLayer(context, width) for _ in range(depth))
        self.norm = nn.RMSNorm(width, 1e-5)
        self.logits = nn.Linear(width, vocabulary, bias=False)

    def forward(self, token, position):
        x = self.embedding(token)
        for layer in self.layers:
            x = layer(x, position)
        return self.logits(self.norm(x))
