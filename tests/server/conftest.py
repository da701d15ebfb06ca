import pytest
from support.server_process import ServerProcess


@pytest.fixture(scope="session")
def server(model_directory, notes_model_directory, tmp_path_factory):
    """A server with the synthetic projects `invented` and `notes`."""
    options = "--model", model_directory, "--model", notes_model_directory
    with ServerProcess(tmp_path_factory.mktemp("server"), *options) as process:
        yield process


@pytest.fixture(scope="session")
def starter_server(tmp_path_factory):
    with ServerProcess(tmp_path_factory.mktemp("starter")) as process:
        yield process
