"""The built-in torch models, by name. This imports neither torch nor pydantic."""

MODELS = {
    name: f"{__package__}.networks.architectures:{name}"
    for name in ("mlp", "slab", "cnn", "small_cnn", "efficientnet_b0", "resnet18", "densenet121")
}
HUGGING_FACE = "hf://"
"""What precedes the name of a pretrained model for text, or its folder."""
