"""Embeds sentences with all-MiniLM-L6-v2. One library serves every batch size and length."""

import argparse

import thunderc
import torch
from compiling import compile_model
from torch import Tensor
from transformers import AutoModel, AutoTokenizer

NAME = "sentence-transformers/all-MiniLM-L6-v2"
SENTENCES = [
    "A man is playing a guitar.",
    "Someone strums an instrument on a small stage.",
    "The central bank left interest rates unchanged on Thursday, citing slower growth abroad.",
    "Cats sleep.",
]


class Embedder(torch.nn.Module):
    """The mean of the tokens' states, scaled to a length of 1."""

    def __init__(self) -> None:
        super().__init__()
        self.model = AutoModel.from_pretrained(NAME)

    def forward(self, tokens: Tensor, mask: Tensor) -> Tensor:
        states = self.model(input_ids=tokens, attention_mask=mask).last_hidden_state
        weights = mask.unsqueeze(-1).to(states.dtype)
        return torch.nn.functional.normalize((states * weights).sum(1) / weights.sum(1))


@torch.no_grad()
def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sentences", nargs="*", default=SENTENCES, help="compared with the first")
    sentences = parser.parse_args().sentences
    tokenizer, model = AutoTokenizer.from_pretrained(NAME), Embedder().eval()

    def encode(texts: list[str]) -> tuple[Tensor, Tensor]:
        encoded = tokenizer(texts, padding=True, truncation=True, return_tensors="pt")
        return encoded["input_ids"], encoded["attention_mask"]

    sizes = {0: torch.export.Dim("batch"), 1: torch.export.Dim("length", max=512)}
    embed = thunderc.load(compile_model("minilm", model, encode(SENTENCES), (sizes, sizes)))

    for texts in (sentences[:1], [" ".join(sentences) * 8, *sentences], sentences):
        arguments = encode(texts)
        (embeddings,) = embed(*arguments)
        torch.testing.assert_close(embeddings, model(*arguments), rtol=1e-4, atol=1e-5)
        print("{} x {} tokens: the same embeddings as eager's.".format(*arguments[0].shape))
    for similarity, sentence in zip(embeddings @ embeddings[0], sentences, strict=True):
        print(f"{similarity:6.3f}  {sentence}")


if __name__ == "__main__":
    main()
