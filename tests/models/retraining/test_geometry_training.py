import numpy as np
import pandas as pd
from typer.testing import CliRunner

from rochelobe.broker.cli.retrain_geometry import app
from rochelobe.models.card import read_card
from rochelobe.models.morphology.geometry import Fold, estimate_geometry


def test_a_network_trained_at_a_users_cadence_replaces_the_shipped_one(tmp_path):
    mjd = 58000 + 900 * np.random.default_rng(0).random(200)
    pd.DataFrame({"mjd": mjd, "band": "V", "mag": 14.0, "mag_err": 0.02}).to_csv(tmp_path / "star.csv", index=False)
    arguments = [tmp_path / "star.csv", "--out", tmp_path / "geometry", "--examples", 600, "--passes", 2]
    result = CliRunner().invoke(app, list(map(str, arguments)))
    assert result.exit_code == 0, result.output
    assert "given: 68% interval holds" in read_card(tmp_path / "geometry", "geometry").scores

    phase = mjd % 1
    fold = Fold(
        phase, 1 - 0.15 * np.cos(4 * np.pi * phase), np.ones(200), phase < 0, np.full(200, "V"), 0.4, "over_contact"
    )
    (own,), (shipped,) = estimate_geometry([fold], tmp_path), estimate_geometry([fold], tmp_path / "elsewhere")
    assert own.keys() == shipped.keys()
    assert own != shipped
