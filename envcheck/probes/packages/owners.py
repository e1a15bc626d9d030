"""Who owns a distribution. INSTALLER alone does not say: conda's packages have it empty, absent or saying `pip`."""

from __future__ import annotations

import os
import re

from envcheck.model.distribution import Distribution
from envcheck.model.interpreter import Interpreter
from envcheck.probes.target import list_folder, read_bytes

_METADATA_IN_CONDA_RECORD = re.compile(rb'-packages(?:/|\\\\)([^/"\\]+\.(?:dist-info|egg-info|egg))[/"\\]')
_OS_FOLDER = re.compile(r"/usr/lib(64)?/python[\d.]*/")
_OS_INSTALLERS = ("rpm", "dpkg", "debian", "apk", "portage", "pacman")


class Owners:
    def __init__(self, interpreter: Interpreter) -> None:
        # By the name of a metadata folder, the record in conda-meta that lists it.
        self._conda_records: dict[str, str] = {}
        self._conda_prefix = interpreter.base_prefix
        folder = os.path.join(self._conda_prefix, "conda-meta")
        for file in list_folder(folder):
            path = os.path.join(folder, file)
            content = read_bytes(path) if file.endswith(".json") else b""
            for name in set(_METADATA_IN_CONDA_RECORD.findall(content)):
                self._conda_records[name.decode("utf-8", "replace")] = path

    def assign(self, distribution: Distribution) -> Distribution:
        record = self._conda_record(distribution)
        if record:
            conda_name, _, build = os.path.basename(record)[: -len(".json")].rsplit("-", 2)
            is_cpu_torch = distribution.name.startswith("torch") and "cpu" in build
            return distribution._replace(installer="conda", conda_name=conda_name, build="cpu" if is_cpu_torch else "")
        installer = distribution.installer
        in_os_folder = _OS_FOLDER.match(distribution.location + "/") and not distribution.is_egg
        if installer in _OS_INSTALLERS or (in_os_folder and installer not in ("pip", "uv")):
            return distribution._replace(installer="os")
        if distribution.kind in ("egg", "egg-zip", "egg-link", "egg-info"):
            by_pip = os.path.exists(os.path.join(distribution.metadata_path, "installed-files.txt"))
            return distribution._replace(installer="pip" if by_pip else "setuptools")
        return distribution

    def _conda_record(self, distribution: Distribution) -> str | None:
        path = distribution.own_path
        record = self._conda_records.get(os.path.basename(path))
        if not record or not path.startswith(self._conda_prefix) or os.path.basename(record).count("-") < 2:
            return None
        if distribution.installer in ("pip", "uv"):
            try:
                # The same release has since been installed over conda's.
                if os.stat(os.path.join(path, "INSTALLER")).st_mtime > os.stat(record).st_mtime + 1:
                    return None
            except OSError:
                pass
        return record
