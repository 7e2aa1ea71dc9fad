"""Runs in the `s3` fixture's bucket, and faults between them and it."""

from contextlib import contextmanager

from privdrift.cli.run_folder.opening import open_run, resolve_config
from privdrift.learners.snapshots.manifest import Manifest
from privdrift.streams.storage.bucket import BucketPath
from privdrift.streams.storage.s3 import S3Client
from support.crashes import Crash
from support.runs import SMALL


def storage(s3):
    """As values of `--set`."""
    return tuple(f"storage.{key}={value}" for key, value in s3.items())


def root(s3):
    return BucketPath(s3["url"], s3["endpoint"])


def opened(out, *overrides):
    return open_run(resolve_config(None, out, (*SMALL, *overrides)), replays=False)


def everything(s3):
    return {name: (root(s3) / name).read_bytes() for name in root(s3).names()}


def manifest(number):
    facts = {"model": {"epsilon_spent": 1.25, "private": True, "noise": None}}
    time = "2026-01-01T12:00:00Z"
    return Manifest(number, number, 1, 2, {"0": 340}, 900, {"model": 0.693}, time, {}, facts)


@contextmanager
def requests(monkeypatch, before=lambda made: None):
    """Lists each request as (method, key or prefix). `before` sees that list, and may raise."""
    made, once = [], S3Client._once

    def noted(client, method, request):
        made.append((method, request.get("Key") or request["Prefix"]))
        before(made)
        return once(client, method, request)

    with monkeypatch.context() as patch:
        patch.setattr(S3Client, "_once", noted)
        yield made


def dying_after(count):
    """For `requests`: as of a killed process, no later request is made."""

    def before(made):
        if len(made) > count:
            raise Crash

    return before
