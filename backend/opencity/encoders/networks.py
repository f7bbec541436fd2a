"""A model's two towers as torch modules with plain inputs, to run on a GPU or to convert."""

from pathlib import Path
from typing import Any

import open_clip
import torch
from torch import nn

from opencity.errors import OpenCityError


def load_network(folder: Path) -> Any:
    try:
        return open_clip.create_model(f"local-dir:{folder}").eval().requires_grad_(False)
    except Exception as error:  # torch, timm and safetensors each have their own.
        cause = f"open_clip cannot load this model ({str(error)[:200]})"
        raise OpenCityError(folder, cause, "Fetch or copy its files again.") from error


class ImageTower(nn.Module):
    """Images (n, pixels, pixels, 3) uint8 to embeddings (n, 1 + tokens, dimensions), not normalised.

    Row 0 is the model's own embedding of the whole image. With `tokens`, each patch follows, passed through
    SigLIP's pooling head as if the head attended to it alone. That puts it in the text space.
    """

    mean: torch.Tensor
    deviation: torch.Tensor

    def __init__(self, network: Any, tokens: bool) -> None:
        super().__init__()
        self.visual = network.visual
        self.tokens = tokens
        preprocessing = open_clip.get_model_preprocess_cfg(network)
        self.register_buffer("mean", torch.tensor(preprocessing["mean"]) * 255)
        self.register_buffer("deviation", torch.tensor(preprocessing["std"]) * 255)

    def forward(self, pictures: torch.Tensor) -> torch.Tensor:
        pictures = ((pictures.to(self.mean.dtype) - self.mean) / self.deviation).permute(0, 3, 1, 2)
        if not self.tokens:
            return self.visual(pictures)[:, None]
        trunk = self.visual.trunk
        head = self.visual.trunk.attn_pool
        tokens = trunk.forward_features(pictures)
        values = nn.functional.linear(tokens, head.kv.weight.chunk(2)[1], head.kv.bias.chunk(2)[1])
        values = head.proj(values)
        return torch.cat([trunk.forward_head(tokens)[:, None], values + head.mlp(head.norm(values))], dim=1)


class TextTower(nn.Module):
    """Token numbers and their rows of `table` to embeddings. The large table stays outside, on the disk."""

    def __init__(self, network: Any) -> None:
        super().__init__()
        tower = getattr(network, "text", network)
        self.table = tower.token_embedding.weight.numpy()
        self.network = network
        self.given = _Given()
        tower.token_embedding = self.given

    def forward(self, numbers: torch.Tensor, rows: torch.Tensor) -> torch.Tensor:
        self.given.rows = rows
        return self.network.encode_text(numbers)


class _Given(nn.Module):
    rows: torch.Tensor

    def forward(self, numbers: torch.Tensor) -> torch.Tensor:
        return self.rows
