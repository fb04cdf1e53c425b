"""Classifies pictures with ResNet-50."""

import argparse
import math

import numpy
import thunderc
import torch
from compiling import compile_model
from PIL import Image, ImageDraw, ImageOps
from torch import Tensor
from transformers import AutoModelForImageClassification

NAME = "microsoft/resnet-50"
SIDE = 224


def draw_clock() -> Image.Image:
    picture = Image.new("RGB", (512, 512), "tan")
    pen = ImageDraw.Draw(picture)

    def at(hour: float, radius: float) -> tuple[float, float]:
        return 256 + radius * math.sin(hour * math.pi / 6), 256 - radius * math.cos(hour * math.pi / 6)

    pen.ellipse((60, 60, 452, 452), fill="white", outline="black", width=14)
    for hour in range(1, 13):
        pen.text(at(hour, 150), str(hour), fill="black", anchor="mm", font_size=40)
    for tip in (at(10.2, 90), at(2, 125)):
        pen.line((at(0, 0), tip), fill="black", width=9)
    return picture


def pixels_of(picture: Image.Image) -> Tensor:
    """The middle of the picture, normalised as in training."""
    square = ImageOps.crop(ImageOps.fit(picture, (256, 256)), (256 - SIDE) // 2)
    colours = torch.from_numpy(numpy.array(square)) / 255
    colours = (colours - torch.tensor([0.485, 0.456, 0.406])) / torch.tensor([0.229, 0.224, 0.225])
    return colours.permute(2, 0, 1).unsqueeze(0).contiguous()


@torch.no_grad()
def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="*", help="with none, it draws a clock")
    files = parser.parse_args().files
    pictures = {file: Image.open(file).convert("RGB") for file in files} or {"A drawing": draw_clock()}
    model = AutoModelForImageClassification.from_pretrained(NAME).eval()
    classify = thunderc.load(compile_model("resnet", model, (torch.zeros(1, 3, SIDE, SIDE),)))

    for name, picture in pictures.items():
        pixels = pixels_of(picture)
        (logits,), expected = classify(pixels), model(pixels).logits
        torch.testing.assert_close(logits, expected, rtol=1e-4, atol=1e-4)
        chances, classes = logits[0].softmax(0).topk(5)
        torch.testing.assert_close(classes, expected[0].topk(5).indices)
        print(f"{name}: the same classes as eager's.")
        for chance, label in zip(chances, classes.tolist(), strict=True):
            print(f"{chance:6.1%}  {model.config.id2label[label]}")


if __name__ == "__main__":
    main()
