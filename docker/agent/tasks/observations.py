"""What the agent sees a project's build do, whether that fails or not."""

from __future__ import annotations

from typing import TypedDict


class BuildSetting(TypedDict):
    kind: str
    name: str
    value: str
    words: list[str]
    help: str
    place: str


class Observations(TypedDict):
    backend: str
    settings: list[BuildSetting]
    gpu_questions: dict[str, str]
    cuda_sources: list[str]
    gpus: str
    rejected_gpu: str
    addresses: list[str]
    requirements: list[str]
    wheel: str
    modules: list[str]
    kernel_texts: list[str]


def nothing_observed() -> Observations:
    return {
        "backend": "",
        "settings": [],
        "gpu_questions": {},
        "cuda_sources": [],
        "gpus": "",
        "rejected_gpu": "",
        "addresses": [],
        "requirements": [],
        "wheel": "",
        "modules": [],
        "kernel_texts": [],
    }
