"""Whole models, as their usual implementations spell them, with random weights."""

import torch
import torch.nn.functional as F
from torch import nn
from torch.utils._pytree import tree_map


def split_heads(x, heads):
    return x.unflatten(-1, (heads, -1)).transpose(1, 2)


def join_heads(x):
    return x.transpose(1, 2).flatten(2)


class RmsNorm(nn.Module):
    def __init__(self, width):
        super().__init__()
        self.weight = nn.Parameter(torch.rand(width) + 0.5)

    def forward(self, x):
        wide = x.float()
        return self.weight * (wide * torch.rsqrt(wide.pow(2).mean(-1, keepdim=True) + 1e-5)).to(x.dtype)


def rotate(x, cos, sin):
    low, high = x.chunk(2, -1)
    return x * cos + torch.cat((-high, low), -1) * sin


class LlamaLayer(nn.Module):
    def __init__(self, width, hidden, heads, key_heads):
        super().__init__()
        self.heads, self.key_heads = heads, key_heads
        narrow = width // heads * key_heads
        self.q, self.k, self.v, self.o = (nn.Linear(width, n, False) for n in (width, narrow, narrow, width))
        self.gate, self.up = nn.Linear(width, hidden, False), nn.Linear(width, hidden, False)
        self.down = nn.Linear(hidden, width, False)
        self.first_norm, self.second_norm = RmsNorm(width), RmsNorm(width)

    def forward(self, x, positions, angles, mask, keys, values):
        y = self.first_norm(x)
        q = rotate(split_heads(self.q(y), self.heads), *angles)
        k = rotate(split_heads(self.k(y), self.key_heads), *angles)
        v = split_heads(self.v(y), self.key_heads)
        keys.index_copy_(2, positions, k)
        values.index_copy_(2, positions, v)
        if mask is None:
            y = F.scaled_dot_product_attention(q, k, v, is_causal=True, enable_gqa=True)
        else:
            y = F.scaled_dot_product_attention(q, keys, values, mask, enable_gqa=True)
        x = x + self.o(join_heads(y))
        y = self.second_norm(x)
        return x + self.down(F.silu(self.gate(y)) * self.up(y))


class Llama(nn.Module):
    """Takes a prompt or one more token, writes to the caches, and gives the next token's logits."""

    def __init__(self, layers, width, hidden, heads, key_heads, words):
        super().__init__()
        self.embedding, self.norm = nn.Embedding(words, width), RmsNorm(width)
        self.layers = nn.ModuleList(LlamaLayer(width, hidden, heads, key_heads) for _ in range(layers))
        self.cache_shape = key_heads, width // heads

    def forward(self, tokens, positions, caches):
        x = self.embedding(tokens)
        depth = self.cache_shape[1]
        angles = positions[:, None] * 5e5 ** (torch.arange(0, depth, 2, device=x.device) / -depth)
        angles = torch.cat((angles, angles), -1)
        angles = angles.cos().to(x.dtype), angles.sin().to(x.dtype)
        slots = torch.arange(caches[0].shape[2], device=x.device)
        mask = slots <= positions[:, None] if tokens.shape[1] == 1 else None
        for layer, keys, values in zip(self.layers, caches[::2], caches[1::2], strict=True):
            x = layer(x, positions, angles, mask, keys, values)
        return F.linear(self.norm(x[:, -1]), self.embedding.weight)


class EncoderLayer(nn.Module):
    def __init__(self, width, heads, norm_first):
        super().__init__()
        self.heads, self.norm_first = heads, norm_first
        self.q, self.k, self.v, self.o = (nn.Linear(width, width) for _ in range(4))
        self.mlp = nn.Sequential(nn.Linear(width, 4 * width), nn.GELU(), nn.Linear(4 * width, width))
        self.first_norm, self.second_norm = nn.LayerNorm(width), nn.LayerNorm(width)

    def attend(self, x, mask):
        q, k, v = (split_heads(linear(x), self.heads) for linear in (self.q, self.k, self.v))
        return self.o(join_heads(F.scaled_dot_product_attention(q, k, v, mask)))

    def forward(self, x, mask=None):
        if self.norm_first:
            x = x + self.attend(self.first_norm(x), mask)
            return x + self.mlp(self.second_norm(x))
        x = self.first_norm(x + self.attend(x, mask))
        return self.second_norm(x + self.mlp(x))


class Bert(nn.Module):
    def __init__(self, layers, width, heads, words):
        super().__init__()
        self.words, self.places = nn.Embedding(words, width), nn.Parameter(torch.randn(512, width))
        self.norm = nn.LayerNorm(width)
        self.layers = nn.ModuleList(EncoderLayer(width, heads, False) for _ in range(layers))

    def forward(self, tokens):
        x = self.norm(self.words(tokens) + self.places[: tokens.shape[1]])
        # Token 0 is padding.
        mask = (tokens != 0)[:, None, None]
        for layer in self.layers:
            x = layer(x, mask)
        return x


