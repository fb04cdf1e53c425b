"""Sixty architectures in small configurations, each with inputs of two sizes. Nothing is downloaded."""

from collections.abc import Callable
from typing import Any

import diffusers
import timm
import torch
import torchvision
from architectures import DECODER, HEADS, LAYERS, Architecture, Inputs, small, text, tokens
from torch import Tensor

Sizes = Callable[[], list[Inputs]]


def texts() -> list[Inputs]:
    return [text(2, 24), text(3, 50)]


def translations() -> list[Inputs]:
    return [text(b, n, decoder_input_ids=tokens(b, m)) for b, n, m in ((2, 24, 9), (3, 50, 14))]


def sounds() -> list[Inputs]:
    return [{"input_values": torch.randn(b, n)} for b, n in ((2, 4000), (3, 6543))]


def images(name: str, side: int, other: int | None = None) -> Sizes:
    """The batch is dynamic, and with another side the height and the width are too."""
    return lambda: [{name: torch.randn(b, 3, n, n)} for b, n in ((2, side), (3, other or side))]


def encoder(model_type: str, **sizes: Any) -> Architecture:
    return Architecture(small("AutoModel", model_type, **HEADS | sizes), texts)


def decoder(model_type: str, base: dict[str, int] = DECODER, /, **sizes: Any) -> Architecture:
    return Architecture(small("AutoModelForCausalLM", model_type, **base | sizes, pad_token_id=0), texts)


def translator(model_type: str, **sizes: Any) -> Architecture:
    return Architecture(small("AutoModelForSeq2SeqLM", model_type, vocab_size=1000, **sizes), translations)


def listener(model_type: str, **sizes: Any) -> Architecture:
    return Architecture(small("AutoModelForCTC", model_type, **HEADS, conv_dim=[32] * 7, **sizes), sounds)


def viewer(kind: str, model_type: str, sides: tuple[int, ...], **sizes: Any) -> Architecture:
    return Architecture(small(kind, model_type, **sizes), images("pixel_values", *sides))


def from_timm(name: str, *sides: int, **sizes: Any) -> Architecture:
    return Architecture(lambda: timm.create_model(name, num_classes=0, **sizes), images("x", *sides))


def from_torchvision(name: str, *sides: int, **sizes: Any) -> Architecture:
    return Architecture(lambda: torchvision.models.get_model(name, **sizes), images("x", *sides))


class Detector(torch.nn.Module):
    """FCOS, from one image to its final boxes. Its own post-processing cannot be exported."""

    def __init__(self) -> None:
        super().__init__()
        self.backbone = torchvision.models.mobilenet_v3_small().features[:4]
        self.head = torchvision.models.detection.fcos.FCOSHead(32, 1, num_classes=5, num_convs=2)
        self.pyramid = torchvision.ops.FeaturePyramidNetwork([24], 32)

    def forward(self, image: Tensor) -> tuple[Tensor, ...]:
        [features] = self.pyramid({"0": self.backbone(image[None])}).values()
        found = {key: x[0] for key, x in self.head([features]).items()}
        rows, columns = torch.meshgrid(*map(torch.arange, features.shape[2:]), indexing="ij")
        centres, reach = torch.stack([columns, rows], -1).flatten(0, 1), found["bbox_regression"] + 1
        boxes = torch.cat([centres - reach[:, :2], centres + reach[:, 2:]], 1)
        scores, labels = (found["cls_logits"].sigmoid() * found["bbox_ctrness"].sigmoid()).sqrt().max(1)
        kept = torchvision.ops.nms(boxes, scores, 0.3)
        return boxes[kept], scores[kept], labels[kept]


def latents(name: str, sides: tuple[int, int], **others: Callable[[int], Tensor]) -> Sizes:
    return lambda: [
        {name: torch.randn(b, 4, n, n), "timestep": torch.randint(1000, (b,))}
        | {key: make(b) for key, make in others.items()}
        for b, n in zip((2, 3), sides, strict=True)
    ]


