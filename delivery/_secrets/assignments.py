"""Secrets that are known by a name: the one before them, or the heading of their column.

Names occur in settings, code, command lines, queries and headers, and headings in CSV and in the tables that database
clients print. Only full masking looks for these.
"""

import re
from collections.abc import Generator, Iterator

from ..._base.quick_typing import NamedTuple
from .signs import TELLING_PARTS
from .values import (
    CREDENTIAL,
    Secrecy,
    Secret,
    is_a_stand_in,
    is_an_expression,
    is_secret_literal,
    is_secret_unquoted,
    line_start,
    looks_random,
    secrecy_of,
)

_Bounds = tuple[int, int]

_NAME_CHARACTERS = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_.-"
_REST_OF_NAME = r"""[\w.-]{0,60}+(?=[\s"'`\\\]:=>])"""
_LONGEST_LEAD = 80
_JUDGED_CHARACTERS = 300

_TYPE = r"(?:: ?&?[A-Za-z]\w{2,12}| string)(?= = )"
_SEPARATOR = rf"""\\*+["'`]?\]?(?:{_TYPE})?[ \t]*(:=|=>|=(?![=~])|:(?!:)|>|,(?= ?["']))[ \t]*|[ \t]+(?:is:? )?()"""
_LEAD_OF_A_LINE = r"(?:\r?\n[^\s\"']{0,200}[ \t]*[0-9]*)?"
_NEXT_MEMBER = rf"""(?i)\\*+["']?,?{_LEAD_OF_A_LINE}\s{{0,80}}(?:\\*+["'])?(?:parameter)?value\\*+["']?\s?([:=]) ?"""
"""As Kubernetes and AWS list variables: a name, and then its value."""
_VALUE_FIRST = (
    r"""(?i)"(?:parameter)?value": ?"((?:[^"\\\n]|\\.)++)",\s*"(?:name|(?:parameter)?key)": ?"([\w./-]+)"(?=[,}\s])"""
)
_NEXT_LINE = r"[|>][+-]?\r?\n[ \t]+([^\r\n]+)"
_SETTER = r"""(?i)\b(?:define|set\w*|put|add\w*|getenv|environ\.get) ?\(["']\Z"""
_BEFORE_A_SPACE = r"(?i)--?[\w.-]+|requirepass|masterauth|(?:.*[._])?(?:password|passphrase|secret|token|[a-z]+_key)"
_BEFORE_A_BARE_COLON = ("password", "secret", "token", "key")

_STRING = r"""\\"(.{0,8000}?)\\"|"((?:[^"\\\n]|\\.)*+)"|'((?:[^'\\\n]|\\.)*+)'|`([^`\n]*+)`"""
_QUOTED = rf"(?:[bu\[]|Some\(|SecretStr\()?(?:{_STRING})"
_WORD = r"""(?:[^\s"'`\\]|\\(?![nrt"'\\]))*+"""
_NEXT_PAIR = r"[&;,](?=[A-Za-z][a-z_]{2,}[A-Za-z_]*(?:=[^=]|\Z))"
_ARGUMENT = r"[A-Za-z_][\w.]*(?=[,)}\]])"

_BEGINS_A_SETTING = r"(?:\S*[0-9][:-]|\s*[0-9]+\t)?[\s+-]*(?:export )?"
_PHRASE = r"""((?:[^\s"'`\\#=(){}\[\]<>|&;]++ ){1,15}[^\s"'`\\#=(){}\[\]<>|&;]++)[ \t\r]*(?:#|\n|\Z)"""
_ABOUT_A_PASSWORD = r"(?i)pass(?:word|phrase)|secret|\A(?:must|should|can|cannot|is|not|required|invalid)\b"
_IN_CODE = r"\b(?:if|or|and|not|await|new|as)\b|\w[._]\w| [-+*%?] |,"

_SCHEME = r"(?i)(?:basic|bearer|token|digest|negotiate|ntlm|api-?key|key|bot|oauth|ssws) +"
_TOKEN = r"[A-Za-z0-9._~+/:|-]{6,}=*"