class Vit(nn.Module):
    def __init__(self, layers, width, heads, side):
        super().__init__()
        self.patches = nn.Conv2d(3, width, 16, 16)
        self.first = nn.Parameter(torch.randn(1, 1, width))
        self.places = nn.Parameter(torch.randn((side // 16) ** 2 + 1, width))
        self.layers = nn.Sequential(*(EncoderLayer(width, heads, True) for _ in range(layers)))
        self.norm, self.head = nn.LayerNorm(width), nn.Linear(width, 1000)

    def forward(self, images):
        x = self.patches(images).flatten(2).transpose(1, 2)
        x = torch.cat((self.first.expand(x.shape[0], -1, -1), x), 1) + self.places
        return self.head(self.norm(self.layers(x))[:, 0])


def convolution(inputs, outputs, size, stride=1):
    norm = nn.BatchNorm2d(outputs)
    norm.running_mean.normal_(0, 0.1)
    norm.running_var.uniform_(0.3, 0.7)
    return nn.Sequential(nn.Conv2d(inputs, outputs, size, stride, size // 2, bias=False), norm)


class Bottleneck(nn.Module):
    def __init__(self, inputs, width, stride):
        super().__init__()
        self.first, self.second = convolution(inputs, width, 1), convolution(width, width, 3, stride)
        self.third = convolution(width, 4 * width, 1)
        self.bypass = nn.Identity() if inputs == 4 * width else convolution(inputs, 4 * width, 1, stride)

    def forward(self, x):
        return (self.third(self.second(self.first(x).relu()).relu()) + self.bypass(x)).relu()


def resnet(depths, width):
    layers, inputs = [convolution(3, width, 7, 2), nn.ReLU(), nn.MaxPool2d(3, 2, 1)], width
    for stage, depth in enumerate(depths):
        for block in range(depth):
            layers.append(Bottleneck(inputs, width << stage, 2 if stage and not block else 1))
            inputs = 4 * width << stage
    return nn.Sequential(*layers, nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(inputs, 1000))


def llama(model, length, slots):
    heads, depth = model.cache_shape
    caches = [torch.randn(1, heads, slots, depth) for _ in range(2 * len(model.layers))]
    positions = torch.arange(length) if length > 1 else torch.tensor([slots - 24])
    return model, (torch.randint(300, (1, length)), positions, caches)


def on_tokens(model, batch, length):
    tokens = torch.randint(1, 300, (batch, length))
    tokens[1::2, -20:] = 0
    return model, (tokens,)


def on_images(model, batch, side, channels=3):
    images = torch.randn(batch, channels, side, side).contiguous(memory_format=torch.channels_last)
    return model.to(memory_format=torch.channels_last), (images,)


# The sizes of Llama 3.2 1B, BERT-base, ViT-B/16 and ResNet-50.
NETWORKS = {
    "llama_decode": lambda layers=16: llama(Llama(layers, 2048, 8192, 32, 8, 128256), 1, 1024),
    "llama_prompt": lambda layers=16: llama(Llama(layers, 2048, 8192, 32, 8, 128256), 512, 1024),
    "bert_1": lambda layers=12: on_tokens(Bert(layers, 768, 12, 30522), 1, 128),
    "bert_32": lambda layers=12: on_tokens(Bert(layers, 768, 12, 30522), 32, 128),
    "vit_8": lambda layers=12: on_images(Vit(layers, 768, 12, 224), 8, 224),
    "resnet50_32": lambda layers=6: on_images(resnet([min(n, layers) for n in (3, 4, 6, 3)], 64), 32, 224),
}
# The same at small and odd sizes.
SMALL_NETWORKS = {
    "small_decode": lambda: llama(Llama(2, 96, 136, 6, 2, 301), 1, 331),
    "small_prompt": lambda: llama(Llama(2, 96, 136, 6, 2, 301), 71, 75),
    "small_bert": lambda: on_tokens(Bert(2, 72, 3, 300), 3, 37),
    "small_vit": lambda: on_images(Vit(1, 80, 2, 48), 3, 48),
    "small_resnet": lambda: on_images(resnet([2, 1], 16), 2, 37),
}


def build(name, device="cpu", **sizes):
    """A model in bf16, and its arguments."""
    torch.manual_seed(0)
    with torch.device(device):
        return in_bf16(*(NETWORKS | SMALL_NETWORKS)[name](**sizes))


def in_bf16(model, arguments):
    return model.bfloat16().eval().requires_grad_(False), in_dtype(arguments, torch.bfloat16)


def in_dtype(arguments, dtype):
    return tree_map(lambda x: x.to(dtype if x.is_floating_point() else x.dtype, copy=True), arguments)
