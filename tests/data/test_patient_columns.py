"""Recognition of patient id columns and keys."""

import json

import pytest

from semindex import read, read_notes

PATIENT_COLUMNS = [
    "patient_id", "PAT_ID", "pat_mrn_id", "PatientKey", "PatientDurableKey", "patient_num",
    "Patient Number", "Patient No.", "Patient #", "pt_id", "Pt. ID", "Medical Record Number",
    "MED_REC_NO", "MRN", "PrimaryMRN", "EMPI", "empi_id", "NHS number", "NHSNo", "CHI Number",
    "SUBJECT_ID", "USUBJID", "person_id", "participant-id", "PatientICN", "deid_patient_id",
]  # fmt: skip


@pytest.mark.parametrize("column", PATIENT_COLUMNS)
def test_patient_column_is_recognized_in_csv_and_json(tmp_path, column):
    (tmp_path / "a.csv").write_text(f"note_id,{column},text\nn1,007,Smokes.\n")
    (tmp_path / "a.jsonl").write_text(json.dumps({column: "007", "text": "Smokes."}))
    for read_function in read, read_notes:
        assert [document.patient for document in read_function(tmp_path)] == ["007", "007"]


@pytest.mark.parametrize(
    "column", ["PAT_ENC_CSN_ID", "hadm_id", "patient_age", "Patients", "Subject", "Study ID", "PT"]
)
def test_other_columns_are_not_patient_ids(tmp_path, column):
    (tmp_path / "a.csv").write_text(f"{column},text\n7,Smokes.\n")
    assert [document.patient for document in read_notes(tmp_path / "a.csv")] == [None]


@pytest.mark.parametrize("patient", [{"id": 7}, {"name": "A", "MRN": "7"}])
def test_nested_patient_object_gives_its_id(tmp_path, patient):
    (tmp_path / "a.jsonl").write_text(json.dumps({"patient": patient, "text": "Smokes."}))
    assert [document.patient for document in read_notes(tmp_path / "a.jsonl")] == ["7"]


@pytest.mark.parametrize("placeholder", ["", "NA", "N/A", "NULL", "nan", "Unknown", "-", "?"])
def test_placeholder_is_not_a_patient_id(tmp_path, placeholder):
    (tmp_path / "a.jsonl").write_text(json.dumps({"mrn": placeholder, "text": "Smokes."}))
    assert [document.patient for document in read_notes(tmp_path / "a.jsonl")] == [None]
