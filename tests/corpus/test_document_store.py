import numpy as np

from semindex import Document
from semindex.corpus.document_store import TRAINING_FIELDS, open_document_store
from semindex.utils.progress import ignore_progress


def spool_documents(documents, report_count=ignore_progress):
    with open_document_store(iter(documents), None, report_count) as store:
        return list(store)


def test_every_document_field_is_stored_or_deliberately_omitted():
    omitted_fields = {"pmid", "indexing_method", "annotations", "record"}
    assert set(Document.__struct_fields__) - set(TRAINING_FIELDS) == omitted_fields


def test_spooled_document_keeps_its_qualifiers():
    document = Document(id="1", text="x", labels=["Asthma"], qualifiers={"Asthma": ["therapy"]})
    assert spool_documents([document]) == [document]


def test_numpy_values_and_lone_surrogates_are_converted():
    document = Document(
        id="1", title=np.str_("a"), text="b\ud800", year=np.int64(2001), labels=np.array(["x"])
    )
    expected = Document(id="1", title="a", text="b\ufffd", year=2001, labels=["x"])
    assert spool_documents([document]) == [expected]


def test_count_is_reported_periodically():
    counts = []
    spool_documents([Document(id="1", text="x")] * 20_000, counts.append)
    assert counts == [10_000, 20_000]
