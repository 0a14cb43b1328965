"""An indented or box-drawn tree, such as one of dependencies, as nodes."""

import re

from .formats import BRANCH
from .tree import Tree, TreeNode, check_depth, check_parts, tree_of_nodes

_BEFORE_A_NODE = re.compile(rf"{BRANCH}|(?:\[INFO\](?: |$))?[\s\u2502]*")


def read_indented(text: str, first_line: int) -> Tree:
    """A node's parent is the nearest one above it whose text begins further to the left.

    Where several blocks begin with the field that the text begins with, such as `Name:`, each stands under that.
    """
    check_parts(text.count("\n"))
    field = re.match(r"\w[\w ]*: ", text)
    block_start = field[0] if field and text.count(f"\n\n{field[0]}") > 1 else None
    nodes: list[TreeNode] = []
    ancestors: list[tuple[int, str]] = []  # The column and the text of each.
    for number, line in enumerate(text.split("\n"), first_line):
        drawing = _BEFORE_A_NODE.match(line)
        assert drawing
        if not (said := line[drawing.end() :].rstrip()):
            continue
        column = len(drawing[0].removeprefix("[INFO] ").expandtabs())
        column -= bool(block_start and line.startswith(block_start))
        while ancestors and ancestors[-1][0] >= column:
            ancestors.pop()
        check_depth(len(ancestors))
        nodes.append(TreeNode(line=number, depth=len(ancestors), text=said))
        if ancestors:
            nodes[-1]["parent"] = ancestors[-1][1]
        ancestors.append((column, said))
    return tree_of_nodes("tree", nodes)
