import pytest

from offcut.catalog import STORE, CatalogError, Contribution, Definition, Key, Module, Spec, command, command_group
from offcut.catalog._catalog import Catalog
from offcut.delivery import Output
from support.common import module_of, offcut


def nothing(*_):
    return Output()


@pytest.mark.parametrize("name", ["a", "notes-search", "a.b_c", "_x", "7z"])
def test_a_portable_file_name_is_a_valid_name(name):
    assert list(Catalog([module_of(nothing, name)]).commands) == [name]


@pytest.mark.parametrize("name", ["", "-a", ".a", "a b", "a/b", "é", "a\n", "x" * 201])
def test_any_other_name_is_refused(name):
    with pytest.raises(CatalogError, match="bad command name"):
        Spec(name, "Does it").validate()


def test_a_description_is_required():
    with pytest.raises(CatalogError, match="no description"):
        Spec("a", " ").validate()


def test_all_faults_are_reported_at_once_and_nothing_is_built():
    built = []
    requirements = []
    egg = Module("egg", service=lambda *_: built.append("egg"), requires=requirements)
    hen = Module("hen", requires=[egg, Module("absent"), Key("unbound"), STORE])
    requirements.append(hen)
    twins = Module("twins", commands=[Contribution(Spec(name, "d"), nothing) for name in ("Log", "log", "mcp")])
    serviceless = Module("serviceless", commands=[Definition(Spec("x", "d"), nothing)])
    with pytest.raises(CatalogError) as raised:
        Catalog([egg, hen, twins, serviceless, Module("EGG")])
    expected = ["'log' is already provided", "reserved", "two modules", "egg -> hen -> egg", "'absent'", "'unbound'"]
    assert len(raised.value.faults) == len(expected) + 1
    assert all(words in str(raised.value) for words in [*expected, "takes a service"])
    assert not built


def test_a_definition_keeps_its_traits_when_bound():
    bound = Definition(Spec("a", "d"), lambda service, request: (service, request), read_only=True, usage="X").bind(7)
    assert (bound.run("request"), bound.read_only, bound.usage) == ((7, "request"), True, "X")


@pytest.mark.parametrize("trait", ["runs_program", "relays_output"])
def test_a_trait_is_off_unless_it_is_declared(trait):
    def act():
        """Do it."""

    on = {trait: True}
    declared = [
        command(act, **on),
        command_group("a", "d", {"act": act}, **on),
        Definition(Spec("a", "d"), nothing, **on).bind(7),
    ]
    assert all(getattr(each, trait) for each in declared) and not getattr(command(act), trait)


def install(site, name, source):
    (site / f"{name}-1.dist-info").mkdir(parents=True)
    (site / f"{name}-1.dist-info/METADATA").write_text(f"Name: {name}\nVersion: 1\n")
    (site / f"{name}-1.dist-info/entry_points.txt").write_text(f"[offcut.modules]\n{name} = {name}:module\n")
    (site / f"{name}.py").write_text(f"from offcut.catalog import *\nfrom offcut.delivery import *\n{source}\n")


def providing(module, name):
    run = "lambda r: print('noise') or Output(repr(r.args))"
    return f"module = Module('{module}', commands=[Contribution(Spec('{name}', 'd'), {run})])"


def test_a_broken_installed_module_is_named_and_spares_the_others(tmp_path):
    site = tmp_path / "site"
    install(site, "crashes", "raise SystemExit('no licence')")
    install(site, "clashes", providing("clashes", "RUN"))
    install(site, "mistyped", "module = 3")
    install(site, "works", providing("works", "hello"))
    env = {"PYTHONPATH": str(site)}
    assert offcut("hello", "--json", "", "--", "a b", env=env).stdout == b"('--json', '', '--', 'a b')"
    assert offcut("--json", "hello", env=env).stdout.startswith(b'{"stdout":"()"')
    listing, doctor = offcut("commands", env=env), offcut("doctor", env=env)
    assert b"hello" in listing.stdout and doctor.returncode == 1
    for name in (b"crashes", b"clashes", b"mistyped"):
        assert name in listing.stderr and name in doctor.stdout


def test_nothing_is_loaded_from_the_working_folder(tmp_path):
    install(tmp_path, "planted", providing("planted", "hello"))
    assert offcut("hello").returncode == 2
