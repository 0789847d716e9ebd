"""generate.py PROGRAM.pte [PROMPT]: goes on with the prompt, on the NPU's emulator."""

import sys

import numpy as np
import wick

ALPHABET = " ,abcdefghijklmnopqrstuvwxyz"


def generate(program: wick.Program, prompt: str) -> str:
    prefill, decode = program.method("prefill"), program.method("decode")
    chunk, context = prefill.inputs[0].shape[1], program.state["blocks.0.keys"].shape[1]
    tokens, fed = [ALPHABET.index(letter) for letter in prompt], 0
    program.reset()
    while len(tokens) < context:
        method, count = (prefill, chunk) if len(tokens) - fed >= chunk else (decode, 1)
        scores = method([tokens[fed : fed + count]], np.arange(fed, fed + count))
        fed += count
        if fed == len(tokens):
            tokens.append(int(scores.argmax()))
    return "".join(ALPHABET[token] for token in tokens)


if __name__ == "__main__":
    print(generate(wick.load(sys.argv[1]), " ".join(sys.argv[2:]) or "forty seven, forty eight, "))
