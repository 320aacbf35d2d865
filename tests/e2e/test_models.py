"""Models of training loops: what goes wrong with them, how that is told and mended, and how long they take.

What they issue is held to PyTorch itself in tests/torch.
"""

import random

import pytest

from listing import issued

NET = """model net wrap=ddp {options} {{
  layer trunk count=3 params=30MiB buffers=1KiB forward=1ms backward=2ms
  layer extra params=1MiB forward=1ms backward=2ms {extra}
}}
"""
TRAIN = "repeat 2 { forward net; backward net }\n"
HEADS = """model net wrap=ddp {options} {{
  layer trunk params=8MiB backward=1ms
  any_order {{ layer a params={params} backward=1ms sync_bn=64; do {{ layer b params={params} sync_bn={b}; layer c }} }}
}}
"""
STREAMS = """model net wrap=ddp {{
  layer left params=1KiB backward=1ms stream=a grad_stream={}
  layer right params=1KiB backward=1ms stream=b grad_stream={}
}}
"""
FSDP = (
    "model net wrap=fsdp {} {{ layer block count=3 params=8MiB forward=1ms backward=2ms; layer extra params=1MiB }}\n"
)
ON_RANK_1 = "if rank == 1 {{ forward net {} }} else {{ forward net }}\nbackward net\n"


def net(options="", extra=""):
    return NET.format(options=options, extra=extra)


def heads(options="", params="4KiB", b=128):
    return HEADS.format(options=options, params=params, b=b)


def differs_on_rank_2(odd, usual):
    return f"if rank == 2 {{\n{odd}}} else {{\n{usual}}}\n"


def check(lockstep, body, *flags):
    return lockstep.check("-", *flags, stdin=f"world 4\n{body}")


