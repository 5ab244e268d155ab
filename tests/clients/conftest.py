import subprocess

import pytest

from tests.clients.runner import CLIENTS
from tests.support.stack import TWINSTEP, dev_server


@pytest.fixture(scope="session")
def shop(tmp_path_factory):
    """One server for all scenarios. Whatever they did, its books are clean at the end."""
    folder = tmp_path_factory.mktemp("shop")
    with dev_server(folder, "--catalog", str(CLIENTS / "shop.yaml")) as server:
        yield server
        with_its_settings = ["sh", "-c", '. "$0" && exec "$@"', folder / "env"]
        audit = subprocess.run([*with_its_settings, *TWINSTEP, "audit"], capture_output=True)
        assert audit.returncode == 0, audit.stdout + audit.stderr
