"""Eggs as `setup.py install` left them. Today's setuptools can no longer make one."""

import zipfile

# How setuptools before 25 moved eggs to the front of `sys.path`.
_OLD_HEAD = "import sys; sys.__plen = len(sys.path)\n"
_OLD_TAIL = "import sys; new = sys.path[sys.__plen:]; del sys.path[sys.__plen:]; sys.path[0:0] = new\n"


def add_egg(env, name, version, files=None, first=False, zipped=False, requires=""):
    files = dict(files or {f"{name}/__init__.py": f"__version__ = '{version}'\n"})
    files["EGG-INFO/PKG-INFO"] = f"Metadata-Version: 1.1\nName: {name}\nVersion: {version}\n"
    files["EGG-INFO/top_level.txt"] = name + "\n"
    files["EGG-INFO/requires.txt"] = requires
    egg = env.site / f"{name}-{version}-py3.egg"
    if zipped:
        with zipfile.ZipFile(egg, "w") as archive:
            for path, text in files.items():
                archive.writestr(path, text)
    else:
        for path, text in files.items():
            env.write(egg / path, text)
    line = f"./{egg.name}\n"
    with open(env.site / "easy-install.pth", "a") as file:
        file.write(_OLD_HEAD + line + _OLD_TAIL if first else line)
    return egg
