"""What examples/models does, with small random models: export, save, compile with weights, call."""

import subprocess

import thunderc
import torch
from conftest import ROOT
from torch import nn
from torch.export import Dim
from torch.nn.functional import scaled_dot_product_attention

WIDTH, HEADS, LAYERS, CAPACITY = 32, 2, 2, 160


def compiled(model, arguments, dynamic, folder):
    trace, weights = thunderc.save(torch.export.export(model, arguments, dynamic_shapes=dynamic), folder)
    library = folder / "model.so"
    subprocess.run([ROOT / "build/bin/thunderc", trace, "--weights", weights, "-o", library], check=True)
    return thunderc.load(library)


class Decoder(nn.Module):
    def __init__(self):
        super().__init__()
        self.embedding = nn.Embedding(50, WIDTH)
        self.projections = nn.ModuleList(nn.Linear(WIDTH, 3 * WIDTH) for _ in range(LAYERS))
        self.head = nn.Linear(WIDTH, 50, bias=False)
        self.head.weight = self.embedding.weight

    def forward(self, tokens, positions, seen, cache):
        x = self.embedding(tokens)
        for layer, projection in enumerate(self.projections):
            q, *new = projection(x).view(-1, 3, HEADS, WIDTH // HEADS).permute(1, 2, 0, 3)
            k, v = (
                cache[layer, j].index_copy_(1, positions, new[j]).narrow(1, 0, seen.shape[0]) for j in (0, 1)
            )
            x = x + scaled_dot_product_attention(q, k, v, seen <= positions[:, None]).transpose(0, 1).flatten(
                1
            )
        return self.head(x[-1])


@torch.no_grad()
def test_one_library_takes_the_prompt_and_each_step(tmp_path):
    torch.manual_seed(0)
    model = Decoder()
    cache, expected = torch.zeros(2, LAYERS, 2, HEADS, CAPACITY, WIDTH // HEADS)
    new, seen = ({0: Dim(name, max=CAPACITY - 1)} for name in ("new", "seen"))
    example = (torch.arange(3), torch.arange(2, 5), torch.arange(5), cache.clone())
    step = compiled(model, example, (new, new, seen, None), tmp_path)
    past = 0
    for count in (1, 100, 1, 1, 3, 40, 1):
        arguments = torch.randint(50, (count,)), torch.arange(past, past + count), torch.arange(past + count)
        torch.testing.assert_close(
            step(*arguments, cache)[0], model(*arguments, expected), rtol=1e-4, atol=1e-4
        )
        torch.testing.assert_close(cache, expected)
        past += count


class Constants(nn.Module):
    def __init__(self):
        super().__init__()
        self.turned = nn.Parameter(torch.randn(3, 5).T)
        self.register_buffer("flags", torch.tensor([True, False, True]), persistent=False)
        self.register_buffer("narrow", torch.randn(3).bfloat16())
        self.register_buffer("nothing", torch.zeros(0))
        self.count = torch.tensor(7)

    def forward(self, x):
        return x * self.turned * self.flags + self.narrow + self.count + self.nothing.sum()


@torch.no_grad()
def test_every_kind_of_state_is_saved(tmp_path):
    torch.manual_seed(0)
    model, x = Constants(), torch.randn(5, 3)
    torch.testing.assert_close(compiled(model, (x,), None, tmp_path)(x)[0], model(x))
