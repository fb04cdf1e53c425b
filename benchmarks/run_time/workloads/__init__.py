"""The programs that thunderc is timed on. benchmarks/traces holds what Thunder printed for each kernel."""

from collections.abc import Callable
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn, randn

Tensors = tuple[Tensor, ...]
bf16 = torch.bfloat16


def clamp_cast(x: Tensor, scale: Tensor) -> Tensor:
    y = x.float() * scale
    return torch.minimum(torch.maximum(y, torch.full_like(y, -1.0)), torch.full_like(y, 6.0)).to(bf16)


def tiny_chain(x: Tensor, y: Tensor) -> Tensor:
    return torch.maximum(x * y + 1.0, y).tanh()


def bias_gelu(x: Tensor, bias: Tensor) -> Tensor:
    return F.gelu(x + bias)


def swiglu(x: Tensor) -> Tensor:
    gate, up = x.chunk(2, dim=-1)
    return F.silu(gate) * up


def softmax(x: Tensor) -> Tensor:
    return torch.softmax(x, -1)


def causal_softmax(scores: Tensor) -> Tensor:
    positions = torch.arange(scores.shape[-1], device=scores.device)
    return torch.softmax(torch.where(positions[:, None] >= positions, scores * 0.125, -1e30), -1)


def residual_layer_norm(x: Tensor, residual: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    return F.layer_norm(x + residual, weight.shape, weight, bias)


def rms_norm(x: Tensor, weight: Tensor) -> Tensor:
    y = x.float()
    return (y * torch.rsqrt((y * y).mean(-1, keepdim=True) + 1e-6)).to(x.dtype) * weight


def layer_norm_backward(grad: Tensor, x: Tensor, mean: Tensor, rstd: Tensor, weight: Tensor) -> Tensors:
    normed, scaled = (x - mean) * rstd, grad * weight
    centred = scaled - scaled.mean(-1, keepdim=True) - normed * (scaled * normed).mean(-1, keepdim=True)
    return centred * rstd, (grad * normed).sum(0), grad.sum(0)


def group_norm_silu(x: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    return F.silu(F.group_norm(x, 32, weight, bias))


def log_sum_exp(logits: Tensor) -> Tensor:
    top = logits.amax(-1, keepdim=True)
    return (logits - top).exp().sum(-1).log() + top.squeeze(-1)


def rope(q: Tensor, cos: Tensor, sin: Tensor) -> Tensor:
    first, second = q.chunk(2, dim=-1)
    return q * cos + torch.cat((-second, first), -1) * sin


def adam(param: Tensor, grad: Tensor, mean: Tensor, square: Tensor) -> Tensors:
    mean, square = 0.9 * mean + 0.1 * grad, 0.999 * square + 0.001 * grad * grad
    return param - 1e-3 * mean / (square.sqrt() + 1e-8), mean, square


def transposed_add(x: Tensor, y: Tensor) -> Tensor:
    return (x + y.t()).relu()


def column_moments(x: Tensor) -> Tensors:
    return torch.var_mean(x, 0)


def split_cat(x: Tensor) -> Tensor:
    a, b, c = torch.split(x, [256, 512, 256], dim=1)
    return torch.cat((c.sigmoid(), a * 2.0, b.relu()), dim=1)


Program = Callable[..., Any]
Workload = tuple[Program, Tensors]


class Suite(dict[str, Callable[[], Workload]]):
    def add(self, arguments: Callable[[], Tensors]) -> Callable[[Program], Program]:
        """A decorator that enters a function under its own name."""

        def enter(program: Program) -> Program:
            self[program.__name__] = lambda: (program, arguments())
            return program

        return enter


KERNELS: dict[str, Callable[[], Workload]] = {
    "clamp_cast": lambda: (clamp_cast, (randn(4096, 2048).to(bf16), randn(2048))),
    "tiny_chain": lambda: (tiny_chain, (randn(8, 32), randn(8, 32))),
    "bias_gelu": lambda: (bias_gelu, (randn(512, 3072), randn(3072))),
    "swiglu": lambda: (swiglu, (randn(512, 5632).to(bf16),)),
    "softmax": lambda: (softmax, (randn(2048, 1000),)),
    "causal_softmax": lambda: (causal_softmax, (randn(12, 384, 384),)),
    "residual_layer_norm": lambda: (
        residual_layer_norm,
        (randn(1024, 768), randn(1024, 768), randn(768), randn(768)),
    ),
    "rms_norm": lambda: (rms_norm, (randn(512, 4096).to(bf16), randn(4096).to(bf16))),
    "layer_norm_backward": lambda: (
        layer_norm_backward,
        (randn(2048, 1024), randn(2048, 1024), randn(2048, 1), torch.rand(2048, 1), randn(1024)),
    ),
    "group_norm_silu": lambda: (group_norm_silu, (randn(2, 320, 64, 64), randn(320), randn(320))),
    "log_sum_exp": lambda: (log_sum_exp, (randn(256, 50257),)),
    "rope": lambda: (rope, (randn(32, 512, 128), randn(512, 128), randn(512, 128))),
    "adam": lambda: (adam, (randn(1 << 23), randn(1 << 23), randn(1 << 23), torch.rand(1 << 23))),
    "transposed_add": lambda: (transposed_add, (randn(2048, 2048), randn(2048, 2048))),
    "column_moments": lambda: (column_moments, (randn(4096, 2048),)),
    "split_cat": lambda: (split_cat, (randn(2048, 1024),)),
}


class FirstOutput(nn.Module):
    def __init__(self, model: nn.Module) -> None:
        super().__init__()
        self.model = model

    def forward(self, x: Tensor) -> Tensor:
        first: Tensor = self.model(x, return_dict=False)[0]
        return first


def hugging_face(architecture: str, x: Tensor, **settings: Any) -> Workload:
    """A published architecture with seeded random weights, so that nothing is downloaded."""
    import transformers

    config = getattr(transformers, f"{architecture}Config")(use_cache=False, **settings)
    return FirstOutput(getattr(transformers, f"{architecture}Model")(config)).eval(), (x,)


def calibrated(workload: Workload) -> Workload:
    """Gives batch norms real statistics, without which a deep network's values fade to nothing."""
    model, (x,) = workload
    assert isinstance(model, nn.Module)
    torch.optim.swa_utils.update_bn([torch.randn(4, *x.shape[1:])], model)
    return workload


def small_mlp() -> Workload:
    layers = [
        nn.Linear(64, 256),
        nn.ReLU(),
        nn.Linear(256, 256),
        nn.ReLU(),
        nn.Linear(256, 10),
        nn.Softmax(-1),
    ]
    return nn.Sequential(*layers).eval(), (randn(1, 64),)


def tokens(count: int) -> Tensor:
    return torch.randint(1, 30000, (1, count))


SMALL_LLAMA = dict(
    hidden_size=576, intermediate_size=1536, num_hidden_layers=8, num_attention_heads=9, num_key_value_heads=3
)
MINILM = dict(hidden_size=384, intermediate_size=1536, num_hidden_layers=6, num_attention_heads=12)
RESNET18 = dict(layer_type="basic", depths=[2, 2, 2, 2], hidden_sizes=[64, 128, 256, 512])
VIT_SMALL = dict(hidden_size=384, intermediate_size=1536, num_hidden_layers=12, num_attention_heads=6)

MODELS: dict[str, Callable[[], Workload]] = {
    "small_mlp": small_mlp,
    "minilm_32": lambda: hugging_face("Bert", tokens(32), **MINILM),
    "gpt2_128": lambda: hugging_face("GPT2", tokens(128)),
    "llama_1": lambda: hugging_face("Llama", tokens(1), **SMALL_LLAMA),
    "llama_512": lambda: hugging_face("Llama", tokens(512), **SMALL_LLAMA),
    "resnet18": lambda: hugging_face("ResNet", randn(1, 3, 224, 224), **RESNET18),
    "vit_small": lambda: hugging_face("ViT", randn(1, 3, 224, 224), **VIT_SMALL),
    "mobilenet_v2": lambda: calibrated(hugging_face("MobileNetV2", randn(1, 3, 224, 224))),
    "llama_5": lambda: hugging_face("Llama", tokens(5), **SMALL_LLAMA),
}
