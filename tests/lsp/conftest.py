import pytest

from tests.lsp.client import Editor


@pytest.fixture(scope="session")
def running_editor():
    with Editor() as editor:
        yield editor
    assert editor.messages == []
    assert editor.exit_status == 0


@pytest.fixture
def editor(running_editor):
    """A client of a server that many tests share, since starting one takes a second."""
    yield running_editor
    for path in list(running_editor.texts):
        running_editor.close(path)


@pytest.fixture
def opened(editor, tmp_path):
    """Return a function that opens a text as an unsaved file, and returns its path."""

    def open_text(text, name="model.bn"):
        editor.write(tmp_path / name, text)
        return tmp_path / name

    return open_text