BART = dict(d_model=128) | {
    f"{side}_{key}": size
    for side in ("encoder", "decoder")
    for key, size in dict(layers=2, attention_heads=4, ffn_dim=256).items()
}
VIT = dict(hidden_size=128, intermediate_size=256, num_hidden_layers=2, num_attention_heads=4)
EXPERTS = dict(num_experts_per_tok=2, moe_intermediate_size=64)
BLOCKS: dict[str, Any] = dict(block_out_channels=(32, 64), layers_per_block=1, norm_num_groups=8)
RESNET = dict(model_type="resnet", embedding_size=16, hidden_sizes=[16, 32, 48, 64], depths=[1] * 4)

ZOO = {
    # Encoders.
    "bert": encoder("bert"),
    "roberta": encoder("roberta"),
    "albert": encoder("albert"),
    "distilbert": encoder("distilbert", hidden_dim=256),
    "deberta": encoder(
        "deberta-v2", relative_attention=True, position_buckets=32, pos_att_type=["p2c", "c2p"]
    ),
    "modernbert": encoder("modernbert", local_attention=16, pad_token_id=0),
    "mpnet": encoder("mpnet"),
    "convbert": encoder("convbert", embedding_size=128),
    # Decoders.
    "gpt2": decoder("gpt2", HEADS),
    "gpt_neox": decoder("gpt_neox", HEADS),
    "opt": decoder("opt", HEADS, ffn_dim=256, word_embed_proj_dim=128),
    "bloom": decoder("bloom", HEADS),
    "falcon": decoder("falcon", HEADS),
    "llama": decoder("llama"),
    "qwen3": decoder("qwen3"),
    "gemma3": decoder("gemma3_text", sliding_window=16),
    "phi3": decoder("phi3"),
    # Mixtures of experts.
    "mixtral": decoder("mixtral", num_local_experts=4),
    "qwen3_moe": decoder("qwen3_moe", num_experts=8, **EXPERTS),
    "gpt_oss": decoder("gpt_oss", num_local_experts=8, sliding_window=16),
    "deepseek_v3": decoder(
        "deepseek_v3",
        HEADS,
        num_key_value_heads=4,
        first_k_dense_replace=1,
        n_routed_experts=8,
        n_group=2,
        topk_group=1,
        q_lora_rank=32,
        kv_lora_rank=32,
        **EXPERTS,
    ),
    # A state-space model. Its loop over the tokens is Python's, which fixes their number.
    "mamba": Architecture(
        small("AutoModelForCausalLM", "mamba", **LAYERS),
        lambda: [{"input_ids": tokens(b, 8)} for b in (2, 3)],
    ),
    # Encoders with decoders.
    "t5": translator("t5", d_model=128, d_kv=32, d_ff=256, num_layers=2, num_heads=4),
    "bart": translator("bart", **BART),
    "m2m_100": translator("m2m_100", **BART),
    # Speech.
    "whisper": Architecture(
        small("AutoModel", "whisper", **BART, vocab_size=1000, pad_token_id=0, max_source_positions=100),
        lambda: [
            {"input_features": torch.randn(b, 80, 200), "decoder_input_ids": tokens(b, n)}
            for b, n in ((2, 6), (3, 20))
        ],
    ),
    "wav2vec2": listener("wav2vec2"),
    "wavlm": listener("wavlm"),
    "conformer": listener("wav2vec2-conformer"),
    # Transformers of images.
    "vit": viewer("AutoModelForImageClassification", "vit", (96,), **VIT, image_size=96),
    "dinov2": viewer("AutoModel", "dinov2", (84, 112), **VIT, image_size=70),
    "siglip": viewer("AutoModel", "siglip_vision_model", (96,), **VIT, image_size=96),
    "clip": Architecture(
        small("AutoModel", "clip", text_config=HEADS, vision_config=dict(VIT, image_size=96)),
        lambda: [text(b, n, pixel_values=torch.randn(b, 3, 96, 96)) for b, n in ((2, 24), (3, 50))],
    ),
    "swin": from_timm("swin_tiny_patch4_window7_224", 112, img_size=112, depths=(2, 2), num_heads=(3, 6)),
    "beit": from_timm("beit_base_patch16_224", 96, img_size=96, embed_dim=192, depth=2),
    "eva02": from_timm("eva02_tiny_patch14_224", 84, img_size=84, depth=2),
    "xcit": from_timm("xcit_nano_12_p16_224", 96, 128, depth=2),
    "pvt": from_timm("pvt_v2_b0", 96, 128, depths=(1, 1, 1, 1)),
    "mixer": from_timm("mixer_s16_224", 96, img_size=96),
    "mobilevit": from_timm("mobilevit_xxs", 128),
    # Convolutional networks.
    "resnet": from_torchvision("resnet18", 96, 128),
    "mobilenet_v3": from_torchvision("mobilenet_v3_small", 96, 128),
    "shufflenet": from_torchvision("shufflenet_v2_x0_5", 96, 128),
    "squeezenet": from_torchvision("squeezenet1_1", 96, 128),
    "densenet": Architecture(lambda: torchvision.models.DenseNet(16, (2, 2, 2)), images("x", 96, 128)),
    "convnext_v2": from_timm("convnextv2_atto", 96, 128, depths=(1, 1, 2, 1)),
    "efficientnet": from_timm("test_efficientnet", 96, 128),
    "nfnet": from_timm("test_nfnet", 96, 128),
    "regnet": from_timm("regnety_002", 96, 128),
    # Detection and segmentation.
    "detr": viewer(
        "AutoModelForObjectDetection",
        "detr",
        (96, 128),
        **BART,
        num_queries=10,
        backbone_config=dict(RESNET, out_features=["stage4"]),
    ),
    "yolos": viewer("AutoModelForObjectDetection", "yolos", (96, 128), **VIT, image_size=[64, 64]),
    "fcos": Architecture(Detector, lambda: [{"image": torch.rand(3, n, n)} for n in (80, 120)]),
    "segformer": viewer("AutoModelForSemanticSegmentation", "segformer", (96, 128), depths=[1] * 4),
    "lraspp": Architecture(
        lambda: torchvision.models.get_model("lraspp_mobilenet_v3_large", weights_backbone=None),
        images("input", 96, 128),
    ),
    "upernet": viewer(
        "AutoModelForSemanticSegmentation",
        "upernet",
        (192,),
        hidden_size=32,
        use_auxiliary_head=False,
        backbone_config=dict(RESNET, out_indices=[1, 2, 3, 4]),
    ),
    # Diffusion.
    "unet": Architecture(
        lambda: diffusers.UNet2DModel(
            in_channels=4,
            down_block_types=("DownBlock2D", "AttnDownBlock2D"),
            up_block_types=("AttnUpBlock2D", "UpBlock2D"),
            **BLOCKS,
        ),
        latents("sample", (16, 16)),
    ),
    "unet_conditional": Architecture(
        lambda: diffusers.UNet2DConditionModel(
            down_block_types=("CrossAttnDownBlock2D", "DownBlock2D"),
            up_block_types=("UpBlock2D", "CrossAttnUpBlock2D"),
            cross_attention_dim=32,
            **BLOCKS,
        ),
        latents("sample", (16, 24), encoder_hidden_states=lambda b: torch.randn(b, 4 * b, 32)),
    ),
    "vae": Architecture(
        lambda: diffusers.AutoencoderKL(
            down_block_types=("DownEncoderBlock2D",) * 2, up_block_types=("UpDecoderBlock2D",) * 2, **BLOCKS
        ),
        images("sample", 32, 48),
    ),
    "dit": Architecture(
        lambda: diffusers.DiTTransformer2DModel(4, 32, num_layers=2, sample_size=16),
        latents("hidden_states", (16, 16), class_labels=lambda b: tokens(b)),
    ),
    "sd3": Architecture(
        lambda: diffusers.SD3Transformer2DModel(
            sample_size=16,
            in_channels=4,
            num_layers=2,
            attention_head_dim=32,
            num_attention_heads=4,
            joint_attention_dim=32,
            caption_projection_dim=128,
            pooled_projection_dim=32,
        ),
        latents(
            "hidden_states",
            (16, 24),
            encoder_hidden_states=lambda b: torch.randn(b, 4 * b, 32),
            pooled_projections=lambda b: torch.randn(b, 32),
        ),
    ),
}