# Tables.
_TELLING_WORD = r"pass|pwd|secret|token|key"
_SPACES = r"  +"
_COLUMN_SEPARATORS = (r"[|\u2502]", r"\t", ",", ";", _SPACES)
_HEADING = r"[^\W\d][\w.-]{0,60}(?: \w{1,20}){0,3}"
_PLACE = r"\A(?:\S*:|[0-9]+(?:\t|\Z)|[+-])"
"""What `grep`, `cat -n` or a diff puts before a line."""
_RULE = r"[-+=|: \u2500-\u257f]*\r?"
_COUNT = r"\([0-9]+ rows?\)"
_LONGEST_HEADER = 2000
_MOST_ODD_ROWS = 3
"""A row may be cut, or hold a line break."""


class _Assignment(NamedTuple):
    lead: str
    """What stands before the name in its line."""
    name: str
    secrecy: Secrecy
    separator: str
    """All between the name and the value."""
    sign: str
    """Such as `=` or `:`. It is empty if only a space parts the two."""
    position: int
    """Where the value begins."""

    @property
    def is_a_flag(self) -> bool:
        return self.name.startswith("-")

    @property
    def is_in_a_query(self) -> bool:
        """Whether it stands in a URL's query or in a connection string."""
        return self.separator == "=" and self.lead.endswith(("?", "&", ";"))

    @property
    def is_in_brackets(self) -> bool:
        return any(self.lead.count(opening) > self.lead.count(closing) for opening, closing in ("()", "{}", "[]"))


def assigned_secrets(text: str, lowered: str) -> Iterator[Secret]:
    """`lowered` is the text in lower case, with every character in its place."""
    names = {
        match.end(): match.start()
        for part in filter(lowered.__contains__, TELLING_PARTS)
        for match in re.finditer(part + _REST_OF_NAME, lowered)
    }
    covered = 0
    for end_of_name, inside in sorted(names.items()):
        # What looks like a name inside a secret is none.
        if inside >= covered and (assignment := _assignment_at(text, inside, end_of_name)):
            for start, end in _secrets_of(assignment, text):
                covered = end
                yield start, end, CREDENTIAL
    yield from _values_before_their_names(text) if 'alue":' in text else ()


def _values_before_their_names(text: str) -> Iterator[Secret]:
    for pair in re.finditer(_VALUE_FIRST, text):
        if (secrecy := secrecy_of(pair[2])) and is_secret_literal(pair[1], secrecy):
            yield *pair.span(1), CREDENTIAL


def _assignment_at(text: str, inside: int, end: int) -> _Assignment | None:
    before = text[line_start(text, inside, _LONGEST_LEAD) : inside]
    lead = before.rstrip(_NAME_CHARACTERS)
    name = (before[len(lead) :] + text[inside:end])[lead.endswith("\\") :]  # The letter of a spelled `\n` is no part.
    # In `API key` and `public key`, the word before says what the name alone does not.
    qualifier = lead.split()[-1] if name.isalpha() and lead[-2:-1].isalpha() and lead.endswith(" ") else ""
    if not (secrecy := secrecy_of(name) and secrecy_of(f"{qualifier} {name}".strip())):
        return None
    found = re.compile(_NEXT_MEMBER).match(text, end) or re.compile(_SEPARATOR).match(text, end)
    if not found:
        return None
    assignment = _Assignment(lead, name, secrecy, found[0], found[found.lastindex or 0], found.end())
    return assignment if _assigns(assignment) else None


def _assigns(assignment: _Assignment) -> bool:
    lead, name = assignment.lead, assignment.name
    if not assignment.sign:
        return bool(re.fullmatch(_BEFORE_A_SPACE, name))
    if assignment.separator == ":":  # Otherwise it is a package and its architecture, or a module and its function.
        return lead.endswith(("{", ",")) or (name.lower().endswith(_BEFORE_A_BARE_COLON) and "arn:" not in lead)
    if assignment.sign == ",":
        return name.startswith("--") or bool(re.search(_SETTER, lead))
    if lead.endswith(('? "', "? '")):  # The colon is that of a conditional expression.
        return False
    return assignment.sign != ">" or lead.endswith("<")


