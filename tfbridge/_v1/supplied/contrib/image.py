"""`tf.contrib.image`: projective transforms.

A transform is the first eight entries of the 3 x 3 matrix that takes a point (x, y, 1) of the
output to the point of the input that it shows.
"""

from __future__ import annotations

from typing import Any

from tfbridge._v1.overlay import module_at
from tfbridge._v1.supplied._errors import ArgumentTypeError

__all__ = [
    "angles_to_projective_transforms",
    "compose_transforms",
    "flat_transforms_to_matrices",
    "matrices_to_flat_transforms",
    "rotate",
    "transform",
    "translate",
    "translations_to_projective_transforms",
]

tf = module_at("")


def _batch(value: Any, rank: int, what: str) -> Any:
    """A float32 batch of items of this rank, from one item or several."""
    tensor = tf.convert_to_tensor(value, tf.float32)
    if tensor.shape.ndims not in (rank, rank + 1):
        raise ArgumentTypeError(
            f"{what} must have rank {rank} or {rank + 1}, but their shape is {tensor.shape}."
        )
    return tensor[None] if tensor.shape.ndims == rank else tensor


def _as_nhwc(images: Any) -> tuple[Any, list[int]]:
    """The images with four axes, and the axes that were added for that."""
    images = tf.convert_to_tensor(images)
    added = {2: [0, 3], 3: [0], 4: []}.get(images.shape.ndims)
    if added is None:
        raise ArgumentTypeError(
            f"Images must be HW, HWC or NHWC, but their shape is {images.shape}. If their rank is "
            "unknown, give it with set_shape."
        )
    for axis in added:
        images = tf.expand_dims(images, axis)
    return images, added


def transform(
    images: Any,
    transforms: Any,
    interpolation: str = "NEAREST",
    output_shape: Any = None,
    name: str | None = None,
) -> Any:
    with tf.name_scope(name, "transform"):
        batch, added = _as_nhwc(images)
        if output_shape is None:
            size = batch.shape[1:3]
            output_shape = size.as_list() if size.is_fully_defined() else tf.shape(batch)[1:3]
        result = tf.raw_ops.ImageProjectiveTransformV2(
            images=batch,
            transforms=_batch(transforms, 1, "Transforms"),
            output_shape=output_shape,
            interpolation=interpolation.upper(),
        )
        return tf.squeeze(result, added) if added else result


def rotate(
    images: Any, angles: Any, interpolation: str = "NEAREST", name: str | None = None
) -> Any:
    """Turn the images counterclockwise about their centres. The angles are in radians."""
    with tf.name_scope(name, "rotate"):
        size = tf.cast(tf.shape(_as_nhwc(images)[0]), tf.float32)
        turns = angles_to_projective_transforms(angles, size[1], size[2])
        return transform(images, turns, interpolation)


def translate(
    images: Any, translations: Any, interpolation: str = "NEAREST", name: str | None = None
) -> Any:
    """Move the images right and down by (dx, dy)."""
    with tf.name_scope(name, "translate"):
        return transform(images, translations_to_projective_transforms(translations), interpolation)


def _rigid(cosine: Any, sine: Any, x: Any, y: Any) -> Any:
    zero = tf.zeros_like(x)
    return tf.stack([cosine, -sine, x, sine, cosine, y, zero, zero], axis=1)


def angles_to_projective_transforms(
    angles: Any, image_height: Any, image_width: Any, name: str | None = None
) -> Any:
    with tf.name_scope(name, "angles_to_projective_transforms"):
        angles = _batch(angles, 0, "Angles")
        cosine, sine = tf.cos(angles), tf.sin(angles)
        x, y = (image_width - 1) / 2, (image_height - 1) / 2  # The centre, which stays in place.
        return _rigid(cosine, sine, x - (cosine * x - sine * y), y - (sine * x + cosine * y))


def translations_to_projective_transforms(translations: Any, name: str | None = None) -> Any:
    with tf.name_scope(name, "translations_to_projective_transforms"):
        x, y = tf.unstack(-_batch(translations, 1, "Translations"), 2, axis=1)
        return _rigid(tf.ones_like(x), tf.zeros_like(x), x, y)


def flat_transforms_to_matrices(transforms: Any) -> Any:
    entries = tf.pad(_batch(transforms, 1, "Transforms"), [[0, 0], [0, 1]], constant_values=1)
    return tf.reshape(entries, [-1, 3, 3])


def matrices_to_flat_transforms(transform_matrices: Any) -> Any:
    entries, last = tf.split(tf.reshape(transform_matrices, [-1, 9]), [8, 1], axis=1)
    return entries / last


def compose_transforms(first: Any, *others: Any) -> Any:
    """One transform that does what these do, from the first to the last."""
    product = flat_transforms_to_matrices(first)
    for other in others:
        product = product @ flat_transforms_to_matrices(other)
    return matrices_to_flat_transforms(product)
