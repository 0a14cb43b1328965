"""Finding a definition by its name. No I/O."""

import difflib
from collections.abc import Sequence

from ...delivery import OutlineEntry
from ...scopes import OffcutError


def named(entries: Sequence[OutlineEntry], name: str) -> list[OutlineEntry]:
    """Those with this whole name or, if there are none, those whose names end with it. Overloads share a name."""
    dotted = name.replace("::", ".")
    by_name = [(".".join(entry.path).replace("::", "."), entry) for entry in entries]
    found = [entry for whole, entry in by_name if whole == dotted]
    found = found or [entry for whole, entry in by_name if whole.endswith(f".{dotted}")]
    if found:
        return found
    whole_names = {spelling: whole for whole, entry in by_name for spelling in (entry.path[-1], whole)}
    close = dict.fromkeys(whole_names[each] for each in difflib.get_close_matches(dotted[:200], whole_names))
    advice = f"did you mean {' or '.join(close)}?" if close else "--outline lists those that it has"
    raise OffcutError(f"it has no definition of that name; {advice}")
