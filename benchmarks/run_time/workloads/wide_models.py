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


class WaveNet(nn.Module):
    """Gated, dilated convolutions along time."""

    def __init__(self) -> None:
        super().__init__()
        self.start, self.end = nn.Conv1d(1, 48, 1), nn.Conv1d(48, 256, 1)
        self.dilated = nn.ModuleList(nn.Conv1d(48, 96, 2, dilation=2**k) for k in range(8))
        self.mixing = nn.ModuleList(nn.Conv1d(48, 96, 1) for _ in range(8))

    def forward(self, sound: Tensor) -> Tensor:
        x = self.start(sound)
        skips = torch.zeros_like(x)
        for k, (dilated, mixing) in enumerate(zip(self.dilated, self.mixing, strict=True)):
            signal, gate = dilated(F.pad(x, (2**k, 0))).chunk(2, 1)
            residual, skip = mixing(signal.tanh() * gate.sigmoid()).chunk(2, 1)
            x, skips = x + residual, skips + skip
        logits: Tensor = self.end(skips.relu())
        return logits


class PointNet(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        layers: list[nn.Module] = []
        for sizes in ((3, 64), (64, 128), (128, 512)):
            layers += [nn.Conv1d(*sizes, 1), nn.BatchNorm1d(sizes[1]), nn.ReLU()]
        self.points = nn.Sequential(*layers)
        self.head = nn.Sequential(nn.Linear(512, 256), nn.ReLU(), nn.Linear(256, 40), nn.LogSoftmax(-1))

    def forward(self, cloud: Tensor) -> Tensor:
        classes: Tensor = self.head(self.points(cloud).amax(-1))
        return classes


class MessagePassing(nn.Module):
    """A graph network: a perceptron on each edge, summed into its node, and another on each node."""

    def __init__(self) -> None:
        super().__init__()
        self.edges, self.nodes = (
            nn.ModuleList(
                nn.Sequential(nn.Linear(128, 64), nn.SiLU(), nn.Linear(64, 64), nn.LayerNorm(64))
                for _ in range(3)
            )
            for _ in range(2)
        )

    def forward(self, x: Tensor, sources: Tensor, targets: Tensor) -> Tensor:
        for edge, node in zip(self.edges, self.nodes, strict=True):
            messages = edge(torch.cat((x[sources], x[targets]), 1))
            x = x + node(torch.cat((x, torch.zeros_like(x).index_add(0, targets, messages)), 1))
        return x


class CouplingFlow(nn.Module):
    """In the manner of RealNVP. It returns each sample's log-likelihood."""

    def __init__(self) -> None:
        super().__init__()
        self.couplings = nn.ModuleList(
            nn.Sequential(nn.Linear(16, 128), nn.Tanh(), nn.Linear(128, 128), nn.Tanh(), nn.Linear(128, 32))
            for _ in range(8)
        )

    def forward(self, x: Tensor) -> Tensor:
        kept, changed = x.chunk(2, 1)
        volume = torch.zeros(len(x))
        for coupling in self.couplings:
            scale, shift = coupling(kept).chunk(2, 1)
            kept, changed = changed * scale.tanh().exp() + shift, kept
            volume = volume + scale.tanh().sum(1)
        return volume - 0.5 * (kept**2 + changed**2).sum(1)


class SpatialGating(nn.Module):
    """In the manner of gMLP: a product across the tokens gates half of the features."""

    def __init__(self) -> None:
        super().__init__()
        self.up = nn.Sequential(nn.LayerNorm(192), nn.Linear(192, 768), nn.GELU())
        self.norm, self.across, self.down = nn.LayerNorm(384), nn.Linear(150, 150), nn.Linear(384, 192)

    def forward(self, x: Tensor) -> Tensor:
        kept, gate = self.up(x).chunk(2, -1)
        change: Tensor = self.down(kept * self.across(self.norm(gate).mT).mT)
        return x + change


def video_classifier() -> Workload:
    """In the manner of C3D: convolutions in three dimensions."""
    layers: list[nn.Module] = []
    for sizes in ((3, 16), (16, 32), (32, 64)):
        layers += [nn.Conv3d(*sizes, 3, padding=1), nn.ReLU(), nn.MaxPool3d(2)]
    head = [nn.AdaptiveAvgPool3d(1), nn.Flatten(), nn.Linear(64, 101)]
    return nn.Sequential(*layers, *head).eval(), (randn(1, 3, 16, 56, 56),)


class SuperResolution(nn.Module):
    """In the manner of RCAN: residual blocks that weigh their channels, and a pixel shuffle."""

    def __init__(self) -> None:
        super().__init__()
        self.start = nn.Conv2d(3, 32, 3, padding=1)
        self.blocks = nn.ModuleList(
            nn.Sequential(nn.Conv2d(32, 32, 3, padding=1), nn.PReLU(32), nn.Conv2d(32, 32, 3, padding=1))
            for _ in range(4)
        )
        self.gates = nn.ModuleList(
            nn.Sequential(nn.AdaptiveAvgPool2d(1), nn.Conv2d(32, 4, 1), nn.ReLU(), nn.Conv2d(4, 32, 1))
            for _ in range(4)
        )
        self.end = nn.Sequential(nn.Conv2d(32, 27, 3, padding=1), nn.PixelShuffle(3))

    def forward(self, image: Tensor) -> Tensor:
        x = self.start(image)
        for block, gate in zip(self.blocks, self.gates, strict=True):
            change = block(x)
            x = x + change * gate(change).sigmoid()
        larger: Tensor = self.end(x)
        return larger


class TriangleUpdate(nn.Module):
    """In the manner of AlphaFold: each pair of residues is updated from the triangles that it closes."""

    def __init__(self) -> None:
        super().__init__()
        self.project = nn.Sequential(nn.LayerNorm(64), nn.Linear(64, 192))
        self.finish = nn.Sequential(nn.LayerNorm(32), nn.Linear(32, 64))

    def forward(self, pairs: Tensor) -> Tensor:
        left, right, gate = self.project(pairs).chunk(3, -1)
        change: Tensor = self.finish(torch.einsum("ikc,jkc->ijc", F.glu(left), F.glu(right)))
        return pairs + torch.sigmoid(gate) * change


CONVNEXT = dict(hidden_sizes=[40, 80, 160, 320], depths=[1, 1, 3, 1], layer_scale_init_value=1.0)

WIDE_MODELS: dict[str, Callable[[], Workload]] = {
    "unet": lambda: (UNet().eval(), (randn(1, 3, 96, 128),)),
    "recommender": lambda: (Recommender().eval(), (randn(100, 13), randint(5000, (100, 12)))),
    "image_generator": image_generator,
    "t5_encoder": t5_encoder,
    "convnext": lambda: hugging_face("ConvNext", randn(2, 3, 160, 160), **CONVNEXT),
    "wavenet": lambda: (WaveNet().eval(), (randn(1, 1, 4000),)),
    "pointnet": lambda: (PointNet().eval(), (randn(4, 3, 1024),)),
    "message_passing": lambda: (MessagePassing().eval(), (randn(2000, 64), *randint(2000, (2, 12000)))),
    "coupling_flow": lambda: (CouplingFlow().eval(), (randn(500, 32),)),
    "spatial_gating": lambda: (
        nn.Sequential(*(SpatialGating() for _ in range(4))).eval(),
        (randn(2, 150, 192),),
    ),
    "video_classifier": video_classifier,
    "super_resolution": lambda: (SuperResolution().eval(), (torch.rand(1, 3, 72, 96),)),
    "triangle_update": lambda: (
        nn.Sequential(TriangleUpdate(), TriangleUpdate()).eval(),
        (randn(96, 96, 64),),
    ),
}
