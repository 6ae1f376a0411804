# SPDX-License-Identifier: GPL-2.0
"""The linters. Each passes only in silence, and all but ruff and actionlint run in the chroot."""

import os
import re
import shutil
import subprocess
import tempfile
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

from skiffrun.util import CHECKOUT, Command, Failure, digest, output, read, say

from . import boundaries, layers, root, tree
from . import kernel as kernels
from .ktap import Tally
from .util import CACHE, lock

CHECKPATCH = ["--no-tree", "--file", "--strict", "--terse", "--no-summary", "--show-types",
              # The first needs a kernel tree, no iterator macro can satisfy the second,
              # and the third asks for kzalloc_obj(), which Linux 6.12 lacks.
              "--ignore", "CAMELCASE,MACRO_ARG_REUSE,ALLOC_WITH_SIZEOF"]
# Files whose macros are a language of their own, and what checkpatch cannot parse in each.
IDIOMS = {
    **dict.fromkeys(("rdma/skiff_diag.h", "skiff/sysfs.c", "skiff-links/config.c",
                     "skiffctl/reason.c"), "COMPLEX_MACRO,MACRO_ARG_UNUSED"),
    "diag/counters.h": "COMPLEX_MACRO,MACRO_ARG_UNUSED",
    "diag/counters.c": "MACRO_ARG_UNUSED",
    "diag/trace.h": "PARENTHESIS_ALIGNMENT,COMPLEX_MACRO,TRAILING_SEMICOLON,MACRO_ARG_UNUSED,"
                    "SPACING",
}
# Advice to use what only the kernel has.
KERNEL_ONLY = (
    "BIT_MACRO,PREFER_ALIGNED,PREFER_DEFINED_ATTRIBUTE_MACRO,PREFER_FALLTHROUGH,"
    "PREFER_KERNEL_TYPES,SSCANF_TO_KSTRTO,STRCPY,STRNCPY,USE_NEGATIVE_ERRNO,VOLATILE"
)
# Debian's Linux 7.3 headers lack the script that tries sparse out, so C=1 would skip it.
# KBUILD_CHECKSRC runs it all the same, though Kbuild still says that it will not.
# sparse cannot see guard() release a lock, and Linux 7.3 no longer has it count them at all.
SPARSE = ["KBUILD_CHECKSRC=1",
          "CHECK=sparse -Wsparse-error -Wno-context -include /skiff/scripts/sparse.h"]
INDEXER = "CHECK=/skiff/scripts/guest/check-source -include /skiff/scripts/sparse.h"
SPARSE_PROBE = re.compile(r".*(checker-valid\.sh|is not available or not up to date).*\n")
SHELLCHECK = ["shellcheck", "--external-sources", "--format=gcc", "--"]
TESTS = ("tools/testing/", "scripts/tests/")
RUFF = "ruff=0.14"
ACTIONLINT = "actionlint=1.7"
EXAMPLE_WORKFLOW = "Documentation/workflow.yml"


class Unavailable(Exception):
    """A linter that this machine cannot install."""


def _complaints(command: Command) -> str:
    done = subprocess.run(command, cwd=CHECKOUT, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE,
                          stderr=subprocess.STDOUT, text=True, errors="replace", check=False)
    return done.stdout or (f"exit status {done.returncode}\n" if done.returncode else "")


def _in_chroot(*command: str | Path) -> str:
    return _complaints(root.chroot(command, CHECKOUT))


def _language(name: str) -> str | None:
    head = read(CHECKOUT / name)[:200]
    if name.endswith((".c", ".h")):
        return "c"
    if name.endswith(".py") or re.match(r"#!.*python", head):
        return "python"
    if name.endswith(".sh") or re.search(r"\A#!.*sh\b|^# shellcheck shell=", head, re.MULTILINE):
        return "shell"
    return None


def _is_kernel_code(name: str) -> bool:
    return not name.startswith("tools/") or (CHECKOUT / name).with_name("Kbuild").exists()


