import pytest

from deploy.docker import HOST, KEPT, Docker


@pytest.fixture(scope="session")
def docker():
    with Docker(KEPT) as engine:
        engine.open_mirror()
        engine.start(dns=[HOST])
        yield engine


@pytest.fixture(scope="session")
def images(docker):
    docker.build("berth", "berth:0.1.0")
    docker.build("s3", "berth-s3:0.1.0")
    return ["berth:0.1.0", "berth-s3:0.1.0"]
