"""OpenAI's Whisper tiny as two methods, on recordings from PocketSphinx's and Codec 2's tests.

`encode` hears 30 seconds, and leaves the keys and values for cross-attention in state. `decode`
takes one token, reads those, and scores the next.
"""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import torch
from harness.model import cached_folder
from third_party.sources import DOWNLOADS
from third_party.speech import CODEC2, POCKETSPHINX, RATE, read
from torch import nn
from transformers import WhisperFeatureExtractor, WhisperForConditionalGeneration, WhisperTokenizer

NAME = "openai/whisper-tiny"
CALIBRATION = (
    CODEC2 / "raw/speech_orig_16k.wav",
    *(CODEC2 / f"wav/{name}.wav" for name in ("vk5qi", "big_dog", "forig", "hts1a", "morig")),
    *(POCKETSPHINX / f"cards/{name}.wav" for name in ("002", "005")),
)
TEST = sorted(POCKETSPHINX.glob("librivox/*.wav"))  # another speaker
PROMPT = ("<|startoftranscript|>", "<|en|>", "<|transcribe|>", "<|notimestamps|>")
MOST_TOKENS = 64
CACHES = ("heard_keys", "heard_values", "keys", "values")

Decode = Callable[[np.ndarray, np.ndarray], Any]


class Cache(nn.Module):
    def __init__(self, config: Any) -> None:
        super().__init__()
        heads = config.decoder_attention_heads
        for name in CACHES:
            length = config.max_source_positions if name.startswith("heard") else MOST_TOKENS
            self.register_buffer(name, torch.zeros(1, heads, length, config.d_model // heads))


class Method(nn.Module):
    def __init__(self, whisper: Any, caches: Any) -> None:
        super().__init__()
        self.whisper, self.caches = whisper, caches

    def by_head(self, x: torch.Tensor) -> torch.Tensor:
        return x.unflatten(-1, (self.whisper.config.decoder_attention_heads, -1)).transpose(1, 2)


class Encode(Method):
    def forward(self, mels: torch.Tensor) -> torch.Tensor:
        heard = self.whisper.model.encoder(mels).last_hidden_state
        for layer, cache in zip(self.whisper.model.decoder.layers, self.caches, strict=True):
            cache.heard_keys.copy_(self.by_head(layer.encoder_attn.k_proj(heard)))
            cache.heard_values.copy_(self.by_head(layer.encoder_attn.v_proj(heard)))
        return heard[0, 0]  # PyTorch cannot save a program that returns nothing


class DecodeOne(Method):
    def attend(self, attention: Any, x: torch.Tensor, *cached: torch.Tensor) -> torch.Tensor:
        mixed = nn.functional.scaled_dot_product_attention(
            self.by_head(attention.q_proj(x)), *cached
        )
        return attention.out_proj(mixed.transpose(1, 2).flatten(2))

    def forward(self, token: torch.Tensor, position: torch.Tensor) -> torch.Tensor:
        decoder = self.whisper.model.decoder
        x = decoder.embed_tokens(token) + decoder.embed_positions.weight[:MOST_TOKENS][position]
        x = x[None]
        places = torch.arange(MOST_TOKENS, dtype=torch.int32)
        is_now, is_seen = (places == position)[:, None], (places <= position)[None]
        for layer, cache in zip(decoder.layers, self.caches, strict=True):
            own, h = layer.self_attn, layer.self_attn_layer_norm(x)
            cache.keys.copy_(torch.where(is_now, self.by_head(own.k_proj(h)), cache.keys))
            cache.values.copy_(torch.where(is_now, self.by_head(own.v_proj(h)), cache.values))
            x = x + self.attend(own, h, cache.keys, cache.values, is_seen)
            h = layer.encoder_attn_layer_norm(x)
            x = x + self.attend(layer.encoder_attn, h, cache.heard_keys, cache.heard_values)
            x = x + layer.fc2(layer.activation_fn(layer.fc1(layer.final_layer_norm(x))))
        return self.whisper.proj_out(decoder.layer_norm(x))[0, 0]


def tokenizer() -> Any:
    return WhisperTokenizer.from_pretrained(NAME, cache_dir=DOWNLOADS)


def mels_of(recording: Path) -> np.ndarray:
    features = WhisperFeatureExtractor()(read(recording), sampling_rate=RATE).input_features
    return np.asarray(features, np.float32)


def transcribe(decode: Decode, words: Any) -> list[int]:
    """The prompt and then the best token each time, up to the end of the text."""
    tokens = words.convert_tokens_to_ids(PROMPT)
    for position in range(MOST_TOKENS - 1):
        scores = decode(np.array([tokens[position]], np.int32), np.array([position], np.int32))
        if position + 1 == len(tokens):
            tokens.append(int(scores.argmax()))
        if tokens[-1] == words.eos_token_id:
            break
    return tokens


def save_utterance(folder: Path, number: int, mels: np.ndarray, tokens: list[int]) -> None:
    for method in ("encode", "decode"):
        (folder / method).mkdir(parents=True, exist_ok=True)
    np.savez(folder / f"encode/{number}.npz", mels=mels)
    fed = np.array(tokens[:-1], np.int32)[:, None]
    positions = np.arange(len(fed), dtype=np.int32)[:, None]
    np.savez(folder / f"decode/{number}.npz", token=fed, position=positions)


@torch.no_grad()
def export_whisper(folder: Path) -> None:
    whisper = WhisperForConditionalGeneration.from_pretrained(NAME, cache_dir=DOWNLOADS).eval()
    caches = nn.ModuleList(Cache(whisper.config) for _ in whisper.model.decoder.layers)
    encode, decode, words = Encode(whisper, caches), DecodeOne(whisper, caches), tokenizer()
    first = (torch.zeros(1, dtype=torch.int32), torch.zeros(1, dtype=torch.int32))
    heard = (torch.tensor(mels_of(TEST[0])),)
    torch.export.save(torch.export.export(encode, heard), folder / "encode.pt2")
    torch.export.save(torch.export.export(decode, first), folder / "decode.pt2")

    transcripts = []
    for split, recordings in (("calibration", CALIBRATION), ("test", TEST)):
        for number, recording in enumerate(recordings):
            mels = mels_of(recording)
            encode(torch.tensor(mels))
            tokens = transcribe(lambda *inputs: decode(*map(torch.tensor, inputs)), words)
            save_utterance(folder / split, number, mels, tokens)
            transcripts += [tokens] * (split == "test")
    (folder / "transcripts.json").write_text(json.dumps(transcripts))


def whisper_tiny() -> Path:
    """A cached folder: the two exports, data for each, and PyTorch's tokens for each test."""
    return cached_folder("bench/language/whisper-tiny", Path(__file__).read_text(), export_whisper)
