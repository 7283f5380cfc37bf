"""Install conda-forge's CmdStan and its compiler: `python download.py PREFIX PACKAGE_CACHE SPEC`.

This runs as a process of its own, so that Ctrl-C can kill it and Jupyter's event loop is no bar.
"""

import asyncio
import sys
from pathlib import Path

import rattler


async def install(prefix: str, package_cache: str, spec: str) -> None:
    records = await rattler.solve(
        ["conda-forge"],
        [spec],
        gateway=rattler.Gateway(cache_dir=Path(package_cache, "index")),
        virtual_packages=rattler.VirtualPackage.detect(),
    )
    await rattler.install(records, prefix, cache_dir=Path(package_cache), show_progress=True)


if __name__ == "__main__":
    try:
        asyncio.run(install(*sys.argv[1:]))
    except Exception as error:
        print(error)
        sys.exit(1)