# The schedule, its verdict, kind and culprits, words of its message or advice, and its first fix.
FAULTS = {
    "evaluating through the wrapper": (
        net() + TRAIN + "if rank == 0 { forward net no_grad eval }\nbarrier",
        ("fail", "op-mismatch", [0]),
        "rank 0's forward through the DDP wrapper broadcasts its buffers, which meets the barrier on ranks 1-3",
        "unwrapped",
    ),
    "SyncBatchNorm under no_grad": (
        net(extra="sync_bn=8") + TRAIN + "if rank == 0 { forward net no_grad unwrapped }",
        ("fail", "missing-collective", [0]),
        "Call model.eval()",
        "eval",
    ),
    "one batch more": (
        net() + "repeat (2 + (rank == 2)) {\n  forward net\n  backward net\n}\nbarrier",
        ("fail", "op-mismatch", [2]),
        "model.join()",
        "ddp_join",
    ),
    "SyncBatchNorm in a join": (
        net(extra="sync_bn=8") + "join net { repeat (3 - (rank == 2)) { forward net; backward net } }",
        ("fail", "op-mismatch", [2]),
        "join() stands in for DDP's own collectives and for no others",
        None,
    ),
    "a logged loss in a join": (
        net() + "join net { repeat (3 - (rank == 2)) { forward net; backward net; all_reduce 4 } }",
        ("fail", "size-mismatch", [2]),
        "such as an all_reduce of the loss",
        None,
    ),
    "another model on one rank": (
        differs_on_rank_2(net().replace("count=3", "count=2"), net()) + TRAIN,
        ("fail", "size-mismatch", [2]),
        "build this model differently",
        None,
    ),
    "another option on one rank": (
        differs_on_rank_2(net("find_unused_parameters"), net()) + TRAIN,
        ("fail", "size-mismatch", [2]),
        "build this model differently",
        None,
    ),
    "an unused layer of a model that is declared twice": (
        differs_on_rank_2(net(), net()) + ON_RANK_1.format("skip=extra") + TRAIN,
        ("fail", "missing-collective", [1]),
        "leaves out layer extra",
        "find_unused",
    ),
    "unused buckets that one rank skips": (
        net("find_unused_parameters skip_all_reduce_unused_params") + ON_RANK_1.format("skip=extra"),
        ("fail", "size-mismatch", [1]),
        "must leave the same parameters unused",
        "reduce_unused",
    ),
    "a static graph that is a bare switch": (
        net("static_graph") + TRAIN + ON_RANK_1.format("skip=extra") + TRAIN,
        ("fail", "missing-collective", [1]),
        "which static_graph forbids",
        "find_unused",
    ),
    "an unused layer": (
        net() + TRAIN + ON_RANK_1.format("skip=extra") + TRAIN,
        ("fail", "missing-collective", [1]),
        'line 7 leaves out layer extra, so DDP waits in vain for its gradient, and PyTorch raises "Expected to have',
        "find_unused",
    ),
    "an unused layer at the end": (
        net() + TRAIN + ON_RANK_1.format("skip=extra") + "barrier",
        ("fail", "op-mismatch", [1]),
        "leaves out layer extra",
        "find_unused",
    ),
    "a static graph that changes": (
        net("static_graph=yes") + TRAIN + ON_RANK_1.format("skip=extra") + TRAIN,
        ("fail", "missing-collective", [1]),
        "which static_graph forbids",
        "find_unused",
    ),
    "no_sync on one rank": (
        net() + TRAIN + ON_RANK_1.format("no_sync"),
        ("fail", "missing-collective", [1]),
        "use no_sync() on all alike",
        None,
    ),
    "a skipped backward": (
        net() + "repeat 2 { forward net; maybe 0.9 { backward net } }",
        ("may-fail", "op-mismatch", [1]),
        "agree on skipped steps",
        "agree",
    ),
    "a backward with no forward": (
        net("broadcast_buffers=no") + "if rank != 3 { forward net }\nbackward net",
        ("fail", "missing-collective", [3]),
        "has no graph",
        "every_rank",
    ),
    "wrapped on some ranks": (
        f"if rank != 2 {{\n{net()}}}",
        ("fail", "missing-collective", [2]),
        "Wrapping a model in DDP is a collective",
        None,
    ),
    "parallel heads": (heads() + TRAIN, ("may-fail", "size-mismatch", [1]), "parallel branches", "one_sync_bn"),
    "parallel heads of one width": (heads(b=64) + TRAIN, ("may-fail", "swapped", [1]), "layer b", "one_sync_bn"),
    "parallel heads with delayed reduction": (
        heads("reduce=after_backward") + TRAIN,
        ("may-fail", "size-mismatch", [1]),
        "Delaying DDP's all-reduce does not help",
        "one_sync_bn",
    ),
    "a bucket on either side of a layer's collective": (
        heads(params="2MiB", b=0) + TRAIN,
        ("may-fail", "size-mismatch", [1]),
        "moves among DDP's buckets",
        None,
    ),
    "a solver that iterates longer": (
        net(extra="{ on_backward { repeat (2 + (rank == 3)) { grad net layers=trunk } } }").replace(
            "buffers=1KiB", "sync_bn=4"
        )
        + TRAIN,
        ("fail", "size-mismatch", [3]),
        "SyncBatchNorm's all_reduce for layer trunk",
        None,
    ),
    "accumulators on two streams": (
        STREAMS.format("a", "b") + TRAIN,
        ("may-fail", "race", []),
        "before the gradient of layer right has been copied into it on stream b",
        "one_grad_stream",
    ),
    "evaluating through FSDP": (
        FSDP.format("") + TRAIN + "if rank == 0 { forward net no_grad eval }\nbarrier",
        ("fail", "op-mismatch", [0]),
        "rank 0's forward issues FSDP's all_gather for layer block",
        "every_rank",
    ),
    "a layer skipped under FSDP": (
        FSDP.format("") + ON_RANK_1.format("skip=extra"),
        ("fail", "size-mismatch", [1]),
        "run it on all",
        "every_layer",
    ),
    "experts without tokens": (
        "model net ep=world { layer moe experts=(rank * 1MiB) }\n" + ON_RANK_1.format("skip=moe"),
        ("fail", "missing-collective", [1]),
        "even with no tokens",
        "every_layer",
    ),
    "tensor parallelism with other inputs": (
        "model net tp=world { layer mlp tp_pairs=1 activations=(1MiB + (rank == 2) * 1KiB) }\nforward net",
        ("fail", "size-mismatch", [2]),
        "inputs of the same size",
        None,
    ),
    "an object collective on one rank": (
        "if rank == 0 { all_gather_object 1KiB }\nbarrier",
        ("fail", "op-mismatch", [0]),
        "inside an object collective",
        None,
    ),
    "DETAIL": (
        "set debug=detail\nif rank == 0 { all_reduce 4 }",
        ("fail", "missing-collective", [0]),
        "TORCH_DISTRIBUTED_DEBUG=DETAIL puts before the all_reduce",
        None,
    ),
}


