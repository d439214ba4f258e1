import numpy as np
import pytest

from tests.running import answers_on
from tumorlab.evaluation.calibration import Calibration
from tumorlab.inference.classifier import Classifier, Member, ModelFacts, TrainedOn
from tumorlab.inference.saving import load_classifier, save_classifier
from tumorlab.inference.scope import Scope
from tumorlab.models.blueprint import Blueprint
from tumorlab.models.network import weights_of
from tumorlab.models.registry import ARCHITECTURES, build_network
from tumorlab.settings.schema import Preprocessing


@pytest.mark.parametrize("model", sorted(set(ARCHITECTURES) - {"dinov2"}))
@pytest.mark.slow
def test_a_reloaded_model_points_at_what_drives_it_in_the_original_slice(model, tmp_path):
    blueprint = Blueprint(model, 2, 224, 1, 0, "float32")
    network = build_network(blueprint)
    # With these weights, any activation at all is evidence for the last class.
    weights = {name: np.abs(value) for name, value in weights_of(network.top).items()}
    weights["output/kernel"][:, :-1] = 0
    region = Preprocessing(region=(0.2, 0, 1, 1), crop="none", size=224)
    members = [Member(blueprint, weights, Calibration(), frozenset())]
    unknown = TrainedOn(images={}, patients=[], salt="")
    about = ModelFacts(
        name="", sequence="", marks=[], notes=[], configuration="", trained_on=unknown
    )
    classifier = Classifier({blueprint: network}, region, ("no", "yes"), members, Scope(), about)
    save_classifier(classifier, tmp_path / "saved")

    pixels = np.zeros((300, 500), np.uint8)
    pixels[70:130, 330:410] = np.kron(np.indices((6, 8)).sum(axis=0) % 2, np.full((10, 10), 255))
    (heat,) = answers_on(load_classifier(tmp_path / "saved"), [pixels], explain=True)[0].heat
    assert heat.shape == pixels.shape
    assert not heat[:, :100].any()
    assert np.unravel_index(heat.argmax(), heat.shape) == pytest.approx((100, 370), abs=40)
