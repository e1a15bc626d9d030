"""Run by the inspected interpreter, through `-c`, to describe itself. Python 3.6 must be able to read this file."""

import sys

if sys.path and sys.path[0] == "":
    del sys.path[0]

import os


def _library_version(module: str, attribute: str) -> str:
    try:
        return str(getattr(__import__(module), attribute))
    except Exception:
        return ""


def _loaded_libraries() -> "list[str]":
    try:
        with open("/proc/self/maps", errors="surrogateescape") as maps:
            paths = [line.split(None, 5)[-1].rstrip("\n") for line in maps if ".so" in line]
    except OSError:
        return []
    return sorted(set(paths), key=paths.index)


def _markers() -> "dict[str, str]":
    release = sys.implementation.version
    version = "{}.{}.{}".format(*release[:3])
    if release.releaselevel != "final":
        version += release.releaselevel[0] + str(release.serial)
    if hasattr(os, "uname"):
        system, _, kernel, kernel_build, machine = os.uname()
    else:
        import platform

        system, _, kernel, kernel_build, machine = platform.uname()[:5]
    name = sys.implementation.name
    return {
        "implementation_name": name,
        "implementation_version": version,
        "os_name": os.name,
        "platform_machine": machine,
        "platform_python_implementation": {"cpython": "CPython", "pypy": "PyPy"}.get(name, name),
        "platform_release": kernel,
        "platform_system": system,
        "platform_version": kernel_build,
        "python_full_version": sys.version.split()[0].rstrip("+"),
        "python_version": "{}.{}".format(*sys.version_info[:2]),
        "sys_platform": sys.platform,
    }


def _describe() -> "dict[str, object]":
    import _imp
    import site

    # The site.py of an old virtualenv lacks these functions.
    own_folders = site.getsitepackages([sys.prefix]) if hasattr(site, "getsitepackages") else []
    return {
        "prefix": sys.prefix,
        "base_prefix": getattr(sys, "real_prefix", sys.base_prefix),
        "sys_path": [entry for entry in sys.path if isinstance(entry, str)],
        "site_packages": own_folders,
        "user_site": (getattr(site, "ENABLE_USER_SITE", False) and site.USER_SITE) or "",
        "stdlib": os.path.dirname(os.path.realpath(os.__file__)),
        "markers": _markers(),
        "extension_suffixes": _imp.extension_suffixes(),
        "builtin_modules": list(sys.builtin_module_names),
        "loaded_libraries": _loaded_libraries(),
        "openssl": _library_version("_ssl", "OPENSSL_VERSION"),
        "sqlite": _library_version("_sqlite3", "sqlite_version"),
    }


if __name__ == "__main__":
    # A `.pth` file may print, so the answer is marked. Leaving at once skips whatever one has set to run at exit.
    os.write(1, ("\nenvcheck:" + ascii(_describe()) + "\n").encode())
    os._exit(0)
