"""Two modules: `notebook` owns a service, and `notes` builds commands on it."""

from pathlib import Path
from typing import Annotated

from anyio import to_thread

from offcut.catalog import Module, Needs, Request, command
from offcut.delivery import Output

from .plan import plan_search


class Notebook:
    def pages(self, folder: Path) -> dict[str, list[str]]:
        paths = sorted(folder.glob("*.md"))
        return {path.name: path.read_text("utf-8-sig", errors="surrogateescape").splitlines() for path in paths}


class Notes:
    def __init__(self, notebook: Notebook) -> None:
        self._notebook = notebook

    @command(name="notes-search", read_only=True, observe_read=True, needs=Needs.FILES)
    def search(self, request: Request, word: Annotated[str, "What to look for, in any letter case"]) -> Output:
        """Search the Markdown notes in this folder."""
        word = word.casefold()
        hits = {
            name: [f"{name}:{number}:{line}\n" for number, line in enumerate(lines, 1) if word in line.casefold()]
            for name, lines in self._notebook.pages(request.cwd).items()
        }
        return plan_search({name: rows for name, rows in hits.items() if rows}, request.budget)

    @command(name="notes-count", needs=Needs.FILES)
    async def count(self, request: Request) -> str:
        """Count the notes in this folder."""
        pages = await to_thread.run_sync(self._notebook.pages, request.cwd)
        return f"{len(pages)} notes, {sum(map(len, pages.values()))} lines\n"


notebook = Module("notebook", service=Notebook)

notes = Module("notes", service=Notes, requires=[notebook], commands=[Notes.search, Notes.count])
