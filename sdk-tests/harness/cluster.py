"""The cluster that a test run shares. As a program, this runs the command that follows it with such a cluster."""

import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

SCRIPT = Path(__file__).parent.parent / "cluster/cluster"
KUBECONFIG_VARIABLE = "DAVIT_TEST_KUBECONFIG"


def runs_real_pods() -> bool:
    return subprocess.check_output([SCRIPT, "node"], text=True).strip() == "real"


@contextmanager
def throwaway_cluster(node: str = "") -> Iterator[Path]:
    """Yields the kubeconfig of a new cluster, whose node is `real`, `sim` or the default.

    A failed start leaves its folder, for the logs.
    """
    parent = Path(tempfile.mkdtemp(prefix="davit-"))
    folder = parent / "cluster"
    subprocess.run([SCRIPT, "up", folder, node], check=True, stdout=subprocess.DEVNULL)
    try:
        yield folder / "kubeconfig"
    finally:
        subprocess.run([SCRIPT, "down", folder], check=True)
        parent.rmdir()


@contextmanager
def given_or_throwaway() -> Iterator[None]:
    """Uses the cluster that $DAVIT_TEST_KUBECONFIG names, or else starts one and names it there."""
    with ExitStack() as stack:
        given = os.environ.get(KUBECONFIG_VARIABLE)
        kubeconfig = Path(given).resolve(strict=True) if given else stack.enter_context(throwaway_cluster())
        os.environ[KUBECONFIG_VARIABLE] = str(kubeconfig)
        if not given:
            stack.callback(os.environ.pop, KUBECONFIG_VARIABLE)
        yield


def environment(home: Path) -> dict[str, str]:
    """An environment that reaches the test cluster and has none of the developer's clusters, accounts or settings."""
    kept = {name: os.environ[name] for name in ("PATH", "TMPDIR", "RUST_BACKTRACE") if name in os.environ}
    return kept | {"HOME": str(home), "KUBECONFIG": os.environ[KUBECONFIG_VARIABLE], "LANG": "C.UTF-8"}


if __name__ == "__main__":
    with given_or_throwaway():
        sys.exit(subprocess.run(sys.argv[1:], check=False).returncode)
