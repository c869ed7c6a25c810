"""`canopy-spray run`."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from canopy_spray.base.outputs import check_unused
from canopy_spray.cli.options import add_config_arguments
from canopy_spray.nodes.plan import plan_nodes
from canopy_spray.nodes.tools.supervisor import supervise


def add_arguments(parser: ArgumentParser) -> None:
    add_config_arguments(parser)
    parser.add_argument(
        "--out", type=Path, metavar="DIR", help="a new folder for the log, in place of log.folder"
    )
    parser.add_argument(
        "--sim-time", action="store_true", help="follow /clock, arm at once, and drive no valve"
    )
    parser.add_argument(
        "--open-network",
        action="store_true",
        help="let other computers reach the nodes; anyone on the network can then arm them",
    )


def run(args: Namespace) -> int:
    if args.out:
        check_unused(args.out)
    nodes = plan_nodes(
        args.config, args.model, args.out, args.sim_time, open_network=args.open_network
    )
    return supervise(nodes, args.open_network)
