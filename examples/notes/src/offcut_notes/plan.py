"""A page with one reference for each note, so that a note with many hits cannot hide the others."""

from offcut.delivery import Budget, OmittedOutput, Output, Page, Remark


def more(rows: str) -> Remark:
    hits = rows.count("\n")
    return Remark(f"{hits} more", "read {}", OmittedOutput(rows, stdout_kind="rows"))


def plan_search(hits: dict[str, list[str]], budget: Budget) -> Output:
    texts = ["".join(rows) for rows in hits.values()]
    whole = Output("".join(texts))
    if not texts or budget.fits(whole.stdout):
        return whole
    page = Page(budget)
    share = page.reserve(will_point=True) / len(texts) - page.cost_of_marker(more(whole.stdout))
    if share < 0:
        return whole  # There are too many notes for a reference each, so the host's own excerpt will do.
    for text in texts:
        shown = page.beginning(text, share)
        page.write(shown)
        if rest := text[shown.length :]:
            page.point(more(rest))
    return page.output()
