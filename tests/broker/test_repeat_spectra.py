from rochelobe.broker.archives.repeat_spectra import one_per_star
from rochelobe.schemas.rows import as_row
from rochelobe.schemas.verdicts import CvVerdict


def test_a_spectrum_given_twice_counts_once():
    fields = {"label": "cv_candidate", "model_version": "", "ra_deg": 30.0, "dec_deg": 5.0}
    (row,) = one_per_star((as_row(CvVerdict(spectrum_id=name, **fields)) for name in "aabb"), lambda _: True)
    assert (row["n_spectra"], row["n_cv_spectra"], row["other_spectrum_ids"]) == (2, 2, "b")
