"""Which tree-sitter grammar reads a file, and which of its nodes are definitions."""

from collections.abc import Mapping
from typing import NamedTuple


class Grammar(NamedTuple):
    module: str
    suffixes: str
    kinds: Mapping[str, str]
    """For each type of node that is a definition, the word that an outline has for it."""
    function: str = "language"


_JAVASCRIPT = {
    "class_declaration": "class",
    "function_declaration": "function",
    "generator_function_declaration": "function",
    "method_definition": "method",
    # These count only if their value is a function, a class or an object.
    "variable_declarator": "const",
    "field_definition": "method",
    "assignment_expression": "function",
    "pair": "method",
}
_TYPESCRIPT = _JAVASCRIPT | {
    "abstract_class_declaration": "class",
    "abstract_method_signature": "method",
    "enum_declaration": "enum",
    "function_signature": "function",
    "interface_declaration": "interface",
    "internal_module": "namespace",
    "method_signature": "method",
    "module": "module",
    "public_field_definition": "method",
    "type_alias_declaration": "type",
}
_C = {
    "enum_specifier": "enum",
    "function_definition": "function",
    "preproc_function_def": "macro",
    "struct_specifier": "struct",
    "type_definition": "typedef",
    "union_specifier": "union",
    # These count only if they declare a function.
    "declaration": "declaration",
    "field_declaration": "declaration",
}

GRAMMARS = (
    Grammar("tree_sitter_python", "py pyi", {"class_definition": "class", "function_definition": "def"}),
    Grammar("tree_sitter_javascript", "js mjs cjs jsx", _JAVASCRIPT),
    Grammar("tree_sitter_typescript", "ts mts cts", _TYPESCRIPT, "language_typescript"),
    Grammar("tree_sitter_typescript", "tsx", _TYPESCRIPT, "language_tsx"),
    Grammar(
        "tree_sitter_go",
        "go",
        {
            "function_declaration": "func",
            "method_declaration": "func",
            "method_elem": "func",
            "type_spec": "type",
            "type_alias": "type",
        },
    ),
    Grammar(
        "tree_sitter_rust",
        "rs",
        {
            "enum_item": "enum",
            "function_item": "fn",
            "function_signature_item": "fn",
            "impl_item": "impl",
            "macro_definition": "macro",
            "mod_item": "mod",
            "struct_item": "struct",
            "trait_item": "trait",
            "type_item": "type",
            "union_item": "union",
        },
    ),
    Grammar(
        "tree_sitter_java",
        "java",
        {
            "annotation_type_declaration": "@interface",
            "annotation_type_element_declaration": "method",
            "class_declaration": "class",
            "compact_constructor_declaration": "constructor",
            "constructor_declaration": "constructor",
            "enum_declaration": "enum",
            "interface_declaration": "interface",
            "method_declaration": "method",
            "record_declaration": "record",
        },
    ),
    Grammar("tree_sitter_c", "c", _C),
    # A `.h` may be in either language, and the grammar of C++ reads nearly all of C.
    Grammar(
        "tree_sitter_cpp",
        "h cc cpp cxx hh hpp hxx",
        _C
        | {
            "alias_declaration": "using",
            "concept_definition": "concept",
            "class_specifier": "class",
            "namespace_definition": "namespace",
        },
    ),
)


def grammar_for(suffix: str) -> Grammar | None:
    return next((grammar for grammar in GRAMMARS if suffix in grammar.suffixes.split()), None)
