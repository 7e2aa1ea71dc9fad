"""How a user's model is asked, for each kind of target."""

from collections.abc import Sequence

from ...streams.columns.layout import Layout
from ...streams.tasks import TASKS
from .classifiers import ClassAdapter
from .forms import Form
from .language_models import LanguageAdapter
from .models import Asking, ModelAdapter
from .predictions import AmountAdapter, LabelsAdapter

_ADAPTERS = {
    "class": ClassAdapter,
    "amount": AmountAdapter,
    "labels": LabelsAdapter,
    "text": LanguageAdapter,
}


def adapter_for(
    form: Form, features: Sequence[str], layout: Layout, asking: Asking
) -> ModelAdapter:
    return _ADAPTERS[TASKS[layout.task].target](form, features, layout, asking)
