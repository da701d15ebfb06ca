"""`semindex fetch mesh` and `semindex fetch baseline`."""

import datetime
import gzip
import hashlib
import random

import pytest

from semindex.nlm.client import MAX_ATTEMPT_COUNT
from semindex.utils.files import open_atomic_file

FIRST_FILE_PATH = "/pubmed27n0001.xml.gz"


def add_baseline_files(server, file_count, year_prefix=27):
    for file_number in range(1, file_count + 1):
        name = f"pubmed{year_prefix}n{file_number:04}.xml.gz"
        content = gzip.compress(random.Random(file_number).randbytes(3000))
        server.files[f"/{name}"] = content
        server.files[f"/{name}.md5"] = f"MD5({name})= {hashlib.md5(content).hexdigest()}\n".encode()


def test_mesh_defaults_to_the_newest_existing_year(run_fetch, server, tmp_path):
    year = datetime.date.today().year - 1
    content = gzip.compress(b"<DescriptorRecordSet/>")
    server.files[f"/{year}/xmlmesh/desc{year}.gz"] = content
    result = run_fetch("mesh")
    assert result.stdout == f"desc{year}.gz\n"
    assert "National Library of Medicine" in result.stderr
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [content]
    assert "no MeSH for 1999" in run_fetch("mesh", "--year", 1999).error


@pytest.mark.parametrize(("year", "directory"), [(2010, "1999-2010"), (2011, "2011")])
def test_past_mesh_comes_from_its_archive_directory(run_fetch, server, tmp_path, year, directory):
    content = gzip.compress(b"<Descriptors/>")
    server.files[f"/{directory}/xmlmesh/desc{year}.gz"] = content
    assert run_fetch("mesh", "--year", year).exit_code == 0
    assert (tmp_path / f"desc{year}.gz").read_bytes() == content


def test_baseline_files_are_evenly_spaced_and_downloaded_once(run_fetch, server, tmp_path):
    add_baseline_files(server, 2, year_prefix=26)
    add_baseline_files(server, 30)
    assert run_fetch("baseline", "--files", 3).exit_code == 0
    names = sorted(path.name for path in (tmp_path / "baseline").iterdir())
    assert names == [f"pubmed27n{file_number:04}.xml.gz" for file_number in (6, 16, 26)]

    (tmp_path / "baseline" / names[1]).write_bytes(b"damaged")
    server.requests.clear()
    run_fetch("baseline", "--files", 3)
    assert [r.path for r in server.requests if r.path.endswith(".gz")] == [f"/{names[1]}"]


def test_rerun_resumes_a_truncated_download(run_fetch, server, tmp_path):
    output_directory = tmp_path / "baseline"
    add_baseline_files(server, 1)
    server.truncation_lengths = [100] * MAX_ATTEMPT_COUNT
    assert "failed 6 times" in run_fetch("baseline").error
    assert not list(output_directory.glob("pubmed*"))
    with open_atomic_file(output_directory / "other"):  # removes stale temporary files
        pass
    (output_directory / "other").unlink()
    assert run_fetch("baseline").exit_code == 0
    assert server.requests[-1] == (FIRST_FILE_PATH, 600)
    contents = [path.read_bytes() for path in output_directory.iterdir()]
    assert contents == [server.files[FIRST_FILE_PATH]]


def test_checksum_mismatch_leaves_no_file(run_fetch, server, tmp_path):
    add_baseline_files(server, 1)
    server.files[FIRST_FILE_PATH] += b"x"
    assert "checksum" in run_fetch("baseline").error
    assert not list((tmp_path / "baseline").iterdir())
