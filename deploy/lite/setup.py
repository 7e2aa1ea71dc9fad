"""Builds privdrift-lite: the same source as privdrift, without torch, torchvision and opacus."""

import tomllib
from pathlib import Path

from setuptools import setup

ROOT = Path("../..")
main = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))
project, layout = main["project"], main["tool"]["setuptools"]
light = [each for each in project["dependencies"] if not each.startswith(("torch", "opacus"))]
extras = {name: each for name, each in project["optional-dependencies"].items() if name != "dev"}

setup(
    name="privdrift-lite",
    version=project["version"],
    description=f"{project['description']} Without torch.",
    license_expression=project["license"],
    classifiers=project["classifiers"],
    python_requires=project["requires-python"],
    # This install is for jobs like examples/nightly.py, which hold their records in data frames.
    install_requires=[*light, "pandas"],
    extras_require=extras,
    entry_points={"console_scripts": [f"{name} = {to}" for name, to in project["scripts"].items()]},
    packages=layout["packages"],
    package_dir={name: (ROOT / path).as_posix() for name, path in layout["package-dir"].items()},
    package_data={"": layout["package-data"]["*"]},
)
