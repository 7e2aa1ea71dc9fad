"""What a task, or a text, cannot be trained with. This does not import torch."""

from ..streams.dataset import DataSettings
from ..streams.errors import InputError
from ..streams.tasks import TASKS
from .model_names import HUGGING_FACE
from .objectives.settings import OBJECTIVES
from .recipe import Recipe
from .settings import RIVER_MODELS


def check_task_fits(recipe: Recipe, data: DataSettings) -> None:
    learner, target, text = recipe.learner, TASKS[data.task].target, data.text is not None
    of_classes = {
        f"the objective {learner.objective}": learner.objective in OBJECTIVES.keys() - {"erm"},
        "learner.label_smoothing": learner.label_smoothing,
        "dp.canaries": recipe.dp.canaries,
        "dp.classes": recipe.dp.classes,
        'federation.shards = "dirichlet"': recipe.federation.shards == "dirichlet",
    }
    of_numbers = {
        "dp.canaries": recipe.dp.canaries,
        "learner.compile": learner.compile,
        "learner.cuda_graph": learner.cuda_graph,
        f"the model {learner.model}": learner.model in RIVER_MODELS,
    }
    for name, used in of_classes.items():
        if used and target != "class":
            raise InputError(f"{name} needs classes, and data.task is {data.task}. Leave it out.")
    for name, used in of_numbers.items():
        if used and text:
            raise InputError(f"{name} does not work on text. Leave it out.")
    if target == "text" and not learner.pretrained:
        raise InputError(
            f"the task {data.task} tunes a pretrained language model. Name one as learner.model, "
            f'such as "{HUGGING_FACE}distilbert/distilgpt2".'
        )
    if learner.pretrained and not text:
        raise InputError(f"the model {learner.model} reads text. Name its column as data.text.")
    if learner.river and target not in ("class", "amount"):
        raise InputError(f"river's models do not learn the task {data.task}. Choose mlp.")
    if learner.canaries and (target != "text" or recipe.dp.enabled):
        raise InputError("learner.canaries is for a language model without DP. Leave it out.")
