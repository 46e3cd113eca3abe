"""What makes a data set another one, so that its training starts afresh."""

from training.folders import fingerprint


def test_a_corrected_label_makes_it_another_training_and_a_log_does_not(tmp_path):
    (tmp_path / "a.txt").write_text("stable")
    before = fingerprint([tmp_path])
    (tmp_path / "nohup.out").write_text("Training")
    assert fingerprint([tmp_path]) == before
    (tmp_path / "a.txt").write_text("chatter")
    assert fingerprint([tmp_path]) != before
