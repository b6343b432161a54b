import io
import json
import subprocess
import sys
from datetime import UTC, date, datetime
from urllib.error import URLError
from zoneinfo import ZoneInfo

import astropy.units as u
import numpy as np
import pandas as pd
import pytest
from astropy.coordinates import AltAz, EarthLocation, SkyCoord, get_body
from astropy.table import Table
from astropy.time import Time
from astropy.utils import iers
from typer.testing import CliRunner

from rochelobe.broker.cli import app
from rochelobe.broker.display.night import Night, parse_site
from rochelobe.broker.display.printing import TAG_COLUMNS, printer
from rochelobe.broker.display.tag_table import table_file
from rochelobe.schemas.errors import RochelobeError
from tests.support.light_curves import DETACHED
from tests.support.tags import outburst, pair, publish, spectrum, star, tag

SITE = ("--site=20,0", "--night", "2025-02-10")  # the stars of tests.support.tags pass overhead at midnight
OFTEN = {"period_days": 0.2}


def run(*arguments):
    return CliRunner().invoke(app, ["plan", *map(str, arguments)], catch_exceptions=False)


def plan(*arguments):
    result = run("--format", "csv", *arguments)
    assert result.exit_code == 0, result.output
    return pd.read_csv(io.StringIO(result.stdout), dtype={"object_id": str})


def saved(folder, *tags):
    (path := folder / "tags.jsonl").write_text("".join(json.dumps(one) + "\n" for one in tags))
    return path


@pytest.mark.parametrize(
    ("latitude_deg", "longitude_deg", "night"),
    [(-29.26, -70.73, "2024-09-07"), (49.9, 14.8, "2024-12-14"), (90, 0, "2024-12-21"), (-90, 139, "2024-06-21")],
)
def test_the_plan_is_the_one_that_astropy_gives(tmp_path, latitude_deg, longitude_deg, night):
    rng = np.random.default_rng(1)
    places = [(0, 90), (0, -90), (0, 40), (359.999, -40), *rng.uniform([0, -90], [360, 90], (16, 2))]
    shape = {"secondary_phase": 0.43, "primary_duration_days": 0.05}
    stars = [
        star(str(n), ra_deg=float(ra), dec_deg=float(dec), period_days=rng.uniform(0.2, 1), **shape)
        for n, (ra, dec) in enumerate(places)
    ]
    found = plan(f"--site={latitude_deg},{longitude_deg}", "--night", night, "-f", saved(tmp_path, *map(tag, stars)))

    noon_jd = Time(f"{night}T12:00").jd - longitude_deg / 360
    each = [
        (one.object_id, one.ra_deg, one.dec_deg, one.primary_minimum_jd + (cycle + phase) * one.period_days)
        for one in stars
        for cycle in (noon_jd - one.primary_minimum_jd) // one.period_days + np.arange(-1, 7)
        for phase in (0, 0.43)
    ]
    names, ra_deg, dec_deg, bjd = map(np.array, zip(*sorted(each, key=lambda event: event[3]), strict=True))
    here, there = EarthLocation(longitude_deg, latitude_deg), SkyCoord(ra_deg, dec_deg, unit="deg")
    with iers.conf.set_temp("auto_download", False):
        at_barycentre = Time(bjd, format="jd", scale="tdb", location=here)
        times = (at_barycentre - at_barycentre.light_travel_time(there)).utc
        horizon = AltAz(obstime=times, location=here)
        star_at, sun_at, moon_at = (
            body.transform_to(horizon) for body in (there, get_body("sun", times), get_body("moon", times))
        )
    expected = pd.DataFrame(
        {
            "object_id": names,
            "jd": times.jd,
            "altitude_deg": star_at.alt.deg,
            "sun_altitude_deg": sun_at.alt.deg,
            "moon_altitude_deg": moon_at.alt.deg,
            "moon_distance_deg": moon_at.separation(star_at).deg,
        }
    ).query("altitude_deg >= 30 and sun_altitude_deg <= -12 and @noon_jd <= jd < @noon_jd + 1")
    expected = expected.sort_values("jd")
    assert len(found) >= 5
    assert found["object_id"].tolist() == expected["object_id"].tolist()
    assert Time(found["mid_utc"].tolist()).jd == pytest.approx(expected["jd"], abs=1 / 86400)
    for name in expected.columns[2:]:
        assert found[name].to_numpy() == pytest.approx(expected[name], abs=0.02)
    primary = found[found["eclipse"] == "primary"]
    for moment, minutes in (("ingress", -36), ("egress", 36)):
        apart = pd.to_datetime(primary[f"{moment}_utc"]) - pd.to_datetime(primary["mid_utc"])
        assert apart.dt.total_seconds().to_numpy() == pytest.approx(60 * minutes, abs=1)
    assert found["ingress_utc"].isna().tolist() == (found["eclipse"] == "secondary").tolist()


