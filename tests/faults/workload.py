"""What the fault suite sends: rounds of messages in which every loss would show."""

from dataclasses import replace

from more_itertools import divide

from rochelobe.models.simulation.alerts import encode_ztf_alert
from rochelobe.schemas.spectrum_alert import encode_spectrum
from tests.support.alerts import rubin_message, rubin_row, simulated_alerts, simulated_spectrum
from tests.support.light_curves import CONTACT
from tests.support.streams import dwarf_nova_alert, random_mjd, star_alert

ROUNDS_PER_SKY = 6
STARS_PER_SKY = 5


def rounds(count, seed):
    """Each has new epochs of some stars, a CV on one, a dwarf nova, a Rubin alert in a new schema, and rubbish.

    Every other dwarf nova gets its spectrum a round later.
    """
    cv = simulated_spectrum("cv")
    for number in range(count):
        if number % ROUNDS_PER_SKY == 0:
            alerts = simulated_alerts(STARS_PER_SKY, seed * 10_000 + number)[1]
            parts = iter(divide(ROUNDS_PER_SKY, _each_epoch_once(alerts)))
        under_cv = alerts[number % len(alerts)]
        position = {"ra_deg": under_cv["candidate"]["ra"], "dec_deg": under_cv["candidate"]["dec"]}
        on_last_nova = {"spectrum_id": f"late on nova{number - 1}", "ra_deg": 9.0 + number, "dec_deg": 20.0}
        yield [
            *next(parts),
            encode_spectrum(replace(cv, spectrum_id=f"cv{number} on {under_cv['objectId']}", **position)),
            dwarf_nova_alert(f"nova{number}", random_mjd(120), ra_deg=10.0 + number),
            *[encode_spectrum(replace(cv, **on_last_nova))] * (number % 2),
            rubin_message(rubin_row(number), schema_id=1100 + number),
            b"rubbish %d" % number,
        ]


def star_in_parts(name, count):
    """Each alert has other epochs, and enough of them for a tag."""
    mjd = random_mjd(60 * count)
    return [star_alert(name, CONTACT, 0.37, mjd[part::count]) for part in range(count)]


def _each_epoch_once(alerts):
    """ZTF repeats 30 days of history in every alert, which would hide a lost one."""
    told = set()
    for alert in alerts:
        history = [row for row in alert["prv_candidates"] or [] if (alert["objectId"], row["jd"]) not in told]
        told.update((alert["objectId"], row["jd"]) for row in [*history, alert["candidate"]])
        yield encode_ztf_alert(alert | {"prv_candidates": history})
