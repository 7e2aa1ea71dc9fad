"""What the replayer needs from a data set, and the `[data]` section that chooses one."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import Field, field_validator, model_validator

from .batch import Batch, Rejected
from .settings import Settings, as_text
from .tasks import DEFAULT, TASKS, check_task
from .texts import TEXT_BYTES

RESERVED_COHORTS = ("all", "recent")
TOPIC_NAME = r"^[A-Za-z0-9._-]{1,249}$"


class DataSettings(Settings):
    name: str = "cifar20"
    """`file`, `topic`, `cifar20`, `digits`, a [domain stream](studies.md), or `module:name`."""
    path: Path | None = None
    """Where the data is. Without it, CIFAR-100 and the MNIST sets are downloaded."""
    order: str = "ABCD"
    """CIFAR-20 partitions to replay, in order."""
    mixing: Literal["classes", "dirichlet", "iid"] = "classes"
    """How CIFAR-20's fine classes are dealt to the partitions."""
    concentration: float = Field(0.5, gt=0)
    """Parameter of the Dirichlet mixing; lower makes partitions differ more."""
    limit: int | None = Field(None, ge=1)
    """Most training records, and most test records, to take from each cohort or domain."""
    sources: tuple[str, ...] = ()
    """The domains of a domain stream that train. Without it, the paper's."""
    targets: tuple[str, ...] = ()
    """Domains that never train, and serve for evaluation only."""
    arrival: Literal["interleaved", "in_turn"] = "interleaved"
    """Whether a domain stream's sources are mixed, or come one after another as cohorts."""
    test_size: int | None = Field(None, ge=1, le=1_000_000)
    """Test records in each domain of a domain stream, whatever `limit`. Without it, the paper's."""
    task: str = DEFAULT
    """`classification`, `regression`, `multilabel` or `causal_lm`; see [tasks](tasks.md)."""
    label: str | None = None
    """The column to predict."""
    bounds: tuple[float, ...] = ()
    """For `regression`, the label's low and high end, so that its scale is not learned."""
    text: str | None = None
    """The column of free text, which is then all that the model sees."""
    prompt: str | None = None
    """For `causal_lm`, the column of what comes before each text. It is read, and not predicted."""
    text_bytes: int = Field(TEXT_BYTES, ge=64, le=65_536)
    """Where a text and its prompt are cut, in bytes of UTF-8."""
    id: str | None = None
    """The column that names each record. Without it, a record is known by its features."""
    group: str | None = None
    """The column that names the person or other unit whose records must share one role."""
    cohort: str | None = None
    """The column that names each record's cohort."""
    time: str | None = None
    """A column of dates or times, whose periods are the cohorts."""
    period: Literal["day", "week", "month"] = "month"
    """The length of a cohort, with `time`."""
    domain: str | None = None
    """The column that names each record's source, such as a site."""
    match: str | None = None
    """The column that is equal in records of one object from different domains."""
    attributes: tuple[str, ...] = ()
    """Columns by whose values the audit is also sliced. They stay features unless ignored."""
    ignore: tuple[str, ...] = ()
    """Columns that are not features."""
    numeric: tuple[str, ...] = ()
    """Columns to read as numbers, whatever they look like."""
    categorical: tuple[str, ...] = ()
    """Columns to read as categories, whatever they look like."""
    encoding: str | None = None
    """The text encoding of the file, if it is not Unicode or Windows-1252."""
    decimal: Literal["point", "comma"] | None = None
    """The decimal mark, if the file leaves it open."""
    image_size: int | None = Field(None, ge=4, le=1024)
    """The side that images are scaled to. Without it, a folder's get up to 64, ChestXray's 224."""
    topic: str | None = Field(None, pattern=TOPIC_NAME)
    """With `name = "topic"`, the Kafka topic of records. It is only read."""
    features: tuple[str, ...] = ()
    """The topic's fields that the model sees, in order. Without it, all that look useful."""
    classes: tuple[str, ...] = Field((), max_length=10_000)
    """The labels of a topic, or of `multilabel`, in the outputs' order. Any other is bad."""
    spare_classes: int = Field(8, ge=0)
    """Without `classes`, outputs that the model keeps for labels that first appear later."""
    sample: int = Field(500, ge=1, le=100_000)
    """How many of the topic's first records decide how its fields are read."""
    stop_at_end: bool = False
    """Whether to stop where the topic ends now, instead of waiting for more."""

    _known_task = field_validator("task")(check_task)

    @model_validator(mode="before")
    @classmethod
    def _text_is_its_own_label(cls, table: Any) -> Any:
        return with_own_label(table) if isinstance(table, dict) else table

    @model_validator(mode="after")
    def _topic_keys_have_a_topic(self) -> Self:
        if (self.name == "topic") != (self.topic is not None):
            raise ValueError('a topic needs both name = "topic" and its own name as data.topic')
        target = TASKS[self.task].target
        if self.classes and target in ("amount", "text"):
            raise ValueError(f"the task {self.task} has no classes. Leave them out")
        ordered = len(self.bounds) == 2 and self.bounds[0] < self.bounds[1]
        if self.bounds and not (ordered and target == "amount"):
            raise ValueError("bounds are the low and the high end of a regression's label")
        classes = self.classes and target == "class"
        if self.topic is None and (self.features or classes or self.stop_at_end):
            raise ValueError("only a topic takes features, classes and stop_at_end")
        if self.topic is not None and (self.label is None or self.path or self.limit):
            raise ValueError("a topic needs data.label, and takes neither path nor limit")
        if self.topic is not None and self.targets:
            raise ValueError(
                "a topic has no targets, since evaluation records must all come before training. "
                "Leave them out, or save the records to a file"
            )
        of_streams = self.sources or self.test_size or self.arrival != "interleaved"
        if self.topic is not None and (of_streams or self.image_size):
            raise ValueError("a topic takes none of sources, arrival, test_size and image_size")
        return self

    _names_as_text = field_validator("classes", "sources", "targets", mode="before")(as_text)

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.cohort and self.time:
            raise ValueError("both cohort and time would define the cohorts. Name only one")
        if self.label and self.path and self.name == "cifar20":
            raise ValueError('a table with a label column needs name = "file"')
        if self.text and (self.features or self.numeric):
            raise ValueError("with text, the model sees no other features. Leave those out")
        if both := set(self.numeric) & set(self.categorical):
            raise ValueError(f"{min(both)!r} is both numeric and categorical. List it once")
        return self


