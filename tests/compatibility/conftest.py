import os
from types import SimpleNamespace

import pytest

from loadtest.release import NoHistory, unpack_release


@pytest.fixture(scope="session")
def release(tmp_path_factory):
    """The released commit's `folder`, and the `variables` under which Python imports it."""
    folder = tmp_path_factory.mktemp("release")
    try:
        return SimpleNamespace(folder=folder, variables=unpack_release(folder))
    except NoHistory as error:
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(str(error))
