"""Transfers that run at once share links. Sizes are large, so that latency hardly counts."""

import pytest

HEAD = "set init=warm launch=0us overlap_slowdown=1 nic_gbps=10\ngroup second = all\n"
TWO_GROUPS = "all_reduce 4GiB async=h {0}\nif both {{ all_reduce 4GiB group=second async=h {1} }}\nwait h"


def slowdown(lockstep, world, body, *settings):
    """How many times longer the run takes with `both=1` than with `both=0`."""
    schedule = f"world {world}\nparam both = 0\n{HEAD}{body}"
    flags = [f"--set={setting}" for setting in settings]
    alone, together = (lockstep.run("-", *flags, f"--set=both={n}", stdin=schedule)["total_us"] for n in (0, 1))
    return pytest.approx(together / alone, rel=0.01)


def message(sender, receiver, size="4GiB"):
    return (
        f"if rank == {sender} {{ send {size} to={receiver} async=h }}\n"
        f"if rank == {receiver} {{ recv {size} from={sender} async=h }}\n"
    )


def two_messages(first, second):
    return f"{message(*first)}if both {{\n{message(*second)}}}"


@pytest.mark.parametrize("settings", [[], ["gpus_per_node=1"], ["backend=gloo"], ["comm_scale=3"]], ids=str)
def test_two_collectives_on_the_same_links_take_twice_as_long(lockstep, settings):
    assert slowdown(lockstep, 4, TWO_GROUPS.format("", ""), *settings) == 2


@pytest.mark.parametrize("times", [("time=9s", "time=9s"), ("", "time=1s"), ("time=9s", "")])
def test_a_given_time_neither_suffers_nor_causes_sharing(lockstep, times):
    assert slowdown(lockstep, 2, TWO_GROUPS.format(*times), "gpus_per_node=1") == 1


def test_small_operations_overlap_their_latencies(lockstep):
    assert slowdown(lockstep, 8, TWO_GROUPS.format("", "").replace("4GiB", "4")) == 1


@pytest.mark.parametrize(("nics", "expected"), [(1, 2), (2, 1)])
def test_gpus_share_their_nic(lockstep, nics, expected):
    assert slowdown(lockstep, 4, two_messages((0, 2), (1, 3)), "gpus_per_node=2", f"nics_per_node={nics}") == expected


def test_opposite_directions_do_not_share(lockstep):
    assert slowdown(lockstep, 4, two_messages((0, 2), (3, 1)), "gpus_per_node=2", "nics_per_node=1") == 1


@pytest.mark.parametrize(("oversubscription", "expected"), [(1, 1), (1.5, 1.5), (2, 2)])
def test_an_oversubscribed_fabric_is_shared(lockstep, oversubscription, expected):
    cluster = ("gpus_per_node=1", "nics_per_node=1", "nodes_per_switch=2", f"oversubscription={oversubscription}")
    assert slowdown(lockstep, 4, two_messages((0, 2), (1, 3)), *cluster) == expected


def test_what_one_cannot_use_goes_to_the_other(lockstep):
    # Three send to rank 3, at a third each. That leaves two thirds of rank 0's NIC for its message to rank 4.
    crowd = "".join(message(sender, 3, "40GiB") for sender in range(3))
    schedule = f"world 5\nparam both = 0\n{HEAD}set gpus_per_node=1 nics_per_node=1\n"
    schedule += f"if both {{\n{crowd}}}\n{message(0, 4)}"
    alone, crowded = (lockstep.run("-", f"--set=both={n}", stdin=schedule)["ranks"][4]["comm_us"] for n in (0, 1))
    assert crowded / alone == pytest.approx(1.5, rel=0.01)


def test_a_late_transfer_shares_only_while_both_run(lockstep):
    body = "all_reduce 4GiB async=h\nif both { cpu 1ms; all_reduce 1GiB group=second async=h }\nwait h"
    assert slowdown(lockstep, 2, body, "gpus_per_node=1") == 1.25


def test_waiting_for_a_late_rank_takes_no_bandwidth(lockstep):
    late = "if rank == 1 { compute 3s stream=side }\nif both { all_reduce 4 group=second stream=side }\n"
    assert slowdown(lockstep, 2, f"{late}all_reduce 8GiB", "gpus_per_node=1") == 1


def test_sharing_can_make_the_watchdog_fire(lockstep):
    schedule = f"world 2\nparam both = 0\n{HEAD}set gpus_per_node=1 overlap=yes\n{TWO_GROUPS.format('', '')}"
    limit = f"--set=timeout={round(1.5 * lockstep.run('-', stdin=schedule)['total_us'])}us"
    assert lockstep.check("-", limit, stdin=schedule)["verdict"] == "ok"
    assert lockstep.check("-", limit, "--set=both=1", stdin=schedule)["findings"][0]["kind"] == "timeout"


def test_thousands_at_once_keep_the_links_total(lockstep):
    def total(option):
        body = f"for i in 1..6000 {{ cpu 1us; all_reduce (64MiB + 4KiB * i) {option} }}"
        return lockstep.run("-", stdin=f"world 2\nset backend=gloo\n{body}")

    at_once = total("async=h")
    assert at_once["total_us"] == pytest.approx(total("")["total_us"], rel=0.05)
    assert any("approximate" in note for note in at_once["notes"])
