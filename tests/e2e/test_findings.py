"""What findings about schedules say, beyond their kind and culprits."""

import pytest

EXCHANGE = "world 2\nsend 3MiB to=(1 - rank) async=h\nrecv 3MiB from=(1 - rank) async=h\nwait h\n"
TWO_GROUPS = """world 2
set init=warm
group a = all; group b = all
if rank == 0 { all_reduce 4 group=a async=h; all_reduce 4 group=b async=h }
else { all_reduce 4 group=b async=h; all_reduce 4 group=a async=h }
"""
CONNECTING = """world 2
set p2p_buffer=1KiB
barrier
if rank == 0 { batch { send 4 to=1 }; barrier }
else { barrier; batch { recv 4 from=0 } }
"""


def first_finding(lockstep, text, *flags):
    return lockstep.check("-", *flags, stdin=text)["findings"][0]


@pytest.mark.parametrize(
    ("text", "setting"),
    [
        ("set init=warm\n" + EXCHANGE, "p2p_buffer=3MiB"),
        (TWO_GROUPS, "overlap=yes"),
        (CONNECTING, "init=warm"),
        ("world 2\nset torch=2.4 set_device=no init=warm\nbarrier\n", "set_device=yes"),
        ("world 2\nset timeout=1s\nbarrier\nif rank == 0 { cpu 0s..2.5s }\nbarrier\n", "timeout=3s"),
    ],
)
def test_the_named_setting_rules_a_may_fail_out(lockstep, text, setting):
    answer = lockstep.check("-", stdin=text)
    assert answer["verdict"] == "may-fail"
    assert answer["findings"][0]["open_point"]
    assert answer["findings"][0]["setting"] == setting
    assert lockstep.check("-", *(f"--set={each}" for each in setting.split()), stdin=text)["verdict"] == "ok"


def test_a_cycle_lists_every_edge_and_no_bystander(lockstep):
    ring = "world 5\nif rank < 4 { recv 4 from=((rank + 1) % 4); send 4 to=((rank - 1) % 4) }\nbarrier\n"
    finding = first_finding(lockstep, ring, "--set=init=warm")
    assert [(edge["ranks"], edge["waits_for"]) for edge in finding["edges"]] == [([r], [(r + 1) % 4]) for r in range(4)]
    assert finding["waiting"] == [0, 1, 2, 3]


def test_a_timeout_blames_the_rank_behind_the_last_to_come(lockstep):
    chain = """world 3
    set init=warm timeout=10s
    group a = [0, 1]; group b = [1, 2]
    if rank == 0 { cpu 30s; barrier group=a }
    if rank == 1 { cpu 1s; barrier group=a; barrier group=b }
    if rank == 2 { barrier group=b }
    """
    finding = first_finding(lockstep, chain)
    assert (finding["kind"], finding["group"], finding["culprits"]) == ("timeout", "b", [0])
    assert finding["timeout_needed_us"] == 31e6


def test_a_message_to_the_wrong_peer_blames_its_sender(lockstep):
    text = "world 3\nset init=warm\nif rank == 0 { send 4 to=2 }\nif rank == 1 { recv 4 from=0 }\n"
    findings = lockstep.check("-", stdin=text)["findings"]
    assert [(f["kind"], f["culprits"]) for f in findings] == [("p2p-unmatched", [0])]


def test_an_early_hang_in_a_long_loop_is_found_without_issuing_it_all(lockstep):
    text = "world 64\nfor i in 1..100000 { all_reduce (4 + (rank == 9 and i == 2)) }\n"
    assert lockstep.check("-", "--no-fixes", stdin=text)["findings"][0]["culprits"] == [9]


def test_pausing_a_host_changes_no_time(lockstep):
    # The side stream's kernel is issued far beyond any window, and yet starts at once.
    text = "world 512\nset launch=0us\nrepeat 200 { compute 1ms }\ncompute 150ms stream=side\n"
    assert lockstep.run("-", stdin=text)["total_us"] == 200_000


def test_compute_slows_only_while_communication_runs(lockstep):
    text = "world 2\nset init=warm launch=0us overlap_slowdown=2\nall_reduce 4 time=10ms async=h\ncompute 20ms\n"
    assert lockstep.run("-", stdin=text)["total_us"] == 25_000