def _secrets_of(assignment: _Assignment, text: str) -> Iterator[_Bounds]:
    name, position = assignment.name.lower(), assignment.position
    if name.endswith("cookie"):
        yield from _in_cookies(text, position)
    elif name.endswith("authorization"):
        yield from _in_authorization(text, position)
    elif assignment.sign == ">":
        element = re.compile(r"([^<\n]{1,8000})</").match(text, position)
        yield from [element.span(1)] if element and is_secret_literal(element[1], assignment.secrecy) else []
    elif block := re.compile(_NEXT_LINE).match(text, position):
        yield from [block.span(1)] if is_secret_literal(block[1], assignment.secrecy) else []
    elif quoted := re.compile(_QUOTED).match(text, position):
        group = quoted.lastindex or 0
        yield from [quoted.span(group)] if _is_secret_string(assignment, text[position], quoted[group]) else []
    elif phrase := _passphrase(assignment, text):
        yield phrase
    elif (value := _unquoted_value(assignment, text)) and _is_secret_word(assignment, value, text):
        end = position + len(value)
        yield position, _end_of_word(text, end, len(text)) if len(value) == _JUDGED_CHARACTERS else end


def _passphrase(assignment: _Assignment, text: str) -> _Bounds | None:
    """Several words without quotes, in a setting that has its line to itself."""
    is_a_setting = assignment.sign in (":", "=") and re.fullmatch(_BEGINS_A_SETTING, assignment.lead)
    if assignment.secrecy != "password" or not is_a_setting:
        return None
    phrase = re.compile(_PHRASE).match(text, assignment.position, assignment.position + _JUDGED_CHARACTERS)
    if not phrase or re.search(_ABOUT_A_PASSWORD, phrase[1]) or is_a_stand_in(phrase[1]):
        return None
    if "phrase" in assignment.name.lower():
        return phrase.span(1)
    if assignment.separator == "=":  # In `PGPASSWORD=hunter22 psql -l`, the later words are a command.
        return phrase.span(1) if phrase[1].replace(" ", "").isalpha() else None
    return None if assignment.sign == "=" and re.search(_IN_CODE, phrase[1]) else phrase.span(1)


def _is_secret_string(assignment: _Assignment, quote: str, value: str) -> bool:
    if assignment.sign == "," and value.startswith("--"):  # The flag has no value.
        return False
    is_prose = not assignment.sign and not assignment.is_a_flag and " " in value
    # In `print("Password: " + name + "!")`, the quote ends a string and begins none.
    only_seems_quoted = quote in "\"'" and quote not in assignment.separator and assignment.lead.count(quote) % 2 == 1
    return (
        not is_prose
        and not (only_seems_quoted and re.search(r"\A[+,.)%]|\s", value))
        and is_secret_literal(value, assignment.secrecy)
    )


def _is_secret_word(assignment: _Assignment, value: str, text: str) -> bool:
    secrecy = assignment.secrecy
    if not assignment.sign and assignment.is_a_flag:
        return not value.startswith("-") and is_secret_unquoted(value, secrecy, is_a_setting=True)
    if not assignment.sign:  # In prose, only what is plainly no word.
        has_a_digit = any(map(str.isdigit, value)) and not assignment.lead.endswith("#define ")
        return has_a_digit and is_secret_unquoted(value, secrecy, is_a_setting=False)
    if assignment.separator == "=" and (assignment.name.isupper() or assignment.is_a_flag or assignment.is_in_a_query):
        return is_secret_literal(value, secrecy) and not is_an_expression(value)
    if assignment.separator.startswith('":'):  # JSON's numbers must stay numbers.
        return False
    ends_the_line = bool(re.compile(r"[ \t\r]*(?:#|\n|\Z)").match(text, assignment.position + len(value)))
    begins_the_line = not re.search(r"[A-Za-z] \Z|[(,] ?\Z", assignment.lead)
    return is_secret_unquoted(value, secrecy, is_a_setting=ends_the_line and begins_the_line)


def _unquoted_value(assignment: _Assignment, text: str) -> str:
    """The value up to the next space, without the punctuation of whatever it stands in."""
    position = assignment.position
    value = text[position : _end_of_word(text, position, position + _JUDGED_CHARACTERS)]
    argument = re.match(_ARGUMENT, value)
    if argument and (assignment.is_in_brackets or not value[argument.end() :].strip(",)}]:;")):
        return argument[0]
    value = re.split(r"[&;]" if assignment.is_in_a_query else _NEXT_PAIR, value, maxsplit=1)[0].rstrip(",;")
    return value.rstrip(",;)}]") if assignment.is_in_brackets else value


def _end_of_word(text: str, position: int, limit: int) -> int:
    word = re.compile(_WORD).match(text, position, limit)
    return word.end() if word else position


