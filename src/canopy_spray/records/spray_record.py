"""The record of a plant protection product's use that Regulation (EU) 2023/564 asks for."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date, datetime, time, timedelta

import numpy as np

from canopy_spray.base.arrays import Array
from canopy_spray.base.errors import InputError
from canopy_spray.base.tables import spreadsheet_text
from canopy_spray.joblog.logged_job import LoggedJob, Silence
from canopy_spray.joblog.summary import FORMAT_VERSION
from canopy_spray.records.sprayed_area import sprayed_m2
from canopy_spray.spray.dose import M2_PER_HA

_AMOUNT = re.compile(r"(\d*[.,]?\d+)\s*(g|kg|ml|l)\s*/\s*(l|100\s*l|hl)")
_UNITS = {"g": ("kg", 0.001), "kg": ("kg", 1.0), "ml": ("L", 0.001), "l": ("L", 1.0)}
_EARLIEST_YEAR = 2020  # a computer that has not learnt the time starts long before


@dataclass(frozen=True)
class Product:
    name: str
    authorisation_number: str
    unit: str  # kg or L
    per_litre: float  # of the mix in the tank

    @classmethod
    def from_words(cls, name: str, authorisation_number: str, amount: str) -> "Product":
        if not (name.strip() and authorisation_number.strip()):
            raise InputError("a product needs its name and authorisation number; see its label")
        found = _AMOUNT.fullmatch(amount.strip().lower())
        if not found:
            raise InputError(
                f"cannot read {amount!r} as the amount of {name} in the tank; write it like "
                "250g/100L, 0.5L/100L or 2mL/L"
            )
        number, unit, volume = found.groups()
        if re.fullmatch(r"[1-9]\d{0,2}[.,]\d{3}", number):
            whole, decimal = re.sub("[.,]", "", number), number.replace(",", ".") + "0"
            raise InputError(f"{number} in {amount!r} has two readings; write {whole} or {decimal}")
        base_unit, scale = _UNITS[unit]
        per_litre = float(number.replace(",", ".")) * scale / (1 if volume == "l" else 100)
        if not 0 < per_litre <= 1:
            raise InputError(f"a tank cannot hold {amount} of {name}; check the number and unit")
        return cls(name.strip(), authorisation_number.strip(), base_unit, per_litre)


@dataclass(frozen=True)
class Treatment:
    """What the log cannot know."""

    products: Sequence[Product]
    crop: str
    growth_stage: str = ""
    parcel: str = ""
    area_ha: float | None = None

    def __post_init__(self) -> None:
        if not re.fullmatch(r"[A-Z0-9]{5,6}", self.crop):
            raise InputError(
                "the record needs the crop's EPPO code; pass one such as --crop OLVEU for olive "
                "or --crop VITVI for grapevine"
            )
        if not re.fullmatch(r"(\d{2,3}(-\d{2,3})?)?", self.growth_stage):
            raise InputError(
                f"{self.growth_stage!r} is not a BBCH growth stage; write one like 09, 71 or 71-75"
            )
        if self.area_ha is not None and not 0 < self.area_ha < 100_000:
            raise InputError(f"--area-ha is {self.area_ha}; give the hectares that were treated")


def record_rows(job: LoggedJob, treatment: Treatment) -> list[dict[str, str]]:
    """A row for each product and day, in this computer's time zone."""
    if job.simulated:
        raise InputError(
            "this log is simulated and cannot become a spray record; leave out --product, or "
            "give the log of a live run"
        )
    days = _spraying_days(job)
    if treatment.area_ha and len(days) > 1:
        raise InputError(
            f"the log holds spraying on {len(days)} days, and one --area-ha cannot serve them; "
            "leave it out, and correct each day's area and dose in the CSV"
        )
    return [row for day, chosen in days.items() for row in _day_rows(job, treatment, day, chosen)]