def test_the_seed_decides_drawn_times(lockstep):
    totals = [lockstep.run("-", "--seed", seed, stdin="world 1\ncpu 2ms..8ms\n")["total_us"] for seed in (1, 1, 2)]
    assert totals[0] == totals[1] != totals[2]
    assert all(2000 <= total <= 8000 for total in totals)


def test_a_whole_node_is_named(lockstep, tmp_path):
    text = "world 12\nif rank / 4 != 1 { barrier }\n"
    assert "node 1" in lockstep.check("-", "--set=gpus_per_node=4", stdin=text)["notes"][0]
    hosts = tmp_path / "hosts"
    for lines in ("a slots=4\r\nb slots=4\r\nc slots=4\r\n", "# nodes\na\nb\nc\n", "a:4\nb:4\nc:4"):
        hosts.write_text(lines)
        answer = lockstep.check("-", "--hostfile", hosts, stdin=text)
        assert answer["findings"][0]["hosts"] == ["b"]
        assert "exactly one node: b" in answer["notes"][0]
    hosts.write_text("a slots=4\n")
    assert "no host for rank 4" in lockstep.refuse("check", "-", "--hostfile", hosts, stdin=text)


def test_a_timeout_does_not_hide_the_hang_after_it(lockstep):
    text = "world 4\nset init=warm\nif rank == 0 { cpu 20min }\nbarrier\nall_reduce (4 + 4 * (rank == 0))\n"
    assert [f["kind"] for f in lockstep.check("-", stdin=text)["findings"]] == ["timeout", "size-mismatch"]


def test_no_setting_is_named_where_none_would_help(lockstep):
    text = """world 3
    set init=warm
    if rank == 0 { recv 4 from=1 }
    broadcast 1GiB root=2
    if rank == 1 { send 4 to=0 }
    """
    finding = first_finding(lockstep, text)
    assert finding["open_point"]
    assert finding["setting"] is None


@pytest.mark.parametrize(
    "body",
    [
        "world 128; group pair = split (rank / 2); if rank / 2 == 5 { cpu 1s..10.2min }; barrier group=pair",
        "world 2; if rank == 0 { compute 1s..10.5min; cpu 1s..10.5min } else { cpu 9min }; all_reduce 4",
        "world 4; repeat 5 { cpu 1s..11min; barrier }",
    ],
)
def test_a_timeout_that_only_extreme_draws_reach(lockstep, body):
    answer = lockstep.check("-", "--set=init=warm", "--budget=0.005", stdin=body)
    assert (answer["verdict"], answer["findings"][0]["kind"]) == ("may-fail", "timeout")


def test_ranks_that_draw_alike_are_not_culprits(lockstep):
    assert first_finding(lockstep, "world 4; set init=warm; cpu 1s..11min; barrier")["culprits"] == []


def test_a_ring_of_sends_alone_is_one_finding(lockstep):
    findings = lockstep.check("-", stdin="world 64; send 4 to=((rank + 1) % world)")["findings"]
    assert [(f["kind"], f["culprits"], len(f["waiting"])) for f in findings] == [("p2p-unmatched", [], 64)]


def test_a_version_in_a_parameter_is_not_a_number(lockstep):
    text = (
        "world 2; param v = 2.10; set torch=v init=eager; if rank == 0 { batch { send 4 to=1 } } else { recv 4 from=0 }"
    )
    assert lockstep.check("-", stdin=text)["verdict"] == "ok"
    assert lockstep.check("-", "--set=v=2.1", stdin=text)["verdict"] == "fail"


@pytest.mark.parametrize("lines", ["node[01-02]\n", "a,b\n", "a\nb\nc\nd\ne\n"])
def test_a_host_file_is_not_guessed_at(lockstep, tmp_path, lines):
    (tmp_path / "hosts").write_text(lines)
    assert "slots=N" in lockstep.refuse("check", "-", "--hostfile", tmp_path / "hosts", stdin="world 4")


def test_messages_and_collectives_have_buffers_of_their_own(lockstep):
    text = """world 2
    set init=eager
    if rank == 1 { reduce 4 root=0; repeat 9 { send 4 to=0 } }
    else { repeat 9 { recv 4 from=1 }; reduce 4 root=0 }
    """
    assert lockstep.check("-", stdin=text)["verdict"] == "may-fail"