def test_the_moon_is_full_and_new_at_two_eclipses():
    nights = [Night(parse_site("0,0"), evening) for evening in (date(2025, 9, 7), date(2024, 4, 8))]
    assert [night.moon_illumination for night in nights] == pytest.approx([1, 0], abs=0.005)


def test_local_time_follows_the_sites_clock_when_it_changes(tmp_path):
    arguments = (
        "--site=50,14",
        "--night",
        "2025-03-29",
        "-f",
        saved(tmp_path, tag(star(dec_deg=89, period_days=0.04, period_err_days=0))),
    )
    found = plan(*arguments)
    for utc, local in zip(found["mid_utc"], found["mid_local"], strict=True):
        assert datetime.fromisoformat(utc + "Z").astimezone(ZoneInfo("Europe/Prague")).isoformat() == local
    assert set(found["mid_local"].str[-6:]) == {"+01:00", "+02:00"}
    assert set(plan(*arguments, "--timezone", "UTC-3:30")["mid_local"].str[-6:]) == {"-03:30"}
    assert plan(*arguments, "--timezone", "europe/prague").equals(found)


@pytest.mark.parametrize("site", ["-21.1,-175.2", "21.3,-157.9", "-43.99,170.47", "39.5,76", "1.9,202.6"])
def test_a_night_begins_on_its_local_date(site):
    night = Night(parse_site(site), date(2025, 3, 1))
    dusk, dawn = map(night.local, night.dark_mjd(-6))
    assert (dusk.day, dawn.day) == (1, 2)


def test_tonight_lasts_until_sunrise():
    moments = [datetime(2025, 3, 2, hour, tzinfo=UTC) for hour in (3, 8, 20)]
    assert [Night.coming(parse_site("50,0"), now).evening.day for now in moments] == [1, 2, 2]


@pytest.mark.parametrize(
    "text",
    [
        *(
            "-29.25,-70.75",
            "(-29.25, 289.25)",
            "29.25S,70.75W",
            "29.25° S, 70.75° W",
            "70.75W 29.25S",
            "-29,25; -70,75",
        ),
        *("-29:15:00,-70:45:00,2400", "-29d15m00s,-70d45m00s", "29°15'0\"S 70°45'0\"W", "-29,25 -70,75"),
        *("29.25 S 70.75 W", "70.75 w 29.25 s", "29° 15' S 70° 45' W"),
    ],
)
def test_a_site_as_people_type_it(text):
    site = parse_site(text)
    assert (site.latitude_deg, site.longitude_deg, str(site.zone)) == (-29.25, -70.75, "America/Santiago")


@pytest.mark.parametrize("text", ["", "50", "91,0", "0,400", "nan,0", "-29S,70W", "50,1,14,4", "10N,20N", "50 05 14"])
def test_a_site_that_is_none_is_refused(text):
    with pytest.raises(RochelobeError, match="LAT,LON"):
        parse_site(text)


def test_an_observatory_is_astropys_to_find(monkeypatch):
    def of_site(name):
        if name != "La Silla":
            raise URLError("no network")
        return EarthLocation(-70.75, -29.25)

    monkeypatch.setattr(EarthLocation, "of_site", of_site)
    assert parse_site("La Silla").latitude_deg == pytest.approx(-29.25)
    with pytest.raises(RochelobeError, match="cannot download"):
        parse_site("Keck")


def test_no_date_needs_the_network(tmp_path):
    script = (
        "import os, sys\nsys.addaudithook(lambda event, _: event.startswith('socket.') and os._exit(9))\n"
        "from rochelobe.broker.cli import main; main()"
    )
    arguments = ["--site=20,0", "--night", "2150-02-10", "-f", saved(tmp_path, tag(star(period_err_days=0, **OFTEN)))]
    done = subprocess.run([sys.executable, "-c", script, "plan", *arguments], capture_output=True, text=True)
    assert (done.returncode, "ZTF00star" in done.stdout, "Warning" in done.stderr) == (0, True, False)


@pytest.mark.parametrize("tags", [[tag(star(dec_deg=80, **OFTEN))], [tag(spectrum())]])
def test_a_night_with_no_darkness_is_empty_and_says_why(tmp_path, tags):
    files = ("-f", saved(tmp_path, *tags), "-o", tmp_path / "plan.vot", "--plot", tmp_path / "plan.png")
    result = run("--site=69.6,18.9", "--night", "2025-06-21", *files)
    assert (result.exit_code, "no darkness" in result.stderr, len(Table.read(tmp_path / "plan.vot"))) == (0, True, 0)
    assert run(*SITE, "-f", tmp_path / "tags.jsonl").exit_code == 0


