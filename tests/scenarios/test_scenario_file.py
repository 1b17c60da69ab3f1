import pytest

from flowtwin.errors import InputError
from flowtwin.scenarios import Arrivals, Capacity, Range, Scenario, check_names, read_scenario

WINTER = """description = "Grippe à gogo"

[[arrivals]]
factor = 1.2
where = { acuity = [4, 5], age = { min = 65 }, mode = "walk-in" }

[[capacity]]
pool = "physicians"
change = 1
hours = "8:00\u201320:00"
days = ["mon-wed", "Saturday"]
"""


def read(folder, text, name="winter.toml", encoding="utf-8"):
    (folder / name).parent.mkdir(exist_ok=True)
    (folder / name).write_bytes(text.encode(encoding))
    return read_scenario(folder / name)


def test_a_file_gives_the_scenario_that_python_would_build(tmp_path):
    built = Scenario(
        "x1.2",
        description="Grippe à gogo",
        arrivals=[Arrivals(factor=1.2, where={"acuity": [4, 5], "age": Range(min=65), "mode": ["walk-in"]})],
        capacity=[Capacity(pool="physicians", change=1, hours="8:00\u201320:00", days=["mon-wed", "Saturday"])],
    )
    assert read(tmp_path, WINTER, "x1.2.toml").model_dump() == built.model_dump()


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_files_from_windows_editors_read_the_same(tmp_path, encoding):
    windows = WINTER.replace("\n", "\r\n").replace("factor = ", "factor =\u00a0")
    assert read(tmp_path, windows, encoding=encoding) == read(tmp_path, WINTER)


def test_a_table_in_single_brackets_is_one_change(tmp_path):
    assert read(tmp_path, "[arrivals]\nfactor = 2").arrivals == (Arrivals(factor=2),)


def test_an_empty_file_says_that_it_is_empty(tmp_path):
    assert "empty" in read(tmp_path, "").description


@pytest.mark.parametrize(
    ("text", "says"),
    [
        ("[[arrival]]\nfactor = 2", '"arrival" is an unknown key'),
        ('name = "other"', '"name" is an unknown key'),
        ("description = 3", "must be text"),
        ("arrivals = 1.2", "Write [[arrivals]]"),
        ("arrivals = [1.2]", "Write [[arrivals]]"),
        ("[[arrivals]]\nfactr = 2", 'unknown key "factr"'),
        ("[[arrivals]]\nfactor = 2\ndescription = 'x'", "above the first table"),
        ("[[arrivals]]\nfactor = 2\n[[arrivals]]\nhours = '8-9'", '[[arrivals]] number 2 has no "factor"'),
        ("[[arrivals]]\nfactor = 1,2", "line 2"),
        ("[[arrivals]]\nfactor = '20%'", "1.2 means 20% more"),
        ("[[arrivals]]\nfactor = nan", "finite"),
        ("[[arrivals]]\nfactor = inf", "finite"),
        ("[[arrivals]]\nfactor = -1", "factor = -1"),
        ("[[arrivals]]\nfactor = 120", "equal to 10"),
        ("[[arrivals]]\nfactor = true", "not true or false"),
        ("[[arrivals]]\nfactor = 2\nhours = 08:00:00", "in quotes"),
        ("[[arrivals]]\nfactor = 2\nhours = '8:00'", "its start and its end"),
        ("[[arrivals]]\nfactor = 2\ndays = 'Mon-Fry'", "not a day"),
        ("[[arrivals]]\nfactor = 2\nwhere = 'acuity'", "must name attributes"),
        ("[[arrivals]]\nfactor = 2\nwhere = { acuity = [] }", "needs a value"),
        ("[[arrivals]]\nfactor = 2\nwhere = { age = { above = 65 } }", "takes a min"),
        ("[[arrivals]]\nfactor = 2\nwhere = { age = { min = 65, max = 18 } }", "no lower"),
        ("[[capacity]]\npool = 'a'", 'either "change"'),
        ("[[capacity]]\npool = 'a'\nchange = 1\nservers = 2", 'either "change"'),
        ("[[capacity]]\npool = 'a'\nchange = 0.5", "whole number"),
        ("[[capacity]]\npool = 'a'\nchange = true", "not true or false"),
        ("[[capacity]]\npool = 'a'\nservers = -1", "servers = -1"),
        ("[[durations]]\nfactor = 2", 'no "activity"'),
        ("#" * 200_000, "too long"),
    ],
    ids=lambda value: value[:30],
)
def test_a_mistake_gets_one_line_with_the_file_and_the_cause(tmp_path, text, says):
    with pytest.raises(InputError) as refusal:
        read(tmp_path, text)
    assert "winter.toml" in str(refusal.value)
    assert says in str(refusal.value)
    assert "\n" not in str(refusal.value)


def test_a_scenario_built_in_python_is_checked_too():
    with pytest.raises(InputError, match=r'"surge".*factor = -2'):
        Scenario("surge", arrivals=[{"factor": -2}])


def test_results_can_tell_all_scenarios_apart(tmp_path):
    first, second = read(tmp_path, WINTER, "a/winter.toml"), read(tmp_path, WINTER, "b/Winter.toml")
    with pytest.raises(InputError, match=r"winter\.toml and .*Winter\.toml"):
        check_names([first, Scenario("summer"), second])
    with pytest.raises(InputError, match="unchanged run"):
        check_names([read(tmp_path, WINTER, "Baseline.toml")])