def _in_cookies(text: str, position: int) -> Iterator[_Bounds]:
    position = _past_an_opening_quote(text, position)
    line = re.compile(r"[^\n\"'\\]{0,8192}").match(text, position)
    pairs = re.compile(r"=([^\s;]{16,})").finditer(text, position, line.end() if line else position)
    return (pair.span(1) for pair in pairs if looks_random(pair[1]) and not is_a_stand_in(pair[1]))


def _in_authorization(text: str, position: int) -> Iterator[_Bounds]:
    position = _past_an_opening_quote(text, position)
    scheme = re.compile(_SCHEME).match(text, position)
    token = re.compile(_TOKEN).match(text, scheme.end() if scheme else position)
    if token and not is_a_stand_in(token[0]):
        is_a_word = bool(re.fullmatch(r"[A-Z]?[a-z_.]{1,16}|[A-Z_]{1,20}", token[0]))
        if not is_a_word if scheme else is_secret_literal(token[0], "key"):
            yield token.span()


def _past_an_opening_quote(text: str, position: int) -> int:
    opening = re.compile(r"""\[?[bf]?\\*+["'`]|\[""").match(text, position)
    return opening.end() if opening else position


def column_secrets(text: str, lowered: str) -> Iterator[Secret]:
    """`lowered` is the text in lower case, with every character in its place."""
    position = 0
    while word := re.compile(_TELLING_WORD).search(lowered, position):
        start, position = line_start(text, word.start(), _LONGEST_HEADER), _line_end(text, word.end())
        for separator in _COLUMN_SEPARATORS if position - start < _LONGEST_HEADER else ():
            if names := _headings(text, start, position, separator):
                position = yield from _in_rows(text, position, separator, names)
                break


def _headings(text: str, start: int, end: int, separator: str) -> list[str]:
    """The line's headings, if it is a header with a secret's name in it. Otherwise empty."""
    names = [text[first:last] for first, last in _cells(text, start, end, separator)]
    names[0] = re.sub(_PLACE, "", names[0])
    headings = list(filter(None, names))
    if not all(re.fullmatch(_HEADING, name) for name in headings):
        return []
    if not text.startswith(("\n---", "\n+--", "\n|--", "\n| --"), end):  # Code has such lines too, but no rule below.
        is_like_fields = separator == _SPACES and not all(map(str.isupper, headings))
        is_like_arguments = separator == "," and re.search(r"\s\s\w+, ", text[start:end])
        if is_like_fields or is_like_arguments or len(headings) < 2:
            return []
    return names if any(secrecy_of(name) in ("password", "token") for name in names) else []


def _in_rows(text: str, position: int, separator: str, names: list[str]) -> Generator[Secret, None, int]:
    """The secrets in the rows below a header that ends at `position`. Returns where the table ends."""
    end_of_table, odd_rows = position, 0
    while odd_rows <= _MOST_ODD_ROWS and (start := position + 1) < len(text):
        position = _line_end(text, start)
        if not text[start:position].strip() and separator not in ",;":  # Only a file of CSV has empty rows.
            break
        if re.compile(_RULE).fullmatch(text, start, position):
            continue
        cells = _cells(text, start, position, separator)
        if len(cells) != len(names):
            odd_rows += 1
            continue
        end_of_table, odd_rows = position, 0
        for name, (first, last) in zip(names, cells, strict=True):
            value, secrecy = text[first:last], secrecy_of(name)
            if secrecy and value != name and is_secret_literal(value, secrecy) and not re.fullmatch(_COUNT, value):
                yield first, last, CREDENTIAL
    return end_of_table


def _cells(text: str, start: int, end: int, separator: str) -> list[_Bounds]:
    """The bounds of a line's cells, without their padding and their quotes."""
    start, end = _stripped(text, start, end)
    breaks = [found for found in re.compile(rf'"[^"]*+"|({separator})').finditer(text, start, end) if found[1]]
    starts, ends = [start, *(found.end() for found in breaks)], [*(found.start() for found in breaks), end]
    cells = (_stripped(text, *cell) for cell in zip(starts, ends, strict=True))
    return [
        (first + 1, last - 1) if last - first > 1 and text[first] == text[last - 1] == '"' else (first, last)
        for first, last in cells
    ]


def _stripped(text: str, start: int, end: int) -> _Bounds:
    part = text[start:end]
    first = start + len(part) - len(part.lstrip(" \ufeff"))
    return first, max(first, start + len(part.rstrip(" \r")))


def _line_end(text: str, position: int) -> int:
    return text.find("\n", position) % (len(text) + 1)
