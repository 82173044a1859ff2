"""OWL-ViT on only some patches of a picture, at a tenth of the cost of all of them.

A vision transformer takes any subset of its patches, so long as each keeps its own position.
Shrinking the position embeddings to a smaller picture, which transformers offers, finds nothing.
"""

from typing import Any

import cv2
import numpy as np

from backglance.video.difference import Mask
from backglance.video.images import Box, Image, resize

PATCHES = 80


def encode_prompts(model: Any, processor: Any, prompts: list[str]) -> Any:
    tokens = processor(text=prompts, return_tensors="pt").to(model.device)
    return model.owlvit.text_projection(model.owlvit.text_model(**tokens).pooler_output)[None]


def detect_patches(
    model: Any, processor: Any, queries: Any, image: Image, where: Mask, threshold: float
) -> list[tuple[int, Box, float]]:
    """The best query, the box and the score of each patch that passes the threshold."""
    import torch

    side, size = model.num_patches_width, model.config.vision_config.patch_size
    kept = _patches(where, side)
    rows, columns = np.nonzero(kept)
    high, wide = kept.shape
    tiles = resize(image, wide * size, high * size).reshape(high, size, wide, size, 3)
    scaling = processor.image_processor
    pixels = (tiles[rows, :, columns] / np.float32(255) - scaling.image_mean) / scaling.image_std
    places = torch.from_numpy(rows * side + columns).to(model.device)

    vision = model.owlvit.vision_model
    weights, positions = (
        vision.embeddings.patch_embedding.weight,
        vision.embeddings.position_embedding,
    )
    flat = torch.from_numpy(pixels).to(model.device, model.dtype).permute(0, 3, 1, 2).flatten(1)
    tokens = torch.cat([vision.embeddings.class_embedding[None], flat @ weights.flatten(1).T])
    tokens = tokens + torch.cat([positions.weight[:1], positions.weight[1 + places]])
    hidden = vision.encoder(inputs_embeds=vision.pre_layernorm(tokens[None])).last_hidden_state
    hidden = vision.post_layernorm(hidden)
    features = model.layer_norm(hidden[:, 1:] * hidden[:, :1])

    queries = queries.to(features)  # The model may have moved since they were made.
    scores, labels = model.class_predictor(features, queries)[0][0].float().sigmoid().max(dim=1)
    centred = (model.box_head(features)[0].float() + model.box_bias[places].float()).sigmoid()
    corners = torch.cat(
        [centred[:, :2] - centred[:, 2:] / 2, centred[:, :2] + centred[:, 2:] / 2], 1
    )
    boxes = (corners.cpu().numpy() * ([side / wide, side / high] * 2)).clip(0, 1).tolist()
    found = zip(labels.tolist(), map(tuple, boxes), scores.tolist(), strict=True)
    return [one for one in found if one[2] >= threshold]


def _patches(where: Mask, side: int) -> Mask:
    """The finest grid on which the mask touches few enough patches, so small things gain."""
    height, width = where.shape
    for longest in range(side, 0, -2):
        wide, high = (max(round(longest * edge / max(where.shape)), 1) for edge in (width, height))
        shares = cv2.resize(where.astype(np.float32), (wide, high), interpolation=cv2.INTER_AREA)
        if (kept := shares > 0).sum() <= 0.8 * PATCHES:
            break
    # The rest go to the surroundings: from a handful of patches the model recognises nothing.
    distance = cv2.distanceTransform((~kept).view(np.uint8), cv2.DIST_L2, 3)
    kept.flat[np.argsort(distance, axis=None, kind="stable")[:PATCHES]] = True
    return kept