def _each(files: list[str], command_for: Callable[[str], list[str]], context: str = "") -> str:
    """Run a slow linter on each file, unless it has passed with the same text and context."""
    passed = CACHE / "linted"
    passed.mkdir(exist_ok=True)

    def check(name: str) -> str:
        command = command_for(name)
        mark = passed / digest(*command, context, read(CHECKOUT / name))
        found = "" if mark.exists() else _in_chroot(*command)
        if not found:
            mark.touch()
        return found

    with ThreadPoolExecutor(os.cpu_count()) as pool:
        return "".join(pool.map(check, files))


def _checkpatch(files: list[str]) -> str:
    script = root.inside(kernels.prepare(kernels.SUPPORTED[-1]).directory / "source/scripts")

    def command_for(name: str) -> list[str]:
        ignored = [] if _is_kernel_code(name) else ["--ignore", KERNEL_ONLY]
        ignored += [f"--ignore={kinds}" for end, kinds in IDIOMS.items() if name.endswith(end)]
        return ["GIT_DIR=/nonexistent", "perl", f"{script}/checkpatch.pl", *CHECKPATCH, *ignored,
                name]

    return _each(files, command_for)


def _layers(files: list[str]) -> str:
    return "".join(f"{complaint}\n" for name in files
                   for complaint in layers.violations(name, read(CHECKOUT / name)))


def _compile(name: str, _files: list[str]) -> str:
    """A file that draws a warning leaves no object, so the next run sees it again."""
    kernel = kernels.prepare(name)
    with tree.copy(f"{kernel.directory.name}-lint") as copy:
        command = [*tree.make(kernel), *tree.STRICT, *SPARSE]
        # Only the newer Kbuild runs in the driver's directory, which is what semind indexes.
        indexing = name == kernels.SUPPORTED[-1]
        command += [INDEXER] if indexing else []
        found = _complaints(root.chroot([*command, "modules", "as-rxe", "selftests"], copy))
        found = SPARSE_PROBE.sub("", found)
        return found or (_boundaries(copy / layers.DRIVER) if indexing else "")


def _boundaries(driver: Path) -> str:
    mentions = [mention for mention in boundaries.read_index(driver / "semind.sqlite")
                if (driver / mention.file).exists()]
    if not mentions:
        return "semind has indexed nothing\n"
    complaints = [*boundaries.trespasses(mentions, lambda name: read(driver / name)),
                  *boundaries.cycles(mentions)]
    return "".join(f"{complaint}\n" for complaint in complaints)


def _compile_only(version: str, _files: list[str]) -> str:
    if not (kdir := kernels.headers(version)):
        raise Unavailable(f"Debian's archive has no headers of Linux {version}")
    make = ["make", "-sk", tree.JOBS, f"KDIR={kdir}", *tree.STRICT,
            "CONFIG_DEBUG_INFO_BTF_MODULES=", "modules"]
    with tree.copy(f"{kdir.name}-lint") as copy:
        builds = ([*make, f"CONFIG_RDMA_SKIFF_IB={option}", f"CONFIG_RDMA_SKIFF_TCP={option}"]
                  for option in "ny")
        return "".join(_complaints(root.chroot(build, copy)) for build in builds)


def _netlink(_files: list[str]) -> str:
    return _in_chroot("scripts/guest/netlink-gen", "--check")


def _docs(_files: list[str]) -> str:
    with tempfile.TemporaryDirectory(dir=CACHE) as html:
        return _in_chroot("scripts/guest/docs", root.inside(Path(html)))


def _shellcheck(files: list[str]) -> str:
    """A script's verdict also depends on the files that it sources, which have no #! line."""
    texts = (read(CHECKOUT / name) for name in tree.sources() if _language(name) == "shell")
    return _each(files, lambda name: [*SHELLCHECK, name],
                 digest(*(text for text in texts if not text.startswith("#!"))))


