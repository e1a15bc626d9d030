"""The inspected Python, and the installers at hand for it."""

from typing import Literal, Mapping, NamedTuple, Tuple


class Interpreter(NamedTuple):
    executable: str = ""
    version: str = ""
    kind: Literal["venv", "conda", "system", ""] = ""
    prefix: str = ""
    base_prefix: str = ""
    # Without the entry for the script's folder, which only `--entry` decides.
    sys_path: Tuple[str, ...] = ()
    # The environment's own package folders. Installers write to the first.
    site_packages: Tuple[str, ...] = ()
    user_site: str = ""
    stdlib: str = ""
    # The values of PEP 508's environment markers.
    markers: Mapping[str, str] = {}
    extension_suffixes: Tuple[str, ...] = ()
    builtin_modules: Tuple[str, ...] = ()
    externally_managed: bool = False
    # Shared objects that are mapped once the interpreter has started.
    loaded_libraries: Tuple[str, ...] = ()
    # As `OpenSSL 1.0.2k-fips  26 Jan 2017` and `3.7.17`; empty where the module is not built.
    openssl: str = ""
    sqlite: str = ""
    # What it printed while starting, which is where a `.pth` file's errors go.
    startup_errors: str = ""
    # It starts only once the PYTHON* variables are ignored.
    broken_by_variables: bool = False

    @property
    def package_folders(self) -> Tuple[str, ...]:
        """Its own, and then the user's."""
        return tuple(filter(None, (*self.site_packages, self.user_site)))

    @property
    def minor_version(self) -> str:
        return ".".join(self.version.split(".")[:2])


class IndexSettings(NamedTuple):
    """Where an installer gets packages, and what it needs to be let in."""

    index: str = ""  # type: ignore[assignment]  # hides tuple.index, which nothing calls
    extra_indexes: Tuple[str, ...] = ()
    find_links: Tuple[str, ...] = ()
    no_index: bool = False
    trusted_hosts: Tuple[str, ...] = ()
    certificate: str = ""
    proxy: str = ""
    # The best release of all the indexes is taken, as pip does, and not that of the first to have the name.
    best_match: bool = False
    break_system_packages: bool = False


class Installers(NamedTuple):
    # Paths of the programs; empty where there is none.
    uv: str = ""
    conda: str = ""
    # Where the user gets torch's `+cuXXX` builds: the address that `/cu121` is appended to.
    torch_index: str = ""
    # That address holds plain lists of files, as `--find-links` takes them.
    torch_index_is_flat: bool = False
    # What only the other installer is configured with. Here and in `torch_index`, credentials are masked.
    lent_to_pip: IndexSettings = IndexSettings()
    lent_to_uv: IndexSettings = IndexSettings()
    # The user lets installers change a Python that the OS manages.
    break_system_packages: bool = False
    # Empty where uv did not say.
    uv_version: str = ""
    # The values that its `--torch-backend` takes.
    uv_torch_backends: Tuple[str, ...] = ()
