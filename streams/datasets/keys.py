"""Which `[data]` keys each built-in data set reads. Any other is refused, not ignored."""

from collections.abc import Collection

from ..dataset import DataSettings
from ..errors import InputError

_DOMAINS = ("sources", "targets", "arrival", "limit", "test_size")
_IMAGES = (*_DOMAINS, "path", "image_size")
KEYS = {
    "cifar20": ("path", "order", "mixing", "concentration", "limit"),
    "digits": ("limit",),
    "slab": _DOMAINS,
    "rotated_mnist": _IMAGES,
    "rotated_fashion": _IMAGES,
    "coloured_mnist": _IMAGES,
    "chestxray": _IMAGES,
    "pneumoniamnist": _IMAGES,
}
_OWN = ("path", "limit", "label", "group", "cohort", "domain", "match", "attributes", "targets")
FOLDER_KEYS = (*_OWN, "encoding", "image_size")
TABLE_KEYS = (
    *_OWN,
    *("id", "time", "period", "ignore", "numeric", "categorical", "encoding", "decimal"),
    *("task", "classes", "bounds", "text", "prompt", "text_bytes"),
)


def refuse_other_keys(settings: DataSettings, keys: Collection[str], reader: str) -> None:
    # A stored config spells every key out, so a key counts as given when it is not the default.
    for key in settings.model_dump(exclude_defaults=True):
        if key != "name" and key not in keys:
            raise InputError(
                f"{reader} has no use for data.{key}. Leave it out. It takes: "
                f"{', '.join(sorted(keys))}."
            )
