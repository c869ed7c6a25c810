"""Cells and motion to flow commands."""

import gc
import math
import time
from collections.abc import Callable
from concurrent.futures import Future, wait
from dataclasses import replace
from threading import Thread
from typing import Any

from sensor_msgs.msg import JointState
from std_msgs.msg import String
from std_srvs.srv import SetBool, Trigger

from canopy_spray.base.errors import InputError
from canopy_spray.joblog.flow_log import describe_cameras
from canopy_spray.joblog.live_log import LiveLog, claim
from canopy_spray.joblog.resume import begin_resuming
from canopy_spray.messages.control import ControlListener
from canopy_spray.messages.writing import SIMULATED_FRAME
from canopy_spray.nodes.base import ERROR, LATCHED, OK, WARN, SettingsNode
from canopy_spray.nodes.ros import MESSAGES
from canopy_spray.spray.reasons import ROUTINE, ArmingError, Reason
from canopy_spray.spray.settings import TICK_S, ControlSettings
from canopy_spray.spray.status import Status

_LAST_ZEROS = 5
_USUAL_RESUME_S = 0.5
_READING = "the log is still being read, to resume its job; try again in a moment"


class SprayControl(SettingsNode[ControlSettings]):
    def start(self) -> None:
        settings = self.settings
        if settings.arm_at_start and not self.is_simulated:
            raise InputError("arm_at_start works only with use_sim_time; remove it")
        self._controller = self.config.controller()
        self._listener = ControlListener(self._controller)
        self._status, self._shown = Status(self._controller), ""
        self._frame = SIMULATED_FRAME if self.is_simulated else "base_link"
        self._log: LiveLog | None = None
        self._resumed = ""
        prefix = settings.topics.output
        self._flow = self.create_publisher(JointState, f"{prefix}/flow", 1)
        self._status_text = self.create_publisher(String, f"{prefix}/status", LATCHED)
        self.create_service(SetBool, f"{prefix}/arm", self._on_arm)
        self.create_service(Trigger, f"{prefix}/stop", self._on_stop)
        self.create_service(Trigger, f"{prefix}/refill", self._on_refill)
        self.create_service(Trigger, f"{prefix}/new_job", self._on_new_job)
        resume_coverage = None
        if folder := settings.log.folder:
            claim(folder)
            self._resumed, resume_coverage = begin_resuming(
                folder, self._controller, self.is_simulated
            )
            self.get_logger().info(self._resumed)
            cameras = describe_cameras(self.config.cameras)
            self._log = LiveLog(folder, self._controller, self.is_simulated, cameras)
        self.get_logger().info(f"inactive guards: {self._inactive_guards()}")
        # Without a checkpoint a long log takes a while, and the valves need their zeros. So this
        # command is repeated, and no input is heard, until another thread has the coverage back.
        self._idle = self._controller.tick(self.now_s(), time.monotonic())
        self._resuming = _in_background(resume_coverage) if resume_coverage else None
        if not self._resuming or wait([self._resuming], _USUAL_RESUME_S).done:
            self._begin()
        self.every(TICK_S, self._tick)
        self.every(0.5, self._report_health)

    def _begin(self) -> None:
        if self._resuming:
            self._resuming.result()
            self._resuming = None
        if self.settings.arm_at_start and self._controller.arming.latched == Reason.disarmed:
            self._controller.arming.arm()
        self.listen(self._listener.inputs())
        if self.settings.dose.model != "constant":
            self.listen(self._listener.cell_inputs(), depth=1)
        gc.freeze()  # a full collection over the imported libraries would take a whole tick

    def finish(self) -> None:
        self._controller.arming.stop(Reason.shutdown)
        for _ in range(_LAST_ZEROS):
            self._tick()
            time.sleep(TICK_S)
        if self._log:
            self._log.close()

    def _tick(self) -> None:
        now_ns, steady_s = self.get_clock().now().nanoseconds, time.monotonic()
        header = MESSAGES.header(MESSAGES.time(now_ns), self._frame)
        names = self.settings.nozzles.names
        if self._resuming and self._resuming.done():
            self._begin()
        if self._resuming:
            command = replace(self._idle, stamp_s=now_ns / 1e9)
        else:
            command = self._controller.tick(now_ns / 1e9, steady_s)
        self._flow.publish(MESSAGES.flow(header, names, command.flow_l_min, command.duty))
        if self._log:
            self._log.add(command)
        self._status.update(command, steady_s)
        if self._status.text != self._shown:
            self._shown = self._status.text
            self._status_text.publish(String(data=self._shown))
            self._report_health()

    def _on_arm(self, request: Any, response: Any) -> Any:
        response.success, response.message = True, "armed" if request.data else "disarmed"
        if request.data and self._resuming:
            return _not_yet(response)
        if request.data:
            try:
                self._controller.arm(self.now_s())
            except ArmingError as refusal:
                response.success, response.message = False, str(refusal)
        else:
            self._controller.arming.stop(Reason.disarmed)
            self._tick()
        return response

    def _on_stop(self, _: Any, response: Any) -> Any:
        self._controller.arming.stop()
        self._tick()
        response.success, response.message = True, "stopped until armed again"
        return response

    def _on_refill(self, _: Any, response: Any) -> Any:
        if self._resuming:
            return _not_yet(response)
        tank_l = self.settings.job.tank_l
        self._controller.job.refill()
        response.success = bool(tank_l)
        response.message = f"the tank holds {tank_l:g} L" if tank_l else "set job.tank_l first"
        return response

    def _on_new_job(self, _: Any, response: Any) -> Any:
        if self._resuming:
            return _not_yet(response)
        self._controller.job.start_next()
        response.success, response.message = True, f"job {self._controller.job.number} has started"
        return response

    def _inactive_guards(self) -> str:
        no_log = [] if self._log else ["as-applied log and resume (log.folder)"]
        return ", ".join([*self._listener.inactive_guards(), *no_log]) or "none"

    def _report_health(self) -> None:
        status, job = self._status, self._controller.job
        level, message = OK, status.text
        if status.reason:
            message = f"{status.reason}: {status.reason.value}"
        if status.reason and status.meter_fault:
            message = f"{message} (flow meter {status.meter_fault})"
        if (
            status.under_dosing
            or status.meter_fault
            or (status.reason and status.reason not in ROUTINE)
        ):
            level = WARN
        if self._resuming:
            level, message = WARN, f"{message} ({_READING})"
        if problem := (self._log and self._log.problem) or job.coverage.problem:
            level, message = ERROR, f"{message} ({problem})"
        values = {
            "reason": status.reason or "",
            "armed": not self._controller.arming.latched,
            "under_dosing": status.under_dosing,
            "under_dosed_l": f"{status.shortfall_l:.2f}",
            "tank_l": "" if math.isnan(job.tank_l) else f"{job.tank_l:.1f}",
            "inhibited_by": ", ".join(self._controller.inhibits.holding(self.now_s())),
            "flow_meter": status.meter_fault,
            "job": job.number,
            "log": self._resumed,
            "silent_topics": "; ".join(self.silent_topics()),
            "inactive_guards": self._inactive_guards(),
        }
        self.report(level, message, values)


def _in_background(work: Callable[[], None]) -> "Future[None]":
    """On a daemon thread, which unlike an executor's does not hold up a shutdown."""
    outcome: Future[None] = Future()

    def run() -> None:
        try:
            work()
            outcome.set_result(None)
        except Exception as error:
            outcome.set_exception(error)

    Thread(target=run, daemon=True).start()
    return outcome


def _not_yet(response: Any) -> Any:
    response.success, response.message = False, _READING
    return response