def with_own_label(table: dict[str, Any]) -> dict[str, Any]:
    """These settings, in which the text is the label if the task is to predict it."""
    task, text = table.get("task", DEFAULT), table.get("text")
    if not isinstance(task, str) or task not in TASKS:
        return table
    if TASKS[task].target != "text":
        if table.get("prompt"):
            raise ValueError('a prompt is for a language model. Set the task to "causal_lm"')
        if text and text == table.get("label"):
            raise ValueError('the text is also the label. To predict it, set the task "causal_lm"')
        return table
    if not text or table.get("label") not in (None, text) or table.get("prompt") == text:
        raise ValueError(f"the task {task} needs a column of its own as text, and takes no label")
    return table | {"label": text}


@dataclass(frozen=True)
class Schema:
    """What a model must know before it sees a record."""

    classes: tuple[str, ...]
    """For regression, the target's name alone."""
    shape: tuple[int, ...]
    """Of one record's features: (height, width, channels) for images."""
    features: tuple[str, ...] = ()
    """The names of a table's columns. With them, values may be NaN, and are encoded for a model."""
    categorical: tuple[int, ...] = ()
    """Which of those columns hold `category_codes` and not amounts."""
    sources: tuple[str, ...] = ()
    """The domains that train, if they are known beforehand. Any other is then a target domain."""
    raw: bool = False
    """Whether named features are finite numbers that a model takes as they are, unencoded."""
    task: str = DEFAULT
    scale: tuple[float, ...] = ()
    """For regression, the target's centre and its spread, which is positive. Without it, 0 and 1.
    A network learns (target - centre) / spread, and attacks measure errors in spreads."""
    bands: tuple[float, ...] = ()
    """For regression, the targets at which a new slice begins, in rising order. The slices stand
    in for classes, as in `mia_class_auc`. Without it, all records are in one."""
    text: bool = False
    """Whether a record's features are the bytes of a text."""


@dataclass(frozen=True)
class Dataset:
    """A finite stream. Every call of `records` or `evaluation` yields the same rows in order."""

    schema: Schema
    records: Callable[[], Iterable[Batch | Rejected]]
    """Training records, and any that cannot be used. A cohort ends where its column changes."""
    evaluation: Callable[[], Iterable[Batch]] = tuple
    """Records that never train, with their `split` and, if they have one, `cohort`."""
    size: int | None = None
    """Number of training records, for progress bars."""
    note: str = ""
    """Anything that a reader of the results must be told about the data."""
    caveat: str = ""
    """A sentence on what the records leave out. It is added to the reason of every verdict, and
    changes no status."""
