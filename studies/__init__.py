"""The experiments of the two papers, built from the learners and probes of the product."""

STUDIES = {name: f"{__name__}.{name}:STUDY" for name in ("cifar20", "ood")}