def _from_conda_forge(package: str) -> str:
    """Return the path of a linter that Debian does not have."""
    name = package.partition("=")[0]
    prefix = CACHE / package.replace("=", "-")
    with lock(name):
        if not (prefix / "bin" / name).exists():
            if not shutil.which("micromamba"):
                if found := shutil.which(name):
                    return found
                raise Unavailable(f"install {name}, or micromamba to fetch it")
            say(f"installing in {prefix}: {package} from conda-forge")
            output(["micromamba", "create", "-y", "-p", prefix, "-c", "conda-forge", package])
    return str(prefix / "bin" / name)


def _ruff(files: list[str]) -> str:
    return _complaints([_from_conda_forge(RUFF), "check", "--quiet", "--no-cache",
                        "--output-format=concise", *files])


def _actionlint(_files: list[str]) -> str:
    """It checks an action only by way of a workflow that uses it, in a repository."""
    with tempfile.TemporaryDirectory(dir=CACHE) as top:
        workflow = Path(top) / ".github/workflows/example.yml"
        workflow.parent.mkdir(parents=True)
        (Path(top) / ".git").mkdir()
        shutil.copy(CHECKOUT / EXAMPLE_WORKFLOW, workflow)
        (Path(top) / "skiff").symlink_to(CHECKOUT)
        return _complaints([_from_conda_forge(ACTIONLINT), "-oneline", workflow])


def _mypy(files: list[str]) -> str:
    cache = root.inside(CACHE / "mypy" / digest(str(CHECKOUT)))
    return _in_chroot("MYPYPATH=scripts:tools/skiff-run", "mypy", "--strict",
                      "--python-version=3.11", "--scripts-are-modules", "--no-error-summary",
                      f"--cache-dir={cache}", *files)


def _select(paths: Sequence[Path]) -> list[str]:
    names = tree.sources()
    chosen: set[str] = set()
    for path in paths:
        found = [name for name in names if (CHECKOUT / name).is_relative_to(path.resolve())]
        if not found:
            raise Failure(f"{path}: no source file of this checkout")
        chosen.update(found)
    return sorted(chosen) if paths else names


def run(kernel_names: Sequence[str], paths: Sequence[Path]) -> Tally:
    """Lint some files or directories, or else everything."""
    languages = {name: _language(name) for name in _select(paths)}
    c, shell, python = ([name for name in languages if languages[name] == language]
                        for language in ("c", "shell", "python"))
    built = [name for name in c if _is_kernel_code(name) and not name.startswith("scripts/")]
    linters: list[tuple[str, Callable[[list[str]], str], list[str]]] = [
        ("checkpatch", _checkpatch, c),
        ("netlink", _netlink, [name for name in languages if "netlink" in name]),
        ("layers", _layers, built),
        *((f"W=1 on {name}", partial(_compile_only, name), built) if name in kernels.COMPILED_ONLY
          else (f"sparse and W=1 on {name}", partial(_compile, name), built)
          for name in kernel_names),
        ("docs", _docs, [name for name in languages if name.startswith("Documentation/")]),
        ("shellcheck", _shellcheck, shell),
        ("actionlint", _actionlint,
         [name for name in languages if name in ("action.yml", EXAMPLE_WORKFLOW)]),
        ("ruff", _ruff, python),
        ("mypy", _mypy, [name for name in python if not name.startswith(TESTS)]),
    ]

    def verdict(title: str, linter: Callable[[list[str]], str], files: list[str]) -> Tally:
        try:
            found = linter(files)
        except Unavailable as reason:
            return Tally(skipped=[f"{title}: {reason}"])
        print(f"{found}{title}: {'FAILED' if found else 'ok'}", flush=True)
        return Tally(failed=[title]) if found else Tally(passed=1)

    # Some use only one CPU, and the others end on one.
    with ThreadPoolExecutor(2) as pool:
        return sum(pool.map(lambda row: verdict(*row), [row for row in linters if row[2]]), Tally())