def _spraying_days(job: LoggedJob) -> dict[date, list[Array]]:
    """For each date, a mask of each track's pieces that sprayed."""
    ordinals = []
    for track in job.tracks:
        spraying = (track["used_l"] > 0) | (track["delivered_l"] > 0) | (track["treated_m"] > 0)
        minutes, minute = np.unique(job.stamp_s(track["first_s"]) // 60, return_inverse=True)
        dates = np.array([_local(60 * one).toordinal() for one in minutes], np.int32)
        ordinals.append(dates[minute] * spraying)
    found = {day for own in ordinals for day in np.unique(own).tolist() if day}
    found |= {_local(one.from_s).toordinal() for one in job.silences if one.litres > 0}
    if not found:
        raise InputError(
            "this log holds no flow, so there is nothing to record; leave out --product"
        )
    if (first := date.fromordinal(min(found))).year < _EARLIEST_YEAR:
        raise InputError(
            f"the log is dated {first}, so the sprayer's clock was not set; set it, and "
            "write this record by hand from the report"
        )
    return {date.fromordinal(day): [own == day for own in ordinals] for day in sorted(found)}


def _local(stamp_s: float) -> datetime:
    # Windows has no local time for the first day of 1970.
    return datetime.fromtimestamp(max(stamp_s, 86_400.0)).astimezone()


def _day_rows(
    job: LoggedJob, treatment: Treatment, day: date, chosen: list[Array]
) -> list[dict[str, str]]:
    def column(name: str) -> Array:
        return np.concatenate([one[name][own] for one, own in zip(job.tracks, chosen, strict=True)])

    centre_deg = _centre_deg(job, column("start_m")[column("located")])
    if centre_deg is None and not treatment.parcel:
        raise InputError("the log has no GNSS fix where it sprayed; name the place with --parcel")
    silences = [one for one in job.silences if one.litres != 0 and _local(one.from_s).date() == day]
    counted = [one for one in silences if one.litres > 0]
    logged_l = column("delivered_l").sum(dtype=float)
    unlogged_l = sum(one.litres for one in counted) * job.delivered_share
    mix_l, area_ha, area_basis = logged_l + unlogged_l, treatment.area_ha, "stated"
    if not area_ha:  # what went unlogged is taken to have been sprayed at the same rate
        area_ha = sprayed_m2(job, chosen) / M2_PER_HA * mix_l / logged_l
        area_basis = "estimated" if counted else "sprayed"
    midnights_s = (datetime.combine(one, time()).timestamp() for one in (day, day + timedelta(1)))
    metered = job.metered.between(*midnights_s)
    flow_basis, mix_l = metered.basis(mix_l), metered.litres(mix_l)
    first_s = job.stamp_s(column("first_s"))
    stamps_s = np.concatenate(
        [first_s, first_s + column("seconds"), *(one[1:3] for one in counted)]
    )
    start, end = _local(stamps_s.min()), _local(stamps_s.max())
    return [
        {
            "type_of_use": "treatment of surface areas",
            "product": spreadsheet_text(product.name),
            "authorisation_number": spreadsheet_text(product.authorisation_number),
            "date": day.isoformat(),
            "start_time": start.isoformat(timespec="seconds"),
            "end_time": end.isoformat(timespec="seconds"),
            "dose": _figure(mix_l * product.per_litre / area_ha),
            "dose_unit": f"{product.unit}/ha",
            "area_ha": _figure(area_ha),
            "area_basis": area_basis,
            "parcel": spreadsheet_text(treatment.parcel),
            "latitude_deg": f"{centre_deg[0]:.6f}" if centre_deg else "",
            "longitude_deg": f"{centre_deg[1]:.6f}" if centre_deg else "",
            "crop_eppo_code": treatment.crop,
            "growth_stage_bbch": treatment.growth_stage,
            "product_used": _figure(mix_l * product.per_litre),
            "product_unit": product.unit,
            "mix_used_l": _figure(mix_l),
            "flow_basis": flow_basis,
            "format_version": str(FORMAT_VERSION),
            "mix_unlogged_l": _figure(unlogged_l),
            "uncertain": " ".join(map(silence_text, silences)),
        }
        for product in treatment.products
    ]


def _figure(value: float) -> str:
    return str(np.format_float_positional(value, precision=5, fractional=False, trim="-"))


def silence_text(silence: Silence) -> str:
    start, end = (_local(stamp_s).time().isoformat("seconds") for stamp_s in silence[1:3])
    if math.isnan(silence.litres):
        return f"From {start} to {end} nothing was logged or counted, so more may have been used."
    return (
        f"From {start} to {end} nothing was logged; {silence.litres:.2f} L were counted, "
        "but not where they went."
    )


def _centre_deg(job: LoggedJob, places_m: Array) -> tuple[float, float] | None:
    """The latitude and longitude of the sprayed spot nearest to the middle of them all."""
    if not (job.frame and len(places_m)):
        return None
    return job.frame.to_degrees(places_m[abs(places_m - places_m.mean()).argmin()])
