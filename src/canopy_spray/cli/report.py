"""`canopy-spray report`: a flow log to its report, as-applied map and spray record."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from canopy_spray.base.errors import InputError
from canopy_spray.base.outputs import check_unused, new_folder
from canopy_spray.base.tables import write_table
from canopy_spray.cli.printing import warn
from canopy_spray.joblog.live_log import job_folder, last_job
from canopy_spray.joblog.logged_job import LoggedJob
from canopy_spray.records.plan import write_as_applied
from canopy_spray.records.report import litres_text, shortfall_lines, silence_texts, write_report
from canopy_spray.records.spray_record import Product, Treatment, record_rows


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("log", type=Path, help="the folder that holds flow.csv and log.json")
    parser.add_argument("--out", type=Path, metavar="DIR", help="default: LOG/report")
    record = parser.add_argument_group("spray record (EU 2023/564), from a live log")
    record.add_argument(
        "--product",
        nargs=3,
        action="append",
        metavar=("NAME", "AUTHORISATION", "AMOUNT"),
        help="AMOUNT is what went into the tank, like 250g/100L; repeat it for a mix",
    )
    record.add_argument("--crop", default="", metavar="EPPO_CODE", help="such as OLVEU or VITVI")
    record.add_argument("--growth-stage", default="", metavar="BBCH", help="such as 71")
    record.add_argument("--parcel", default="", help="its identifier in the aid application")
    record.add_argument("--area-ha", type=float, help="default: the ground that got spray")


def run(args: Namespace) -> None:
    log_folder = args.log.parent if args.log.is_file() else args.log
    out = args.out or log_folder / "report"
    check_unused(out)
    treatment = _treatment(args)
    job = LoggedJob(log_folder)
    rows = record_rows(job, treatment) if treatment else []
    with new_folder(out) as draft:
        summary = write_report(job, draft)
        if job.frame and not job.simulated:
            write_as_applied(draft / "as_applied.geojson", job)
        if rows:
            table = draft / "spray_record.csv"
            write_table(table, rows[0], map(dict.values, rows), for_excel=True)

    for line in shortfall_lines(summary):
        print(line)
    for text in silence_texts(job):
        warn(text)
    litres = summary["litres_delivered" if len(job.metered.rows) else "litres_used"]
    print(f"{litres_text(litres)} ({summary['flow_basis']}). Wrote {out / 'report.html'}")
    for path in sorted([*out.glob("*.geojson"), *out.glob("*.csv")]):
        print(f"Wrote {path}")
    if (last := last_job(log_folder)) > 1:
        print(f"That is job 1 of {last}. The latest is the log {job_folder(log_folder, last)}")
    if job.simulated:
        print("The log is simulated, so it gives no as-applied map and no spray record.")
        return
    unplaced_l = sum(track["used_l"][~track["located"]].sum(dtype=float) for track in job.tracks)
    if unplaced_l > 0.005:
        print(f"{litres_text(unplaced_l)} had no GNSS fix, and is on no as-applied map.")
    if not rows:
        print("For a spray record too, pass --product and --crop.")


def _treatment(args: Namespace) -> Treatment | None:
    if not args.product:
        if args.crop or args.growth_stage or args.parcel or args.area_ha is not None:
            raise InputError("a spray record needs --product NAME AUTHORISATION AMOUNT; add it")
        return None
    return Treatment(
        [Product.from_words(*words) for words in args.product],
        args.crop.strip().upper(),
        args.growth_stage.upper().replace(" ", "").removeprefix("BBCH"),
        args.parcel.strip(),
        args.area_ha,
    )
