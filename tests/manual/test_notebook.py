import pytest

from tests.support import ROOT

BRIEFLY = 'experiment="detector_small", overrides="task.init_checkpoint=null,trainer.train_steps=2"'


@pytest.mark.slow
def test_the_notebook_runs_and_shows_a_picture_and_a_table(tmp_path):
    import nbclient
    import nbformat

    notebook = nbformat.read(ROOT / "examples/first_model.ipynb", 4)
    [training] = [cell for cell in notebook.cells if "minutes=3" in cell.source]
    training.source = training.source.replace("minutes=3", BRIEFLY)  # And so with no download.
    nbclient.execute(notebook, cwd=str(tmp_path), timeout=600)
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", ())]
    assert {"image/png", "text/html"} <= {kind for one in outputs for kind in one.get("data", ())}