@pytest.mark.parametrize("name", FAULTS)
def test_fault_is_told_in_the_users_words_and_mended(lockstep, name):
    body, expected, words, fix = FAULTS[name]
    answer = check(lockstep, body)
    finding = answer["findings"][0]
    assert (answer["verdict"], finding["kind"], finding["culprits"]) == expected
    assert words in f"{finding['message']} {finding['advice']}"
    assert fix is None or answer["fixes"][0]["name"] == fix


SOUND = {
    "evaluation whose broadcast meets the next forward": net()
    + TRAIN
    + "if rank == 0 { forward net no_grad eval }\n"
    + TRAIN,
    "unused layers that are looked for": net("find_unused_parameters=yes")
    + "repeat 3 { maybe 0.5 { forward net skip=extra } else { forward net }; backward net }",
    "static graphs that differ between ranks": net("static_graph=yes")
    + f"repeat 4 {{ {ON_RANK_1.format('skip=extra')} }}",
    "a join whose lengths change by epoch": net()
    + "for epoch in 0..3 { join net { repeat ((rank + epoch) % 3) { forward net; backward net } } }",
    "a join in each of two groups": "group half = split (rank % 2)\n"
    + net("group=half")
    + "join net { repeat rank { forward net; backward net } }",
    "a model of some ranks": "group pair = [1, 2]\n" + net("group=pair") + f"if 1 <= rank <= 2 {{ {TRAIN} }}",
    "PyTorch's own names": "group pair = split (rank / 2)\n"
    + net("process_group=pair forward_sync_buffers=no")
    + f"if rank < 2 {{ {TRAIN} }}\nif rank == 0 {{ forward net no_grad }}",
    "layers in another order on one rank": differs_on_rank_2(
        "model net { layer a; layer b { on_forward { barrier } } }\n",
        "model net { layer b { on_forward { barrier } }; layer a }\n",
    )
    + "forward net skip=b\nforward net skip=a",
    "SyncBatchNorm in one head": heads(b=0) + TRAIN,
    "side streams": STREAMS.format("main", "main") + TRAIN,
    "accumulators on one side stream": STREAMS.format("a", "a") + TRAIN,
    "FSDP that is still unsharded": FSDP.format("reshard_after_forward=no")
    + "forward net no_grad\nif rank == 0 { forward net no_grad }\nbarrier",
    "objects of different sizes": "if rank == 0 { all_gather_object 1MiB } else { all_gather_object (rank * 9) }",
    "a hook's loop inside others": "model net { layer a { on_forward { for i in 1..2 { all_reduce i } } } }\n"
    "if rank == 0 { for j in 7..8 { forward net } } else { repeat 2 { all_reduce 1; all_reduce 2 } }",
    "a pipeline by hand": "model net pp=world { layer a count=4 forward=1ms }\n"
    "if rank { recv 1MiB from=(rank - 1) }\nforward net\nif rank < 3 { send 1MiB to=(rank + 1) }",
}


@pytest.mark.parametrize("name", SOUND)
def test_sound_loop_raises_no_alarm(lockstep, name):
    answer = check(lockstep, SOUND[name])
    assert (answer["verdict"], answer["notes"]) == ("ok", [])


@pytest.mark.parametrize("seed", range(12))
def test_branches_are_left_in_order_only_where_no_order_fails(lockstep, seed):
    """An empty hook in another branch makes every order count, and changes no collective."""
    draw = random.Random(seed)
    layers = [f"layer l{i} params={draw.choice(['0', '600KiB', '1MiB', '30MiB'])}" for i in range(5)]
    layers[draw.randrange(1, 3)] += " sync_bn=8"
    options = draw.choice(["", "find_unused_parameters"])
    skip = f"skip=l{draw.choice([0, 3, 4])}" if options else ""

    def verdict(hook):
        text = "model net wrap=ddp {} {{ {}; any_order {{ do {{ {}; {} }}; {}; {}; layer idle {} }} }}\n"
        body = text.format(options, *layers, hook) + f"repeat 2 {{ forward net {skip}; backward net }}"
        return lockstep.check("-", "--no-fixes", stdin=f"world 2\n{body}")["verdict"]

    assert verdict("") == verdict("{ on_backward { cpu 1us } }")


