"""Models of other kinds than transformers' encoders and decoders and plain convolutional networks."""

from collections.abc import Callable

import torch
import torch.nn.functional as F
from torch import Tensor, nn, randint, randn

from workloads import FirstOutput, Workload, hugging_face, tokens


def double_convolution(inputs: int, outputs: int) -> nn.Module:
    layers: list[nn.Module] = []
    for channels in (inputs, outputs):
        layers += [nn.Conv2d(channels, outputs, 3, padding=1), nn.GroupNorm(8, outputs), nn.SiLU()]
    return nn.Sequential(*layers)


class UNet(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.down = nn.ModuleList(double_convolution(*sizes) for sizes in ((3, 24), (24, 48)))
        self.middle = double_convolution(48, 96)
        self.up = nn.ModuleList(double_convolution(*sizes) for sizes in ((144, 48), (72, 24)))
        self.head = nn.Conv2d(24, 2, 1)

    def forward(self, x: Tensor) -> Tensor:
        skips = []
        for block in self.down:
            skips.append(block(x))
            x = F.max_pool2d(skips[-1], 2)
        x = self.middle(x)
        for block in self.up:
            x = block(torch.cat((F.interpolate(x, scale_factor=2), skips.pop()), 1))
        logits: Tensor = self.head(x)
        return logits


class Recommender(nn.Module):
    """In the manner of DLRM: embeddings of categories, their products in pairs, and two perceptrons."""

    def __init__(self) -> None:
        super().__init__()
        self.tables = nn.ModuleList(nn.Embedding(5000, 32) for _ in range(12))
        self.bottom = nn.Sequential(nn.Linear(13, 256), nn.ReLU(), nn.Linear(256, 32), nn.ReLU())
        self.top = nn.Sequential(
            nn.Linear(32 + 13 * 13, 512), nn.ReLU(), nn.Linear(512, 256), nn.ReLU(), nn.Linear(256, 1)
        )

    def forward(self, numbers: Tensor, categories: Tensor) -> Tensor:
        dense = self.bottom(numbers)
        features = torch.stack([dense, *(table(categories[:, k]) for k, table in enumerate(self.tables))], 1)
        return torch.sigmoid(self.top(torch.cat((dense, (features @ features.mT).flatten(1)), 1)))


def t5_encoder() -> Workload:
    import transformers

    config = transformers.T5Config(
        d_model=512, d_ff=1024, num_layers=3, num_heads=6, feed_forward_proj="gated-gelu"
    )
    return FirstOutput(transformers.T5EncoderModel(config)).eval(), (tokens(60),)


def image_generator() -> Workload:
    """In the manner of DCGAN: transposed convolutions."""
    layers: list[nn.Module] = [nn.ConvTranspose2d(100, 256, 4)]
    for inputs, outputs in ((256, 128), (128, 64), (64, 32), (32, 3)):
        layers += [nn.BatchNorm2d(inputs), nn.ReLU(), nn.ConvTranspose2d(inputs, outputs, 4, 2, 1)]
    return nn.Sequential(*layers, nn.Tanh()).eval(), (randn(8, 100, 1, 1),)


CONVNEXT = dict(hidden_sizes=[40, 80, 160, 320], depths=[1, 1, 3, 1], layer_scale_init_value=1.0)

WIDE_MODELS: dict[str, Callable[[], Workload]] = {
    "unet": lambda: (UNet().eval(), (randn(1, 3, 96, 128),)),
    "recommender": lambda: (Recommender().eval(), (randn(100, 13), randint(5000, (100, 12)))),
    "image_generator": image_generator,
    "t5_encoder": t5_encoder,
    "convnext": lambda: hugging_face("ConvNext", randn(2, 3, 160, 160), **CONVNEXT),
}
