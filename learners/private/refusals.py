"""What would void the DP guarantee, or be ignored under it. This does not import torch."""

from ...streams.dataset import DataSettings
from ...streams.errors import InputError
from ...streams.tasks import TASKS
from ..objectives.refusals import BY_UNIT, check_objective
from ..recipe import Recipe
from .settings import DpSettings


def check_private(recipe: Recipe) -> None:
    """Refuse what the config alone shows to be wrong."""
    if not recipe.dp.enabled:
        return
    learner = recipe.learner
    if learner.river:
        raise InputError(
            f"DP-SGD needs a torch model, and {learner.model} is river's. Choose mlp, or leave the "
            "[dp] section out."
        )
    if learner.objective not in BY_UNIT:
        raise InputError(
            f"DP clips each unit's own loss, and the objective {learner.objective} is not known to "
            f"split by unit. Set learner.objective to {' or '.join(BY_UNIT)}."
        )
    check_objective(recipe)
    if learner.objective == "perfect_match" and recipe.holdout.unit == "content":
        raise InputError(
            'under DP, perfect_match pairs records within a unit, and holdout.unit = "content" '
            "leaves a unit nothing but copies. Leave holdout.unit out."
        )
    if learner.buffer:
        raise InputError(
            "learner.buffer trains on records again and stores them in the snapshots, which would "
            "void the DP guarantee. Leave it out."
        )
    if learner.precision not in ("auto", "float32"):
        raise InputError(
            f"in {learner.precision}, rounding lets one unit move the others' gradients, which "
            "would void the DP guarantee. Leave learner.precision out."
        )


def check_private_data(settings: DpSettings, data: DataSettings) -> None:
    """Refuse data whose classes, columns or shape would be learned from its private records."""
    if not settings.enabled:
        return
    target = TASKS[data.task].target
    stated = {"class": ["classes"], "labels": ["classes"], "amount": ["bounds"], "text": []}[target]
    if data.topic is not None:
        stated += [] if data.text else ["features"]
        if missing := [key for key in stated if not getattr(data, key)]:
            raise InputError(
                f"under DP a topic's {' and '.join(missing)} cannot be learned from its records, "
                f"which would void the guarantee. List them as data.{' and data.'.join(missing)}."
            )
        if settings.classes:
            raise InputError("a topic's labels are those of data.classes. Leave dp.classes out.")
    elif data.name == "file" and target != "class":
        in_columns = target == "labels" and "," in str(data.label)
        if stated and not (getattr(data, stated[0]) or in_columns):
            raise InputError(
                f"under DP the label's {stated[0]} cannot be learned from the records, which would "
                f"void the guarantee. State them as data.{stated[0]}."
            )
    elif data.name == "file":
        if not settings.classes:
            raise InputError(
                "under DP a file's classes cannot be learned from its records, which would void "
                "the guarantee. List every label as dp.classes."
            )
        if data.path is not None and data.path.is_dir() and data.image_size is None:
            raise InputError(
                "under DP the size of a folder's images cannot be learned from them, which would "
                "void the guarantee. Set data.image_size."
            )
