from datetime import time

import pytest

from wild_client.backoff import Backoff
from wild_client.home import Credentials, Home
from wild_client.manners import TEMPLATE, Limits, read_limits, reason_to_rest
from wild_shared.errors import InputError
from wild_shared.protocol.pacing import Bucket


@pytest.mark.parametrize(
    ("hours", "working"),
    [
        ([], [0, 7, 12, 22]),
        (["22:00-07:00"], [0, 22]),
        (["07:00-12:00", "20:00-24:00"], [7, 22]),
        (["00:00-00:00"], [0, 7, 12, 22]),
    ],
)
def test_work_keeps_to_the_hours_given_also_across_midnight(hours, working):
    limits = Limits(hours=hours)

    assert [h for h in (0, 7, 12, 22) if not reason_to_rest(limits, time(h), paused=False, unplugged=False)] == working


def test_only_the_house_and_those_who_choose_to_work_on_battery():
    def rests(limits):
        return bool(reason_to_rest(limits, time(12), paused=False, unplugged=True))

    assert [rests(Limits()), rests(Limits(on_battery=True))] == [True, False]
    assert [rests(Limits().for_the_house()), rests(Limits(on_battery=False).for_the_house())] == [False, True]


def test_every_line_of_the_template_is_a_setting_that_can_be_switched_on(tmp_path):
    settings = [line[2:] for line in TEMPLATE.splitlines() if " = " in line]
    (tmp_path / "config.toml").write_text("\n".join(settings))

    assert read_limits(tmp_path / "config.toml").model_fields_set == set(Limits.model_fields)


@pytest.mark.parametrize(
    "line", ["cores = 0", "core = 2", 'hours = ["9-17"]', "monthly_gb = nan", "disk_gb = ", "\xff"]
)
def test_a_bad_line_in_the_limits_names_the_file(tmp_path, line):
    (tmp_path / "config.toml").write_bytes(line.encode("latin-1"))

    with pytest.raises(InputError, match=r"config\.toml.*correct or remove"):
        read_limits(tmp_path / "config.toml")


def test_a_stored_token_goes_only_to_the_coordinator_that_issued_it(tmp_path):
    home = Home(tmp_path)
    home.remember(Credentials(server="http://127.0.0.1:1", token="secret"))

    assert home.credentials(None, None).token == home.credentials("http://127.0.0.1:1/", None).token == "secret"
    with pytest.raises(InputError, match="no token for"):
        home.credentials("http://127.0.0.1:2", None)


def test_downloads_are_counted_across_restarts_and_anew_each_month(tmp_path):
    home = Home(tmp_path)
    home.count_download(123)
    home.save_usage()
    assert Home(tmp_path).downloaded == 123
    (tmp_path / "usage.json").write_text('{"month": "2001-01", "size": 123}')

    assert Home(tmp_path).downloaded == 0


def test_a_bucket_lets_a_burst_through_and_then_keeps_the_rate():
    bucket = Bucket(burst_s=1, clock=lambda: 0)

    assert [bucket.delay(50, rate=100) for _ in range(5)] == [0, 0, 0.5, 1, 1.5]


def test_pauses_double_up_to_a_limit_and_differ():
    backoff = Backoff(1, 8)
    pauses = [backoff.pause() for _ in range(6)]

    assert all(most / 2 <= pause <= most for pause, most in zip(pauses, [1, 2, 4, 8, 8, 8], strict=True))
    assert len(set(pauses[3:])) == 3
