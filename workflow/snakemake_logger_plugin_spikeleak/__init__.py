"""`--logger spikeleak` keeps the details of every job off the terminal. The log in .snakemake/log has them all."""

import logging
import sys
from typing import Any

from snakemake_interface_logger_plugins.base import LogHandlerBase

_HIDDEN_EVENTS = {"job_info", "job_started", "job_finished", "resources_info", "workflow_started"}
_HIDDEN_LINES = ("Select jobs to execute", "Using shell", "Conda environments: ignored")


class LogHandler(LogHandlerBase):
    writes_to_stream = True
    writes_to_file = has_filter = has_formatter = needs_rulegraph = False
    _tenths_shown = 0

    def _is_shown(self, record: Any) -> bool:
        asked = self.common_settings
        if record.levelno > logging.INFO or asked.dryrun or asked.verbose or asked.printshellcmds:
            return True
        event = str(getattr(record, "event", ""))
        if event == "progress":
            tenths, before = 10 * record.done // record.total, self._tenths_shown
            self._tenths_shown = tenths
            return before < tenths < 10
        return event not in _HIDDEN_EVENTS and not str(record.msg).startswith(_HIDDEN_LINES)

    def emit(self, record: logging.LogRecord) -> None:
        if self._is_shown(record) and (text := self.format(record)) not in ("", "None"):
            print(text, file=sys.stdout if self.common_settings.stdout else sys.stderr, flush=True)
