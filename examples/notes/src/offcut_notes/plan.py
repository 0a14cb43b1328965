"""A plan with one slot for each note, so that a note with many hits cannot hide the others."""

from collections.abc import Sequence
from typing import NamedTuple

from offcut.delivery import LONGEST_REFERENCE, Budget, OmittedOutput, Output, PreparedDelivery, RecoveryOutput


class Section(NamedTuple):
    shown: str
    omitted: str

    def pointer(self, reference: str) -> str:
        hits = self.omitted.count("\n")
        return f"[{hits} more: offcut read {reference}]\n"


class SearchPlan(NamedTuple):
    sections: Sequence[Section]

    def reference_count(self) -> int:
        return sum(bool(section.omitted) for section in self.sections)

    def prepare(self, references: Sequence[str]) -> PreparedDelivery:
        referenced, unreferenced, recovery = "", "", []
        for section in self.sections:
            referenced += section.shown
            unreferenced += section.shown
            if section.omitted:
                referenced += section.pointer(references[len(recovery)])
                unreferenced += "[more hits omitted]\n"
                recovery.append(RecoveryOutput(len(recovery), OmittedOutput(section.omitted, stdout_kind="rows")))
        return PreparedDelivery(Output(referenced), Output(unreferenced), recovery)


def plan_search(hits: dict[str, list[str]], budget: Budget) -> Output:
    texts = ["".join(rows) for rows in hits.values()]
    whole = Output("".join(texts))
    if not texts or budget.fits(whole.stdout):
        return whole
    pointer = Section("", whole.stdout).pointer(LONGEST_REFERENCE)
    share = budget.room(references=len(texts)) / len(texts) - budget.cost(pointer)
    if share < 0:
        return whole  # Too many notes for a slot each: the host's own excerpt will do.
    sections = []
    for text in texts:
        cut = budget.prefix(text, share).rfind("\n") + 1
        sections.append(Section(text[:cut], text[cut:]))
    return Output(delivery=SearchPlan(sections))