def test_ranks_that_all_raise_are_told_of(lockstep):
    answer = check(lockstep, net() + "repeat 2 { forward net skip=extra; backward net }")
    assert answer["verdict"] == "ok"
    assert "on ranks 0-3, the forward at line 6 leaves out layer extra" in answer["notes"][0]


@pytest.mark.parametrize(
    ("body", "words"),
    [
        (net() + "thread t { forward net no_grad }; join t\n" + TRAIN, "Two threads run net's wrapper"),
        (heads(b=0) + TRAIN + "if rank == 0 { forward net no_grad eval }\nbarrier", "SyncBatchNorm but no buffers="),
    ],
)
def test_a_note_says_where_the_model_may_mislead(lockstep, body, words):
    assert words in " ".join(check(lockstep, body)["notes"])


def test_a_fix_under_which_all_ranks_raise_is_not_offered(lockstep):
    answer = check(
        lockstep, net() + "repeat 2 { maybe 0.1 { forward net skip=extra } else { forward net }; backward net }"
    )
    assert [fix["name"] for fix in answer["fixes"]] == ["find_unused", "every_layer"]


def test_own_group_keeps_buckets_apart_from_a_layers_collective(lockstep):
    body = heads(params="2MiB", b=0).replace("sync_bn=64", "{ on_backward { all_to_all 1MiB } }") + TRAIN
    assert {"own_group", "delay_reduction"} <= {
        fix["name"] for fix in check(lockstep, body, "--set", "overlap=yes")["fixes"]
    }


def test_finding_points_at_the_users_own_line(lockstep):
    body = net() + 'if rank == 0 { forward net no_grad at="train.py:12" }\nbarrier'
    site = check(lockstep, body)["findings"][0]["sites"][0]
    assert (site["file"], site["line"], site["ranks"]) == ("train.py", 12, [0])


def sizes_of_last_buckets(lockstep, options, *flags):
    body = f"world 2\nmodel net wrap=ddp {options} {{ layer a count=20 params=2MiB }}\n{TRAIN}"
    operations = issued(lockstep, body, *flags)[0]
    last_other = max(at for at, each in enumerate(operations) if each.kind != "all_reduce")
    return [each.size / 2**20 for each in operations[last_other + 1 :]]


@pytest.mark.parametrize(
    ("options", "setting", "sizes"),
    [
        ("", "torch=2.13", [2, 26, 12]),
        ("bucket_cap_mb=15", "torch=2.4", [16, 16, 8]),
        ("bucket_cap_mb=15", "torch=2.3", [2, 16, 16, 6]),
        ("bucket_cap_mb=15", "bucket_cap=20MiB", [20, 20]),
        ("comm_hook=bf16", "torch=2.13", [1, 13, 6]),
    ],
)
def test_buckets(lockstep, options, setting, sizes):
    assert sizes_of_last_buckets(lockstep, options, "--set", setting) == sizes


def test_bucket_cap_and_compression_move_a_step(lockstep):
    body = """world 16
        set init=warm
        model net wrap=ddp { layer a count=20 params=50MiB forward=1ms backward=2ms }
        repeat 5 { step { forward net; backward net; sync } }"""

    def step(*settings):
        return lockstep.run("-", *[f"--set={each}" for each in settings], stdin=body)["step_us"]

    assert step() < step("bucket_cap=1GiB", "compression=fp16") < step("bucket_cap=1GiB")


FREE = "set init=warm launch=0 comm_scale=0 overlap_slowdown=1\n"


