"""A page's accessibility snapshot as nodes, in Playwright's form or that of Chrome's DevTools.

Playwright's is YAML, but says nearly all inside its keys, so each line is read as it stands.
"""

import json
import re

from .formats import INNER_BREAK, with_a_line_for_each_node
from .indented import read_indented
from .tree import Tree, TreeNode, tree_of_nodes

_QUOTED = r'"(?:[^"\\]|\\.)*+"'
_PLAYWRIGHT = re.compile(
    rf"(?P<role>[\w/-]+)(?: (?P<name>{_QUOTED}))?(?P<state>(?: \[[^\]]*\])*+)(?::(?: (?P<said>.*))?)?"
)
_DEVTOOLS = re.compile(
    r'(?s)uid=(?P<ref>\S++)(?: (?P<role>[\w-]++))?(?: "(?P<name>.*?)")?'
    r'(?P<state>(?: \w++(?!=))*+(?: \w++=".*| \[selected .*)?)'
)
"""Plain text has no role. No quote is escaped, so a name ends at the first one that only attributes follow."""
_QUOTED_KEY = re.compile(r"'((?:[^']|'')*+)'(.*)")


def read_snapshot(text: str, first_line: int) -> Tree:
    """A line that has neither form, such as a server's remark, is a node with no role."""
    nodes: list[TreeNode] = []
    for line in read_indented(with_a_line_for_each_node(text), first_line).nodes:
        node = TreeNode(line=line["line"], depth=line["depth"], role="", text=line["text"].replace(INNER_BREAK, "\n"))
        if match := _DEVTOOLS.fullmatch(node["text"]):
            node.update(role=match["role"] or "text", text=match["name"] or "", ref=match["ref"])
            _add_state(node, match["state"])
        elif node["text"].startswith("- ") and (match := _PLAYWRIGHT.fullmatch(_unquoted_key(node["text"][2:]))):
            if match["role"] == "/url" and nodes:
                nodes[-1]["urls"] = [_unquoted(match["said"] or "")]
                continue
            said = (_unquoted(part) for part in (match["name"], match["said"]) if part)
            node.update(role=match["role"], text=": ".join(said))
            _add_state(node, match["state"])
        nodes.append(node)
    return tree_of_nodes("snapshot", nodes)


def _add_state(node: TreeNode, state: str) -> None:
    if ref := re.search(r" \[ref=(\w+)\]", state):
        node["ref"], state = ref[1], state.replace(ref[0], "")
    if url := re.search(r' url="([^"]*)"', state):
        node["urls"], state = [url[1]], state.replace(url[0], "")
    if state:
        node["state"] = state.strip()


def _unquoted_key(text: str) -> str:
    key = _QUOTED_KEY.fullmatch(text)
    return key[1].replace("''", "'") + key[2] if key else text


def _unquoted(text: str) -> str:
    if not re.fullmatch(_QUOTED, text):
        return text
    try:
        return json.loads(text, strict=False)
    except ValueError:  # YAML has a few escapes that JSON lacks.
        return text[1:-1]
