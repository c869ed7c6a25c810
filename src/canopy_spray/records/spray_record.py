"""The record of a plant protection product's use that Regulation (EU) 2023/564 asks for."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

import numpy as np

from canopy_spray.base.arrays import Array
from canopy_spray.base.errors import InputError
from canopy_spray.base.tables import spreadsheet_text
from canopy_spray.joblog.flow_log import FLOW_BASIS
from canopy_spray.joblog.logged_job import FORMAT_VERSION, LoggedJob
from canopy_spray.records.as_applied import AsApplied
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


def record_rows(
    job: LoggedJob, applied: AsApplied | None, treatment: Treatment
) -> list[dict[str, str]]:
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
    return [row for ticks in days for row in _day_rows(job, applied, treatment, ticks)]


def _spraying_days(job: LoggedJob) -> list[Array]:
    """A mask of the ticks that treated anything, for each date."""
    spraying = job.treated.any(axis=1)
    if not spraying.any():
        raise InputError(
            "this log holds no flow, so there is nothing to record; leave out --product"
        )
    minutes, minute_of_tick = np.unique(job.log.stamp_s // 60, return_inverse=True)
    dates = np.array([_local(60 * minute).toordinal() for minute in minutes])[minute_of_tick]
    if (first := _local(job.log.stamp_s[spraying].min())).year < _EARLIEST_YEAR:
        raise InputError(
            f"the log is dated {first.date()}, so the sprayer's clock was not set; set it, and "
            "write this record by hand from the report"
        )
    return [spraying & (dates == date) for date in np.unique(dates[spraying])]


def _local(stamp_s: float) -> datetime:
    # Windows has no local time for the first day of 1970.
    return datetime.fromtimestamp(max(stamp_s, 86_400.0)).astimezone()


def _day_rows(
    job: LoggedJob, applied: AsApplied | None, treatment: Treatment, ticks: Array
) -> list[dict[str, str]]:
    centre_deg = applied.centre_deg(ticks) if applied else None
    if centre_deg is None and not treatment.parcel:
        raise InputError("the log has no GNSS fix where it sprayed; name the place with --parcel")
    area_ha = treatment.area_ha or _sprayed_m2(job, applied, ticks) / M2_PER_HA
    mix_l, stamps_s = float(job.used_l[ticks].sum()), job.log.stamp_s[ticks]
    start, end = _local(stamps_s.min()), _local(stamps_s.max())
    return [
        {
            "type_of_use": "treatment of surface areas",
            "product": spreadsheet_text(product.name),
            "authorisation_number": spreadsheet_text(product.authorisation_number),
            "date": start.date().isoformat(),
            "start_time": start.isoformat(timespec="seconds"),
            "end_time": end.isoformat(timespec="seconds"),
            "dose": _figure(mix_l * product.per_litre / area_ha),
            "dose_unit": f"{product.unit}/ha",
            "area_ha": _figure(area_ha),
            "area_basis": "stated" if treatment.area_ha else "sprayed",
            "parcel": spreadsheet_text(treatment.parcel),
            "latitude_deg": f"{centre_deg[0]:.6f}" if centre_deg else "",
            "longitude_deg": f"{centre_deg[1]:.6f}" if centre_deg else "",
            "crop_eppo_code": treatment.crop,
            "growth_stage_bbch": treatment.growth_stage,
            "product_used": _figure(mix_l * product.per_litre),
            "product_unit": product.unit,
            "mix_used_l": _figure(mix_l),
            "flow_basis": FLOW_BASIS,
            "format_version": str(FORMAT_VERSION),
        }
        for product in treatment.products
    ]


def _figure(value: float) -> str:
    return str(np.format_float_positional(value, precision=5, fractional=False, trim="-"))


def _sprayed_m2(job: LoggedJob, applied: AsApplied | None, ticks: Array) -> float:
    """The ground that got spray. A sprayed wall stands for half of the row spacing."""
    sprayed_m = job.moved_m[ticks] * job.treated[ticks]
    if (job.used_l[ticks][:, job.aim != "down"] > 0).any():
        spacing_m = job.parameters.get("dose.row_spacing_m")
        if not spacing_m:
            raise InputError("the log has no dose.row_spacing_m to give an area; pass --area-ha")
        sides = (sprayed_m[:, job.aim == side].max(axis=1, initial=0) for side in ("left", "right"))
        # Nozzles that point down beside these spray the same rows, so they add no ground.
        area_m2 = float(sum(side_m.sum() for side_m in sides) * spacing_m / 2)
    else:
        located = np.isfinite(job.columns["latitude_deg"][ticks])[sprayed_m > 0].all()
        area_m2 = applied.ground_m2(ticks) if applied and located else 0.0
    if not area_m2:
        raise InputError("the log lacks positions for its area to be measured; pass --area-ha")
    return area_m2
