from support.synthetic_citations import make_documents, write_documents


def test_evaluate_writes_a_report_and_protects_its_input(cli, model_directory, tmp_path):
    documents = make_documents(60, seed=1)
    documents[0].labels = ["D90"]  # Zebrafish, which the model cannot predict from this text
    data_path = write_documents(tmp_path / "a.jsonl", [documents[0], *documents])
    page_path = tmp_path / "page.html"
    arguments = ["evaluate", data_path, "--model", model_directory, "--report"]
    assert "LCA" in cli(*arguments, page_path).stdout
    for expected in "Calibration of scores", "Zebrafish", documents[0].title, "Clusters of labels":
        assert expected in page_path.read_text()
    assert "one of the inputs" in cli(*arguments, data_path).error
