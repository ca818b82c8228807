"""What the page's scripts read."""

from __future__ import annotations

from typing import NotRequired, TypedDict


class Tensor(TypedDict):
    dtype: str
    shape: str
    note: NotRequired[str]


class Weight(Tensor):
    name: str
    reads: list[str]
    """The nodes that only hand it on."""
    values: NotRequired[str]
    variables: NotRequired[list[str]]
    """Those of its layer that are no longer weights of their own."""


class Operand(TypedDict, total=False):
    """A node's result, or a weight. An optional operand that is left out has neither."""

    node: int
    port: int
    weight: int
    role: str
    is_back: bool
    """It comes from the loop's step before."""


class Layer(TypedDict):
    """What quantization did to a builtin."""

    op: str
    precision: str
    error: float | None
    snr_db: float | None
    own_snr_db: float | None
    is_kept: bool
    """It got more precision than was asked for, since it lost too much."""
    is_main: bool
    """Of the nodes that were fused into it, this one stands for it in a ranking."""


class Node(TypedDict, total=False):
    name: str
    op: str
    family: str
    function: str
    operands: list[Operand]
    results: list[Tensor]
    bytes: int
    flops: int | None
    runs: int
    steps: int | None
    attributes: dict[str, str]
    device: str
    # From `scopes`.
    label: str
    scope: int
    # From `marks` and `clusters`.
    problems: list[int]
    cluster: str
    unclustered: str
    quantization: Layer
    sources: list[int]
    fused_by: list[str]
    rewritten_by: list[str]
    fate: str
    error: float | None


class Scope(TypedDict):
    label: str
    name: str
    kind: str
    parent: int | None


class Graph(TypedDict):
    scopes: list[Scope]
    nodes: list[Node]
    weights: list[Weight]


class Signature(Graph):
    signature: str
    no_clusters: str
    result: Graph | None


class Problem(TypedDict):
    message: str
    hint: str
    node: str
    signature: str


class Page(TypedDict):
    title: str
    format: str
    converts: bool | None
    problems: list[Problem]
    verification: dict[str, object] | None
    quantization: dict[str, object] | None
    graphs: list[Signature]
