from datetime import UTC, datetime

import polars as pl
import pytest

from margrave.tables.columns.cells import days, folded, hours, numbers, spelled

NUMBERS = {
    **dict.fromkeys(["1200", " 1,200 ", "1 200", "1\u202f200,0", "1'200", "1.200,00", "１２００", "1.2E3"], 1200),
    **dict.fromkeys(["$1,200", "1200 €", "USD 1200", "1200元"], 1200),
    **dict.fromkeys(["-3.5", "−3.5", "(3.5)", "3.5-", "-$3.5", "$-3.5", "($3.50)", "-3,5"], -3.5),
    "12,34,567": 1234567,
    "12.5%": 0.125,
    "35%": 0.35,
    "1.1k": 1100,
    **dict.fromkeys(["#DIV/0!", "", "n/a", "nan", "inf", "1e999", "about 5", "1-2", "1,2,3", "5kg", "<5", "5 5"]),
}
NOON = [
    "2024-03-04T12:00:00Z",
    "2024-03-04 17:30+05:30",
    "2024-03-04T07:00:00.000-0500",
    "2024/3/4 12:00 PM",
    "4 Mar 2024 12:00",
    "04-MAR-24 12:00",
    "Monday, March 4th, 2024, 12:00:00",
    "2024年3月4日 12:00",
    "45355.5",
    "20240304T120000Z",
    "04MAR2024:12:00:00",
    "04/Mar/2024:13:00:00 +0100",
    "1709553600",
]


def test_numbers_as_people_type_them():
    assert dict(zip(NUMBERS, numbers(pl.Series(list(NUMBERS))), strict=True)) == NUMBERS


def test_only_the_columns_own_unit_is_read():
    assert numbers(pl.Series(["5 kg", "5KG", "5", "500 g"]), "kg").to_list() == [5, 5, 5, None]


def test_dates_as_people_type_them():
    noon = datetime(2024, 3, 4, 12, tzinfo=UTC)
    assert dict(zip(NOON, days(pl.Series(NOON)), strict=True)) == dict.fromkeys(NOON, noon.timestamp() / 86400)
    assert days(pl.Series([noon]).dt.convert_time_zone("Asia/Tokyo")).item() == noon.timestamp() / 86400


@pytest.mark.parametrize("cell", ["2024-02-30", "03/04/2024", "2024-03-04 25:00", "soon", "12", None])
def test_what_is_not_a_date(cell):
    assert days(pl.Series([cell], dtype=pl.String)).item() is None


def test_levels_survive_and_spacing_and_case_do_not_split_them():
    cells = pl.Series(["None", "NA", "01234", "Owner ", "owner", "New\u00a0 York", "Jose\u0301", "2.0", " ", "?"])
    keys = folded(spelled(cells), exact=True).to_list()
    assert keys == ["none", "na", "01234", "owner", "owner", "new york", "josé", "2", None, None]
    assert spelled(pl.Series([2.0, float("nan")])).to_list() == ["2", None]
    assert folded(pl.Series(["01234", "1.50", "0", "O’Neil"]), exact=False).to_list() == ["1234", "1.5", "0", "o'neil"]


def test_thousands_and_millions_are_multiplied_out():
    cells = pl.Series(["450", "45k", "$1.2M", "3.5万", "2万元", "1亿", "2 m", "5 kg"])
    assert numbers(cells).to_list() == [450, 45e3, 1.2e6, 35e3, 2e4, 1e8, None, None]


@pytest.mark.parametrize(
    ("cell", "meant"),
    [
        ("Dec-15", datetime(2015, 12, 1)),
        ("2021年1月", datetime(2021, 1, 1)),
        ("2021-03", datetime(2021, 3, 1)),
        ("2023年1月1日 9时5分", datetime(2023, 1, 1, 9, 5)),
        ("2023/1/1 下午3:05:07", datetime(2023, 1, 1, 15, 5, 7)),
        ("2023/1/1 上午12:30", datetime(2023, 1, 1, 0, 30)),
    ],
)
def test_months_and_chinese_clocks(cell, meant):
    assert days(pl.Series([cell])).item() == pytest.approx(meant.replace(tzinfo=UTC).timestamp() / 86400, abs=1e-9)


def test_times_of_day():
    cells = pl.Series("at", ["9:30", "09:30:00", "9:30 PM", "下午3点", "12:00 am", "25:00", "930"])
    assert hours(cells).to_list() == [9.5, 9.5, 21.5, 15, 0, None, None]
