"""For the launcher and the hooks, which pass on what has no secret. A leaf, unless a text shows signs of one."""

from __future__ import annotations

import os

from ...delivery._secrets.signs import may_hold_a_secret

TYPE_CHECKING = False
if TYPE_CHECKING:
    from .settings import Settings


def masks(settings: Settings | None, for_a_model: bool) -> bool:
    """Whether secrets are hidden from such a reader."""
    chosen = settings.mask_secrets if settings else None
    return for_a_model if chosen is None else chosen


def has_a_secret(text: str, settings: Settings | None) -> bool:
    wants_more = settings and (settings.mask_secrets or settings.secret_patterns)
    if not text or not (wants_more or may_hold_a_secret(text, os.environ)):
        return False
    from .masking import masker_for

    try:
        return bool(masker_for(settings, os.environ, None)(text))
    except Exception:  # The ordinary path tries again, and withholds the text if that fails too.
        return True
