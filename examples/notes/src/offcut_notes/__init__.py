"""Two modules: `notebook` owns a service, and `notes` builds commands on it."""

from pathlib import Path

from anyio import to_thread

from offcut.catalog import Definition, Module, Needs, Request, Spec
from offcut.delivery import Output
from offcut.scopes import UsageError

from .plan import plan_search


class Notebook:
    def pages(self, folder: Path) -> dict[str, list[str]]:
        paths = sorted(folder.glob("*.md"))
        return {path.name: path.read_text("utf-8-sig", errors="surrogateescape").splitlines() for path in paths}


class Notes:
    def __init__(self, notebook: Notebook) -> None:
        self._notebook = notebook

    def search(self, request: Request) -> Output:
        if len(request.args) != 1:
            raise UsageError("notes-search takes one word, as in `offcut notes-search todo`")
        word = request.args[0].casefold()
        hits = {
            name: [f"{name}:{number}:{line}\n" for number, line in enumerate(lines, 1) if word in line.casefold()]
            for name, lines in self._notebook.pages(request.cwd).items()
        }
        return plan_search({name: rows for name, rows in hits.items() if rows}, request.budget)

    async def count(self, request: Request) -> Output:
        pages = await to_thread.run_sync(self._notebook.pages, request.cwd)
        return Output(f"{len(pages)} notes, {sum(map(len, pages.values()))} lines\n")


notebook = Module("notebook", service=Notebook)

notes = Module(
    "notes",
    service=Notes,
    requires=[notebook],
    commands=[
        Definition(
            Spec("notes-search", "Search the Markdown notes in this folder"),
            Notes.search,
            usage="WORD",
            read_only=True,
            observe_read=True,
            needs=Needs.FILES,
        ),
        Definition(Spec("notes-count", "Count the notes in this folder"), Notes.count, needs=Needs.FILES),
    ],
)
