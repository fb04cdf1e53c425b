"""Compiles GPT-2 with a key-value cache, and generates text from a C++ program."""

import argparse
import subprocess
from typing import Any

import torch
from compiling import build_program, compare, compile_model, write_vocabulary
from torch import Tensor
from transformers import AutoModelForCausalLM, AutoTokenizer

NAME = "openai-community/gpt2"


class Cache:
    """Gives each layer its part of one tensor: [layer, keys or values, 1, head, position, depth]."""

    def __init__(self, tensor: Tensor, positions: Tensor, length: int) -> None:
        self.tensor, self.positions, self.length = tensor, positions, length

    def update(self, keys: Tensor, values: Tensor, layer: int, *_: Any, **__: Any) -> list[Tensor]:
        return [
            self.tensor[layer, part].index_copy_(2, self.positions, new).narrow(2, 0, self.length)
            for part, new in enumerate((keys, values))
        ]


class Step(torch.nn.Module):
    """Adds tokens to the cache, and gives the logits of the next.

    `positions` has theirs. `seen` has those of all the tokens so far, so its size says how much of the
    cache is read.
    """

    def __init__(self, model: Any) -> None:
        super().__init__()
        self.model = model

    def forward(self, tokens: Tensor, positions: Tensor, seen: Tensor, cache: Tensor) -> Any:
        body, layers = self.model.transformer, Cache(cache, positions, seen.shape[0])
        mask = seen <= positions[:, None]
        states = (body.wte(tokens) + body.wpe(positions))[None]
        for block in body.h:
            states = block(states, layers, mask[None, None])
        return self.model.lm_head(body.ln_f(states[0, -1]))


@torch.no_grad()
def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("prompt", nargs="?", default="The best way to learn a new language is")
    parser.add_argument("--tokens", type=int, default=40, help="how many to generate")
    options = parser.parse_args()
    tokenizer, model = AutoTokenizer.from_pretrained(NAME), AutoModelForCausalLM.from_pretrained(NAME).eval()

    config = model.config
    cache = torch.zeros(
        config.n_layer, 2, 1, config.n_head, config.n_positions, config.n_embd // config.n_head
    )
    # At its full length a slice of the cache would be contiguous, which export treats as another program.
    new, seen = ({0: torch.export.Dim(name, max=config.n_positions - 1)} for name in ("new", "seen"))
    example = (torch.arange(3), torch.arange(2, 5), torch.arange(5), cache)
    library = compile_model("gpt2", Step(model), example, (new, new, seen, None))

    program, vocabulary = build_program("generate.cpp", library), library.with_name("vocabulary.txt")
    write_vocabulary(tokenizer, vocabulary)
    printed = subprocess.check_output([program, vocabulary, options.prompt, str(options.tokens)])
    text = printed.decode(errors="replace").removesuffix("\n")
    print(text)

    prompt = tokenizer(options.prompt, return_tensors="pt")
    tokens = model.generate(
        **prompt, max_new_tokens=options.tokens, do_sample=False, pad_token_id=config.eos_token_id
    )
    compare(text, tokenizer.decode(tokens[0], clean_up_tokenization_spaces=False), None)


if __name__ == "__main__":
    main()