def test_each_limit_has_its_effect(tmp_path):
    fields = {"period_days": 0.05, "secondary_phase": 0.5, "primary_duration_days": 0.045, "period_err_days": 0}
    arguments = (*SITE, "-f", saved(tmp_path, tag(star(**fields))))
    every = plan(*arguments)
    assert set(plan(*arguments, "--no-secondary")["eclipse"]) == {"primary"} != set(every["eclipse"])
    assert 0 < len(whole := plan(*arguments, "--whole")) < (every["eclipse"] == "primary").sum()
    assert whole[["ingress_altitude_deg", "egress_altitude_deg"]].min(axis=None) >= 30
    assert len(plan(*arguments, "--min-altitude", 70)) == (every["altitude_deg"] >= 70).sum() > 0
    assert "day" in set(plan(*arguments, "--min-altitude", -90, "--max-sun-altitude", 90)["twilight"])
    assert len(plan(*arguments, "--min-moon-distance", 24)) == (every["moon_distance_deg"] >= 24).sum() < len(every)
    assert plan(*arguments, "--max-error", 0.1).empty


def test_what_cannot_be_planned_is_counted(tmp_path):
    stars = (star("lost", period_err_days=1e-3, **OFTEN), star("nowhere", ra_deg=None, dec_deg=None), outburst())
    result = run(*SITE, "-f", saved(tmp_path, *map(tag, stars)))
    assert len(result.stdout.splitlines()) == 1
    assert all(f"1 with {words}" in result.stderr for words in ("times too uncertain", "no position", "no eclipses"))


KNOWN = [
    {"catalogue": "c", "name": "V1", "type": "EA", "period_days": 1.0, "separation_arcsec": 0.1, "period_agrees": None}
]
HISTORY = [
    (star("=new", known=[], geometry={"mass_ratio": {"value": 0.1, "low": 0.05, "high": 0.2}}, **OFTEN), 1),
    (star("007", known=KNOWN, chance=0.6, **OFTEN), 1),
    (star("gone", **OFTEN), 1),
    (star("gone", "not_eclipsing"), 2),
    (star("cv", period_days=0.3, median_mag=18.0), 1),
    (star("cv", median_mag=18.0, **OFTEN), 2),
    *((verdict, 1) for verdict in (pair("cv"), outburst("cv"), spectrum())),
]
CHOICES = {
    (): {"'=new", "007", "cv"},
    ("--new",): {"'=new"},
    ("--known",): {"007"},
    ("--geometry", "mass_ratio=:0.15"): {"'=new"},
    ("--min-probability", 0.7, "--max-mag", 15): set(),
    ("--min-probability", 0.7, "--label", "detached", "--max-mag", 17): {"'=new"},
    ("--label", "eclipsing_cv"): {"cv"},
    ("--label", "cv_candidate"): {"cv"},
}


def check_choices(*source):
    for choice, expected in CHOICES.items():
        found = plan(*SITE, *source, *choice)
        assert (set(found["object_id"]), set(found["period_days"]) <= {0.2}) == (expected, True), choice
        assert not found.duplicated(["object_id", "mid_utc"]).any()


@pytest.mark.parametrize("form", ["vot", "parquet", "ecsv", "csv", "printed csv", "printed jsonl"])
def test_whatever_tail_saves_gives_the_same_plan(tmp_path, capsys, form):
    tags = [tag(*revision) for revision in HISTORY]
    if form.startswith("printed"):
        list(map(printer(form.split()[1], TAG_COLUMNS), reversed(tags)))
        (path := tmp_path / "printed.txt").write_text(capsys.readouterr().out)
    else:
        with table_file(path := tmp_path / f"tags.{form}") as table:
            list(map(table.add, tags))
    check_choices("-f", path)


def test_the_tag_topics_give_that_plan_too(site):
    for revision in HISTORY:
        publish(site, *revision)
    found = plan(*SITE, "-c", site.path)
    assert set(zip(found["object_id"], found["period_days"], strict=True)) == {(name, 0.2) for name in CHOICES[()]}


def test_a_bad_line_costs_only_itself(tmp_path):
    path = saved(tmp_path, tag(star(**OFTEN)), [1], tag(star("x", known="yes")))
    path.write_text(path.read_text() + '{"tag_id": "cut')
    (tmp_path / "own.csv").write_text(
        "Object ID;RA deg;Dec deg;Period days;Primary minimum JD;Label\n"
        "mine;150;20;0,2;2460250,25;EA\nbad;150;20;x;2460250;EA\n"
        "short;150;20;0,2;60250,25;EW\n"
    )
    result = run(*SITE, "-f", tmp_path)
    assert {line.split()[0] for line in result.stdout.splitlines()[1:]} == {"ZTF00star", "mine"}
    assert all(
        f"{place}: it" in result.stderr for place in ("jsonl, line 2", "line 3", "line 4", "csv, line 3", "csv, line 4")
    )
    assert result.exit_code == 1


