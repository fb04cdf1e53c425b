"""Finds objects with DETR. One library goes from a picture's bytes, of any size, to the final boxes."""

import argparse
from typing import Any

import numpy
import thunderc
import torch
from compiling import compile_model
from PIL import Image
from resnet import draw_clock
from torch import Tensor
from torch.export import Dim
from torch.nn.functional import interpolate
from torchvision.ops import box_convert, nms
from transformers import AutoModelForObjectDetection

NAME = "facebook/detr-resnet-50"
SIDE = 640
LEAST_SCORE, MOST_OVERLAP = 0.7, 0.5


class Detector(torch.nn.Module):
    def __init__(self, model: Any) -> None:
        super().__init__()
        self.model = model

    def forward(self, picture: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Takes uint8[height, width, 3]. Gives boxes in its pixels, their scores and classes, best first."""
        square = interpolate(picture.permute(2, 0, 1)[None], (SIDE, SIDE), mode="bilinear", antialias=True)
        mean, deviation = torch.tensor([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]])[..., None, None]
        found = self.model((square / 255 - mean) / deviation)
        # The last class is "no object".
        scores, classes = found.logits[0].softmax(1)[:, :-1].max(1)
        x1, y1, x2, y2 = box_convert(found.pred_boxes[0], "cxcywh", "xyxy").unbind(1)
        height, width, _ = picture.shape
        boxes = torch.stack([x1 * width, y1 * height, x2 * width, y2 * height], 1)
        kept = nms(boxes, scores, MOST_OVERLAP)
        kept = kept.narrow(0, 0, (scores[kept] > LEAST_SCORE).sum().item())
        return boxes[kept], scores[kept], classes[kept]


@torch.no_grad()
def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="*", help="with none, it draws a clock")
    files = parser.parse_args().files
    pictures = {file: Image.open(file).convert("RGB") for file in files} or {"A drawing": draw_clock()}
    detector = Detector(AutoModelForObjectDetection.from_pretrained(NAME)).eval()
    example, sizes = torch.zeros(480, 600, 3, dtype=torch.uint8), {0: Dim("height"), 1: Dim("width")}
    detect = thunderc.load(compile_model("detect", detector, (example,), (sizes,)))

    for name, picture in pictures.items():
        pixels = torch.from_numpy(numpy.array(picture))
        boxes, scores, classes = detect(pixels)
        torch.testing.assert_close((boxes, scores, classes), detector(pixels), rtol=1e-3, atol=1e-3)
        print(f"{name}: the same boxes as eager's.")
        for box, score, label in zip(boxes.round().int().tolist(), scores, classes.tolist(), strict=True):
            print(f"{score:6.1%}  {detector.model.config.id2label[label]} at {box}")


if __name__ == "__main__":
    main()
