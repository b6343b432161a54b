"""An AMPEL T2 unit, in a module named after its class as AMPEL requires. It needs the `ampel` extra."""

from collections.abc import Iterable
from dataclasses import asdict

from ampel.abstract.AbsStateT2Unit import AbsStateT2Unit
from ampel.content.DataPoint import DataPoint
from ampel.content.T1Document import T1Document
from ampel.struct.UnitResult import UnitResult

from rochelobe.broker.hosts.photometry import classify_photometry, load_morphology_model
from rochelobe.schemas.tag_kinds import MORPHOLOGIES


class T2Rochelobe(AbsStateT2Unit):
    """The verdict on a state's ZTF or Rubin light curve, with a tag if the star is an eclipsing binary."""

    model: str | None = None  # a model folder; by default the shipped one

    def post_init(self) -> None:
        load_morphology_model(self.model)

    def process(self, compound: T1Document, datapoints: Iterable[DataPoint]) -> UnitResult:
        points = (datapoint["body"] for datapoint in datapoints)
        verdict = classify_photometry(str(compound["stock"]), points, self.model)
        tag = f"ROCHELOBE_{verdict.label.upper()}" if verdict.label in MORPHOLOGIES else None
        return UnitResult(body=asdict(verdict), tag=tag)
