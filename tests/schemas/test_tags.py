import io
from dataclasses import fields

import fastavro
import pytest

from rochelobe.schemas.avro.writing import own_schema
from rochelobe.schemas.tags import Cause, decode_tag, encode_tag
from rochelobe.schemas.verdicts import CvVerdict, LineEvidence, MorphologyVerdict

LINE = LineEvidence(name="H-alpha", wavelength_angstrom=6564.6, equivalent_width_angstrom=-50.0, contribution=3.0)
VERDICTS = {
    "morphology": MorphologyVerdict(object_id=str(2**60 + 1), label="detached", period_days=1.5, fold=[0.5, None]),
    "cv": CvVerdict(spectrum_id="s", label="cv_candidate", lines=[LINE]),
}


@pytest.mark.parametrize("kind", VERDICTS)
def test_avro_and_json_say_the_same_and_repeat_exactly(kind):
    verdict, cause = VERDICTS[kind], Cause("42", backfill=True)
    avro, text = (encode_tag(verdict, 3, cause, tag_format) for tag_format in ("avro", "json"))
    assert list(fastavro.reader(io.BytesIO(avro))) == [decode_tag(avro)] == [decode_tag(text)]
    assert decode_tag(avro).items() >= {"revision": 3, "alert_id": "42", "backfill": True, "format_version": 1}.items()
    assert avro == encode_tag(verdict, 3, cause, "avro")


@pytest.mark.parametrize("kind", VERDICTS)
def test_the_schema_has_every_field_of_the_verdict(kind):
    envelope = {"format_version", "tag_id", "revision", "alert_id", "backfill", "revised_because"}
    in_schema = {field["name"] for field in own_schema(f"{kind}_tag")["fields"]}
    assert in_schema == envelope | {field.name for field in fields(VERDICTS[kind])}
