import pytest
from support.repositories import Repository


@pytest.fixture
def empty(stack, tmp_path):
    return Repository(stack, tmp_path / "my project").init()


@pytest.fixture
def repo(empty):
    return empty.commit({"a": "a\n", "b": "b\n", "src/c": "c\n", ".gitignore": "*.env\n"}, "First")