def test_a_list_of_ones_own_has_the_usual_headings_and_units(tmp_path):
    (clean := tmp_path / "clean.csv").write_text(
        "object_id,ra_deg,dec_deg,period_days,primary_minimum_jd,time_system\nV1,150,20.5,0.25,2460250.25,HJD\n"
    )
    (typed := tmp_path / "typed.csv").write_text(
        "Name,RA,Dec,Period (h),primary_minimum_jd,time_system\nV1,10:00:00,+20 30 00,6,2460250.25,hjd\n"
    )
    assert len(expected := plan(*SITE, "-f", clean)) > 0
    assert plan(*SITE, "-f", typed).equals(expected)


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        (",150,20,0.2,2460250", "object_id is blank"),
        ("V2,150,120,0.2,2460250", "dec '120'"),
        ("V2,10:61:00,20,0.2,2460250", "ra '10:61:00'"),
        ("V2,150,20,0.2,24602500", "primary_minimum_jd"),
    ],
)
def test_a_slip_in_such_a_list_is_named(tmp_path, row, cause):
    (path := tmp_path / "own.csv").write_text(f"name,ra,dec,period,primary_minimum_jd\nV1,150,20,0.2,2460250\n{row}\n")
    result = run(*SITE, "-f", path)
    assert {line.split()[0] for line in result.stdout.splitlines()[1:]} == {"V1"}
    assert f"line 3: its {cause}" in result.stderr


def test_a_limit_is_not_met_by_an_unknown_value(tmp_path):
    arguments = (*SITE, "-f", saved(tmp_path, tag(star(period_err_days=None, period_probability=0.0, **OFTEN))))
    assert "period 0% sure" in run(*arguments).stdout
    assert "1 with times too uncertain" in run(*arguments, "--max-error", 5).stderr
    assert "1 with no duration" in run(*arguments, "--whole").stderr
    assert run(*arguments, "--geometry", "fillout=0.1:", "--geometry", "fillout=:0.5").exit_code == 2


def test_a_plan_is_saved_with_units_and_drawn(tmp_path):
    path = saved(tmp_path, *(tag(star(f"$^{n}$", ra_deg=140.0 + n, **OFTEN)) for n in range(32)))
    assert run(*SITE, "-f", path, "-o", tmp_path / "plan.vot", "--plot", tmp_path / "plan.svg").exit_code == 0
    table = Table.read(tmp_path / "plan.vot")
    assert (table["altitude_deg"].unit, table["error_minutes"].unit) == (u.deg, u.min)
    printed = [json.loads(line) for line in run(*SITE, "-f", path, "--format", "jsonl").stdout.splitlines()]
    assert table["mid_utc"].tolist() == [row["mid_utc"] for row in printed]
    assert "The 30 brightest of 32 stars" in (tmp_path / "plan.svg").read_text()


def test_light_curves_and_their_saved_verdicts_give_the_same_plan(tmp_path):
    rng = np.random.default_rng(0)
    mjd = np.sort(rng.uniform(60400, 60700, 400))
    mag = 15 - 2.5 * np.log10(DETACHED((mjd - 60500) / 0.71 % 1)) + rng.normal(0, 0.01, mjd.size)
    table = pd.DataFrame({"ra": 150, "dec": 20, "bjd": mjd + 2400000.5, "mag": mag, "magerr": 0.01})
    table.to_csv(curve := tmp_path / "mine.csv", index=False)
    (known := tmp_path / "known.csv").write_text("ra,dec\n10,10\n")
    choice = ["--catalogue", str(known), "--new", "--max-mag", "16"]
    CliRunner().invoke(app, ["classify", str(curve), *choice, "-o", str(verdicts := tmp_path / "new.vot")])
    anytime = ("--min-altitude", -90, "--max-sun-altitude", 90, "--no-secondary")
    found = plan(*SITE, *anytime, "-f", curve, *choice)
    assert found.equals(plan(*SITE, *anytime, "-f", verdicts, "--new"))
    cycles = (Time(found["mid_utc"].tolist()).mjd + (69 + 492) / 86400 - 60500) / 0.71  # TDB, and light at opposition
    assert len(cycles) > 0
    assert cycles == pytest.approx(cycles.round(), abs=0.004)