@pytest.mark.parametrize(
    ("schedule", "chunks", "torch"),
    [
        ("gpipe", 1, "2.13"),
        ("1f1b", 1, "2.13"),
        ("1f1b", 1, "2.8"),
        ("interleaved", 2, "2.13"),
        ("interleaved", 4, "2.13"),
    ],
)
@pytest.mark.parametrize(("ranks", "microbatches"), [(2, 6), (4, 8), (8, 8)])
def test_bubble_is_the_textbooks(lockstep, schedule, chunks, ranks, microbatches, torch):
    body = f"""world {ranks}\n{FREE}set torch={torch}
        model net pp=world stages_per_rank={chunks} activations=1KiB {{
          layer block count={4 * ranks} forward=1ms backward=2ms
        }}
        pipeline net schedule={schedule} microbatches={microbatches}"""
    work = 12_000 * microbatches
    assert lockstep.run("-", stdin=body)["total_us"] == pytest.approx(
        work * (1 + (ranks - 1) / (chunks * microbatches))
    )


def test_parallel_branches_on_streams_overlap_and_layers_in_a_row_do_not(lockstep):
    def total(block):
        layers = "layer a forward=1ms backward=2ms stream=a; layer b forward=1ms backward=2ms stream=b"
        body = f"world 1\n{FREE}model net {{ {block} {{ {layers} }} }}\nforward net; backward net"
        return lockstep.run("-", stdin=body)["total_us"]

    assert (total("any_order"), total("do")) == (3000, 6000)


def test_checkpoint_runs_the_forward_again(lockstep):
    body = f"world 1\n{FREE}model net {{ layer a count=2 forward=1ms backward=2ms checkpoint=yes }}\n{TRAIN}"
    assert lockstep.run("-", stdin=body)["total_us"] == 16_000


def test_fsdp_hides_gathers_only_where_it_prefetches(lockstep):
    def step(prefetch):
        body = f"""world 8
            set init=warm
            model net wrap=fsdp backward_prefetch={prefetch} {{
              layer a count=8 params=1GiB forward=20ms backward=40ms
            }}
            repeat 3 {{ step {{ forward net; backward net; sync }} }}"""
        return lockstep.run("-", stdin=body)["step_us"]

    assert 480_000 < step(1) < step(0)


def test_shrunk_model_fails_alike(lockstep, tmp_path):
    small = tmp_path / "small.sched"
    lockstep("shrink", "examples/tutorial/evaluate_on_rank0.sched", "-o", small)
    assert "forward through the DDP wrapper" in lockstep.check(small)["findings"][0]["message"]
    assert "compute" not in small.read_text()


def test_mesh_has_its_last_dimension_innermost(lockstep):
    body = "world 12\nmesh a=2 _=-1 c=2\nmodel net { }\nall_reduce 4 group=a\nall_reduce 4 group=c"
    assert [each.ranks for each in issued(lockstep, body)[3]] == [(3, 9), (2, 3)]


def random_job(draw):
    """Every rank runs the same loop, so nothing can go wrong."""
    pp, dp, tp = (draw.choice([1, 2]) for _ in range(3))
    wrap = draw.choice(["none", "ddp", "fsdp"])
    options = {
        "none": [""],
        "ddp": ["", "find_unused_parameters", "static_graph", "reduce=after_backward", "bucket_cap_mb=1"],
        "fsdp": ["", "reshard_after_forward=no", "forward_prefetch=2", "backward_prefetch=3", "reduce=after_backward"],
    }[wrap]
    extras = ["sync_bn=8", "buffers=1KiB", "stream=s", "checkpoint=yes", "tp_pairs=2", "experts=1MiB"]
    extras.append("{ on_backward { repeat 2 { all_reduce 8 group=dp } } }")
    layers = [
        f"layer l{i} count=2 params={draw.randint(0, 2)}MiB forward=1ms backward=1ms..2ms "
        + " ".join(each for each in extras if draw.random() < 0.25)
        for i in range(draw.randint(2, 4))
    ]
    chunks = draw.choice([1, 2]) if pp > 1 else 1
    order = "interleaved" if chunks > 1 else draw.choice(["gpipe", "1f1b", "interleaved"])
    calls = [f"pipeline net schedule={order} microbatches=4 {mode}" for mode in ("", "no_grad eval")]
    if pp == 1:
        calls += ["forward net; backward net", "forward net no_sync; backward net", "forward net no_grad"]
    groups = "group=dp tp=tp pp=pp ep=tp edp=dp"
    return f"""world {pp * dp * tp}
        set torch={draw.choice(["2.3", "2.9", "2.13"])} backend={draw.choice(["nccl", "gloo"])}
        set init={draw.choice(["lazy", "warm", "eager"])} debug={draw.choice(["off", "off", "detail"])}
        mesh pp={pp} dp={dp} tp={tp}
        model net wrap={wrap} {draw.choice(options)} {groups} stages_per_rank={chunks} activations=2MiB {{
          {"; ".join(layers)}
        }}
        repeat 2 {{ {"; ".join(draw.choice(calls) for _ in range(3))} }}"""


