"""What `quantize` refuses to write, on real models."""

import shutil

import keras
import numpy as np
import pytest
import tensorflow as tf

from edge_app.offline.selftest import make_vectors, read_vectors
from firmware.bundle import MAX_BYTES, MODEL, SELFTEST_INPUTS, SELFTEST_SCORES, Bundle, read_bundle
from quantize import gate
from quantize.convert import convert
from quantize.stream_validator import StreamValidator
from tests.support.processes import edgewarden
from training.run import WEIGHTS, Run
from training.scalpel.recipe import ScalpelRecipe
from training.weights import HEAD


def test_a_model_that_does_not_load_or_run_is_refused(bundle):
    with pytest.raises(gate.GateError, match="while loading"):
        gate.check_runs(bundle.members[MODEL][:5000], {})
    with pytest.raises(gate.GateError, match=r"on silence, .* does not run"):
        gate.check_runs(bundle.members[MODEL], {"silence": np.zeros((3, 3), np.float32)})


def test_a_float_tensor_inside_the_model_is_refused():
    graph = tf.function(lambda x: tf.sin(x) + x).get_concrete_function(tf.TensorSpec((1, 4)))
    converter = tf.lite.TFLiteConverter.from_concrete_functions([graph], tf.Module())
    converter.optimizations = [tf.lite.Optimize.DEFAULT]
    converter.representative_dataset = lambda: [[np.linspace(-1, 1, 4, dtype=np.float32)[None]]]
    converter.inference_input_type = converter.inference_output_type = tf.int8
    with pytest.raises(gate.GateError, match="still float"):
        gate.check_runs(converter.convert(), {})


def test_a_failed_conversion_is_one_line(scalpel_model, tmp_path):
    shutil.copytree(scalpel_model.run, tmp_path / "run")
    (tmp_path / "run" / WEIGHTS).write_bytes(b"cut short")
    with pytest.raises(gate.GateError, match=r"conversion failed \(\S+weights\.h5: damaged"):
        convert(Run.open(tmp_path / "run"), WEIGHTS, np.zeros(1), np.zeros(1))


def test_a_network_that_always_says_normal_gets_no_bundle(scalpel_model, tmp_path, refusal):
    shutil.copytree(scalpel_model.run, tmp_path / "run")
    run = Run.open(tmp_path / "run")
    network = ScalpelRecipe().load_network(run, WEIGHTS)
    network.get_layer(HEAD).bias.assign(40 * keras.ops.one_hot(run.info.labels.index("stable"), len(run.info.labels)))
    network.save_weights(run.folder / WEIGHTS)
    line = refusal("quantize", run.folder, "--out", tmp_path / "model.ewb")
    assert "no bundle was written, because the model is of no use: it flags 0% of faults" in line
    assert [path.name for path in tmp_path.iterdir()] == ["run"]


def with_vectors(bundle, inputs, scores_q15):
    return Bundle.create(bundle.name, bundle.manifest, {**bundle.members, **make_vectors(inputs, scores_q15)})


def test_the_gate_refuses_what_flash_would(bundle):
    gate.check_flashes(bundle)
    inputs, scores_q15 = (read_vectors(bundle, member) for member in (SELFTEST_INPUTS, SELFTEST_SCORES))
    with pytest.raises(gate.GateError, match="no device would take it: failed its self-test"):
        gate.check_flashes(with_vectors(bundle, inputs, scores_q15[::-1]))
    with pytest.raises(gate.GateError, match="larger than a bundle may be"):
        gate.check_flashes(with_vectors(bundle, np.zeros(MAX_BYTES, np.uint8), scores_q15))


def test_quantize_writes_no_bundle_whose_self_test_input_leads_to_no_decision(
    scalpel_model, tmp_path, monkeypatch, refusal
):
    monkeypatch.setattr(StreamValidator, "selftest_inputs", lambda validator, _: 0 * validator._examples[:2])
    line = refusal("quantize", scalpel_model.run, "--out", tmp_path / "model.ewb")
    assert "no bundle was written, because no device would take it: its self-test input leads to no decision" in line
    assert not list(tmp_path.iterdir())


def test_quantize_fits_the_rule_to_the_reaction_that_is_asked_for(scalpel_model, bundle, tmp_path):
    wanted_ms = bundle.manifest.figures["quicker_rules"][-1]["reaction_ms"]
    edgewarden("quantize", scalpel_model.run, "--out", tmp_path / "m.ewb", "--reaction-ms", wanted_ms)
    assert read_bundle(tmp_path / "m.ewb").manifest.figures["reaction_ms"]["p95"] == wanted_ms
