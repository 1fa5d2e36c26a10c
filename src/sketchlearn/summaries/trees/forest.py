"""The plan part for tree tables: the variables in their order, and a tree for each."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from sketchlearn.base.archive import Arrays, require, shaped
from sketchlearn.base.arrays import Array
from sketchlearn.summaries.bins import ColumnBins
from sketchlearn.summaries.protocol import PlanPart
from sketchlearn.summaries.trees.tree import INDEX_BINS, INDEX_RANGE, LEAF, Index, Tree
from sketchlearn.summaries.trees.variables import PART_BINS, Variable
from sketchlearn.tables.schema import Schema

SLOPED_LEVELS = 48  # of a category, the commonest, which have an effect of their own on an index
MOST_EFFECT = 1 << 24  # so that an index's sum cannot overflow
MOST_ENTRIES = 1 << 24  # in one tree's table, which a decoder lays out in full


def terms(variable: Variable, scores: Array) -> Array:
    """What an index is linear in, as bins × terms: a score if they are ordered, else indicators."""
    if variable.is_ordered:
        return scores[:, None].astype(np.float64)
    return np.eye(len(variable.bins), min(len(variable.bins), SLOPED_LEVELS))


def index_of(own_terms: Sequence[Array], slopes: Array, edges: Array) -> Index:
    """From the terms of each input, and a slope for each term."""
    ends = np.cumsum([own.shape[1] for own in own_terms])
    require(ends[-1] == len(slopes))
    effects = map(np.matmul, own_terms, np.split(slopes.astype(np.float64), ends[:-1]))
    whole = [np.rint(own).clip(-MOST_EFFECT, MOST_EFFECT).astype(np.int32) for own in effects]
    return Index(whole, edges)


@dataclass(frozen=True, eq=False)
class Forest(PlanPart):
    """Tree k sorts rows by the variables before k, and its table counts the bins of variable k."""

    in_header = True
    unlike = "their trees were grown on different rows"

    variables: tuple[Variable, ...]
    scores: Sequence[Array]  # of each ordered variable: its bins' mean z-scores, in 256ths
    trees: Sequence[Tree]

    @cached_property
    def starts(self) -> Array:
        """Where each tree's table begins, and where the last ends."""
        return np.cumsum([0, *(tree.leaf_count * tree.width for tree in self.trees)])

    def fields(self) -> list[dict[str, Any]]:
        return [
            {"column": own.column.name, "part": own.part, "levels": list(own.bins.levels)}
            for own in self.variables
        ]

    def arrays(self) -> dict[str, Array]:
        trees = self.trees
        lists: dict[str, tuple[Sequence[Any], type]] = {
            "edges": ([() if own.part else own.bins.edges for own in self.variables], np.float64),
            "scores": (self.scores, np.int16),
            "inputs": ([tree.inputs for tree in trees], np.uint16),
            "slopes": ([tree.slopes for tree in trees], np.float32),
            "index_edges": ([tree.index.edges if tree.index else () for tree in trees], np.uint16),
            "splits": ([tree.splits for tree in trees], np.int8),
            "sides": ([np.packbits(tree.sides) for tree in trees], np.uint8),
            "trends": ([tree.trends for tree in trees], np.int8),
            "runs": ([np.diff(tree.runs, prepend=0) for tree in trees], np.uint8),
        }
        lengths = np.array([list(map(len, own)) for own, _ in lists.values()], np.uint32)
        joined: dict[str, Array] = {
            name: np.concatenate(own).astype(kind) for name, (own, kind) in lists.items()
        }
        return joined | {"lengths": lengths}

    @classmethod
    def from_file(cls, schema: Schema, fields: Any, arrays: Arrays) -> "Forest":
        kinds = {"edges": "f", "scores": "i", "inputs": "u", "slopes": "f", "index_edges": "u"}
        kinds |= {"splits": "i", "sides": "u", "trends": "i", "runs": "u"}
        lengths = shaped(arrays["lengths"], len(kinds), len(fields), kinds="u").astype(int)
        lists = {
            name: np.split(shaped(arrays[name], own.sum(), kinds=kind), np.cumsum(own)[:-1])
            for (name, kind), own in zip(kinds.items(), lengths, strict=True)
        }
        variables = tuple(
            _variable(schema, *entry) for entry in zip(fields, lists.pop("edges"), strict=True)
        )
        require(
            sorted(own.column.name for own in variables if not own.part) == sorted(schema.names)
        )
        scores = lists.pop("scores")
        all_terms = list(map(terms, variables, scores))
        require(all(len(own) == len(v.bins) for own, v in zip(all_terms, variables, strict=True)))
        trees = [
            _tree(all_terms[: place + 1], {name: own[place] for name, own in lists.items()})
            for place in range(len(variables))
        ]
        return cls(variables, scores, trees)


def _variable(schema: Schema, fields: Any, edges: Array) -> Variable:
    column, part = schema[fields["column"]], fields["part"]
    require(max(len(edges), len(fields["levels"])) < 1 << 15 and (np.diff(edges) > 0).all())
    if part:
        require(column.kind == "date")
        return Variable(column, PART_BINS[part], part)
    if column.kind == "category":
        return Variable(column, ColumnBins.of_levels(tuple(map(str, fields["levels"]))))
    return Variable(column, ColumnBins(edges))


def _tree(all_terms: Sequence[Array], stored: Arrays) -> Tree:
    """`all_terms` ends with its target's. The loops check no bounds, so everything is checked."""
    inputs, splits = stored["inputs"].astype(np.int64), stored["splits"].astype(np.int64)
    own_terms, edges = [all_terms[:-1][k] for k in inputs], stored["index_edges"].astype(np.int64)
    sizes, index = np.array([*map(len, own_terms), INDEX_BINS]), None
    open_places = 1 + np.cumsum(np.where(splits == LEAF, -1, 1))
    require(open_places[-1] == 0 and (open_places[:-1] > 0).all() and splits.min() >= LEAF)
    require(len(stored["trends"]) == len(splits) <= 2 * MOST_ENTRIES / len(all_terms[-1]))
    require((np.abs(stored["trends"].astype(int)) < 100).all())
    if len(stored["slopes"]):
        require(len(edges) < INDEX_BINS and (np.diff(edges, append=INDEX_RANGE) > 0).all())
        index = index_of(own_terms, stored["slopes"], edges)
    width = int(sizes[splits[splits != LEAF]].sum())
    require(len(stored["sides"]) == -(-width // 8))
    sides = np.unpackbits(stored["sides"], count=width).astype(bool)
    require(len(stored["runs"]) == len(all_terms[-1]) and stored["runs"].max() <= 1)
    runs = np.cumsum(stored["runs"], dtype=np.int64)
    return Tree(inputs, sizes, stored["slopes"], index, splits, sides, stored["trends"], runs)