@pytest.mark.parametrize("seed", range(40))
def test_random_composition_is_sound(lockstep, seed):
    assert lockstep.check("-", stdin=random_job(random.Random(seed)))["verdict"] == "ok"


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("forward nett", "no model 'nett' is declared above"),
        ("model wrap=ddp { }", "the model's name before its options"),
        ("model m wrap=zero { }", "wrap= takes none, ddp or fsdp"),
        ("model m static_graph=yes { }", "'static_graph' needs wrap=ddp"),
        ("model m wrap=ddp find_unused_params=yes { }", "did you mean 'find_unused_parameters'"),
        ("model m wrap=ddp bucket_cap_mb=25MiB { }", "counts in MiB"),
        ("model m { }; model m { }", "already a model 'm'"),
        ("model m { }; if rank { model m { } }", "already a model 'm'"),
        ("if rank { model m wrap=ddp { } } else { model m wrap=ddp { } }; join m { }", "declared only once"),
        ("model m wrap=ddp group=world process_group=world { }", "'group' is given twice"),
        ("model m wrap=fsdp reshard_after_forward=2 { }", "smaller group is not modelled"),
        ("model m wrap=ddp pp=world { layer a count=4 }", "has ranks of different stages"),
        ("repeat 2 { model m { } }", "inside a loop"),
        ("model m { compute 1ms }", "expected a layer or an any_order"),
        ("model m { layer a; layer a }", "already a layer 'a'"),
        ("model m { layer a params=(rank * 1MiB) }", "must be a constant"),
        ("model m { layer a forward=5 }", "expected a time"),
        ("model m { layer a count=100000 }", "a model can have 65536 layers"),
        ("model m { layer a tp_pairs=1 }", "needs tp=GROUP"),
        ("model m { layer a { on_backward { grad m } } }; forward m; backward m", "the layer whose hook it is in"),
        ("model m { layer a { on_forward { forward m } } }", "only 'grad'"),
        ("model m { layer a }; forward m skip=b", "no layer 'b' of 'm'"),
        ("model m { layer a }; join m { }", "join needs wrap=ddp"),
        ("model m wrap=ddp { }; join m { maybe 0.5 { forward m } }", "cannot be left to chance"),
        ("model m wrap=fsdp { }; forward m unwrapped", "no forward goes around it"),
        ("model m pp=world { layer a count=3 }", "3 layers are too few for 4 stages"),
        ("model m pp=world { layer a count=4; layer b stage=0 }", "a layer before it is in a later one"),
        ("model m pp=world { layer a count=4 }; pipeline m microbatches=4", "needs activations=SIZE"),
        ("model m pp=world { layer a count=4 }; pipeline m microbatches=3", "at least as many microbatches"),
        ("model m pp=world { layer a count=4 }; pipeline m microbatches=99999999", "which is the limit"),
        ("group g = split (rank / 3); model m wrap=fsdp group=g { layer a params=8 }; forward m", "all of one size"),
        ("model m { }; thread t { forward m }; join t; backward m", "needs its backward in that thread"),
        ("mesh x=3 y=-1", "does not divide the world's 4"),
        ("mesh x=2 y=4", "make 8 ranks"),
        ("gather_object 1KiB", "expected root=RANK"),
    ],
)
def test_bad_model_is_refused_with_its_place(lockstep, body, message):
    error = lockstep.refuse("check", "-", stdin=f"world 4\n{body}")
    assert message in error
    assert error.startswith("<stdin>:2:")
