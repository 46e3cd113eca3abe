"""Answering an alarm on the board itself, with no broker."""

from tests.support.file_rig import FileRig
from tests.support.processes import edgewarden, wait_for

HORN = "GPIO22"


def test_an_alarm_is_acknowledged_shelved_and_reset(tmp_path, refusal):
    rig = FileRig(tmp_path, f'{{name="cut", source="file:fault.wav", horn_pin="{HORN}"}}')
    here = ("--config", rig.config)
    assert "is not running" in refusal("ack", *here)
    with rig.device():
        rig.wait(kind="alarm")
        assert edgewarden("ack", *here, "--by", "Kim") == "Acknowledged: cut.\n"
        rig.wait(kind="ack", by="Kim")
        wait_for(lambda: rig.levels(HORN)[-2:] == [True, False])
        assert edgewarden("shelve", *here, "--minutes", 5) == "Shelved: cut for 5 minutes.\n"
        edgewarden("reset", *here)
        rig.wait(kind="reset")
        assert "has no monitor 'drill'" in refusal("ack", *here, "--monitor", "drill")


def test_a_forgotten_name_does_not_fall_back_to_this_board(refusal):
    assert "name the device" in refusal("reset", "--broker", "mqtt://127.0.0.1:1")
    assert "needs --broker" in refusal("reset", "cart")
