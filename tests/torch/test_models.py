"""Holds what each model issues to what PyTorch issues on Gloo, operation by operation and rank by rank."""

import pickle
import runpy
from pathlib import Path

import pytest

HERE = Path(__file__).parent
PROGRAM = HERE / "programs/models.py"
LISTING = runpy.run_path(str(HERE.parent / "e2e/listing.py"))
EXCHANGE = "{ on_forward { all_reduce 12 }; on_backward { all_reduce 20 } }"
STEPS = ["", "", "", ""]


def really_issued(recording, rank):
    return [
        LISTING["Issued"](
            each["is"],
            each.get("bytes", 0),
            each.get("dtype", "float32"),
            each.get("op", "sum"),
            each.get("root", each.get("peer")),
            tuple(each["ranks"]),
        )
        for each in recording.operations(rank)
    ]


@pytest.fixture
def hold(lockstep, record):
    def run(schedule, world, *args, part=lambda operations: operations):
        schedule = f"world {world}\nset backend=gloo torch=2.13\n{schedule}"
        recording = record(PROGRAM, world, *args)
        assert recording.statuses == [0] * world, recording.output(0)
        for rank, predicted in enumerate(LISTING["issued"](lockstep, schedule)):
            assert predicted
            assert part(predicted) == part(really_issued(recording, rank)), f"rank {rank}"
        assert lockstep.check("-", stdin=schedule)["verdict"] == "ok"

    return run


def calls(script):
    lines = []
    for words in script:
        lines.append("forward net " + words.replace("skip", "skip=l").replace("alone", ""))
        lines += [] if "no_grad" in words or "alone" in words else ["backward net"]
    return "\n".join(lines)


def by_rank(scripts):
    return "\n".join(f"if rank % {len(scripts)} == {i} {{\n{calls(script)}\n}}" for i, script in enumerate(scripts))


def model(wrap, width, options):
    own = {key: value for key, value in options.items() if key not in ("join", "reentrant") and not key[-1].isdigit()}
    checkpoint = {None: "no", False: "yes", True: "reentrant"}[options.get("reentrant")]
    layers = [
        f"layer l{i} params={4 * width * width} checkpoint={checkpoint}"
        + (f" buffers={4 * width} counters=1" if options.get(f"buffers{i}") else "")
        + (f" {EXCHANGE}" if options.get(f"exchange{i}") else "")
        for i in range(5)
    ]
    head = " ".join(f"{key}={value}" for key, value in own.items())
    return "\n".join([f"model net wrap={wrap} {head} {{", *layers, "}\n"])


BUFFERS = {"buffers1": True, "buffers3": True}
SMALL_BUCKETS = {"bucket_cap_mb": 0.002, "exchange2": True}
SKIPS_UNUSED = {"find_unused_parameters": True, "skip_all_reduce_unused_params": True, "bucket_cap_mb": 0.0005}
EVALUATING = ["", "no_grad eval", "no_grad eval", "", "eval", "eval", "no_grad unwrapped", ""]
DDP = {
    "usual buckets": (400, {"exchange2": True}, [STEPS]),
    "bucket_cap_mb": (16, SMALL_BUCKETS, [STEPS]),
    "buffers": (16, BUFFERS, [EVALUATING]),
    "broadcast_buffers": (16, {**BUFFERS, "broadcast_buffers": False}, [EVALUATING]),
    "forward_sync_buffers": (16, {**BUFFERS, "forward_sync_buffers": False}, [EVALUATING]),
    "skip_all_reduce_unused_params": (16, SKIPS_UNUSED, [["skip4", "", "skip3"]]),
    "init_sync": (16, {**BUFFERS, "init_sync": False}, [STEPS]),
    "no_sync": (16, {**BUFFERS, **SMALL_BUCKETS}, [["no_sync", "no_sync", "", "no_sync", "no_sync", ""]]),
    "forward without backward": (16, BUFFERS, [["", "alone", "no_sync", "no_sync", "unwrapped", ""]]),
    "find_unused_parameters": (400, {"find_unused_parameters": True, "exchange2": True}, [["", "skip4", "skip0"]]),
    "unused on one rank": (16, {"find_unused_parameters": True, "bucket_cap_mb": 0.002}, [["skip3"] * 3, [""] * 3]),
    "static_graph": (16, {**SMALL_BUCKETS, "static_graph": True}, [STEPS]),
    "static_graph with unused": (16, {**SMALL_BUCKETS, "static_graph": True}, [["skip3"] * 4]),
    "comm_hook": (16, {**SMALL_BUCKETS, "comm_hook": "fp16"}, [STEPS]),
    "checkpoint": (16, {**SMALL_BUCKETS, "reentrant": False}, [STEPS]),
    "reentrant checkpoint": (16, {**SMALL_BUCKETS, "reentrant": True}, [STEPS]),
}


@pytest.mark.parametrize("name", DDP)
def test_ddp(hold, name):
    width, options, scripts = DDP[name]
    hold(model("ddp", width, options) + by_rank(scripts), 2, "ddp", width, options, scripts)


JOINS = {
    "buffers": ({**BUFFERS, "bucket_cap_mb": 0.002}, [[""] * 3, [""] * 4, [""]]),
    "no batch at all": ({"bucket_cap_mb": 0.002}, [[""] * 3, [""] * 2, []]),
    "no_sync": ({**BUFFERS, "find_unused_parameters": True}, [["no_sync", ""] * 2, ["no_sync", ""], ["no_sync", ""]]),
}


@pytest.mark.parametrize("name", JOINS)
def test_join(hold, name):
    options, scripts = JOINS[name]
    schedule = model("ddp", 16, options) + f"repeat 2 {{ join net {{\n{by_rank(scripts)}\n}} }}\nforward net no_grad"
    hold(schedule, 3, "ddp", 16, {**options, "join": True}, scripts)


RAISING = {
    "Expected to have finished reduction in the prior iteration": ({}, ["skip4", ""]),
    "Your training graph has changed in this iteration": ({"static_graph": True}, ["skip4", "skip4", ""]),
    "Expected to mark a variable ready only once": ({"find_unused_parameters": True, "reentrant": True}, [""]),
}


@pytest.mark.parametrize("error", RAISING)
def test_pytorch_raises_what_the_model_says(lockstep, record, error):
    options, script = RAISING[error]
    recording = record(PROGRAM, 2, "ddp", 16, options, [script])
    assert error in recording.output(0) + recording.output(1)
    assert error in " ".join(lockstep.check("-", stdin=f"world 2\n{model('ddp', 16, options)}{calls(script)}")["notes"])


def test_delayed_reduction(hold):
    def after_construction(operations):
        return operations[[each.kind for each in operations].index("barrier") :]

    schedule = model("ddp", 16, {"reduce": "after_backward"}) + f"barrier\n{calls(STEPS[:3])}\nbarrier"
    hold(schedule, 2, "delayed", part=after_construction)


FSDP = {
    "usual": ({}, ["", "no_grad eval", "", "skip1"]),
    "no resharding": ({"reshard_after_forward": False}, ["", "no_grad", "no_grad", "", ""]),
    "prefetch": ({"forward_prefetch": 2, "backward_prefetch": 2}, ["", ""]),
    "no_sync": ({}, ["no_sync", ""]),
    "mixed precision": ({"param_dtype": "bfloat16", "reduce_dtype": "float32"}, [""]),
    "checkpoint": ({"reentrant": False}, ["", ""]),
}


@pytest.mark.parametrize("name", FSDP)
def test_fsdp(hold, name):
    options, script = FSDP[name]
    hold(model("fsdp", 16, {**options, "exchange2": True}) + calls(script), 2, "fsdp", options, script)


def test_hybrid_sharding(hold):
    schedule = "mesh outer=2 inner=2\n" + model("fsdp", 16, {"group": "inner", "replicate": "outer", "exchange2": True})
    hold(schedule + calls(["no_sync", "", ""]), 4, "fsdp", {"replicate": True}, ["no_sync", "", ""])


def test_grad_looping_inside_a_backward(hold):
    schedule = f"""
        model inner {{ layer exchange {EXCHANGE} }}
        model net wrap=ddp {{
          layer first params=1MiB
          layer implicit {{ on_forward {{ forward inner }}; on_backward {{ repeat 3 {{ grad inner }} }} }}
          layer last params=1MiB
        }}
        repeat 2 {{ forward net; backward net }}"""
    hold(schedule, 2, "nested_grad")


def test_sync_batch_norm(hold):
    schedule = "model net wrap=ddp { layer block count=3 params=1MiB sync_bn=512 }\n" + calls(["", "", "no_grad"])
    hold(schedule, 2, "sync_batch_norm")


@pytest.mark.parametrize("sequence_parallel", [False, True])
def test_tensor_parallelism(hold, sequence_parallel):
    layers = "layer block count=2 params=4KiB tp_pairs=2 activations=256"
    schedule = f"model net tp=world sequence_parallel={sequence_parallel} {{ {layers} }}\n{calls([''])}"
    hold(schedule, 2, "tensor_parallel", sequence_parallel)


def test_experts(hold):
    layers = "layer first params=1KiB; layer moe params=2KiB experts=256; layer last params=1KiB"
    hold(f"model net wrap=ddp ep=world {{ {layers} }}\n{calls(['', ''])}", 2, "experts")


@pytest.mark.parametrize(
    ("shape", "schedule", "chunks", "microbatches", "wrap"),
    [
        ((3, 1, 1), "gpipe", 1, 4, "none"),
        ((4, 1, 1), "1f1b", 1, 6, "none"),
        ((3, 1, 1), "interleaved", 2, 6, "none"),
        ((2, 2, 1), "1f1b", 1, 3, "ddp"),
        ((2, 2, 1), "gpipe", 1, 3, "fsdp"),
        ((2, 2, 1), "interleaved", 4, 4, "fsdp"),
        ((2, 2, 2), "1f1b", 1, 4, "fsdp"),
    ],
)
def test_pipeline(hold, shape, schedule, chunks, microbatches, wrap):
    size = "params=2KiB tp_pairs=1" if shape[2] > 1 else "params=1KiB"
    text = f"""
        mesh pp={shape[0]} dp={shape[1]} tp={shape[2]}
        model net wrap={wrap} group=dp pp=pp tp=tp stages_per_rank={chunks} activations=256 {{
          layer block count={2 * shape[0] * chunks} {size}
        }}
        repeat 2 {{ pipeline net schedule={schedule} microbatches={microbatches} }}"""
    hold(text, shape[0] * shape[1] * shape[2], "pipeline", shape, schedule, chunks, microbatches, wrap)


def test_object_collectives(hold):
    largest = len(pickle.dumps("x" * 300))
    schedule = f"""
        all_gather_object ({largest} - 200 + 100 * rank)
        gather_object ({largest} - 200 + 100 * rank) root=1
        broadcast_object_list {largest} root=1
        scatter_object_list {largest} root=0
        if rank == 0 {{ send_object_list {largest} to=1 }} else if rank == 1 {{ recv_object_list {largest} from=0 }}"""
    hold(schedule, 3, "objects")


@pytest.mark.parametrize("detail", [False, True])
def test_debug_detail_makes_asynchronous_collectives_block(lockstep, record, detail):
    schedule = f"""world 2
        set backend=gloo debug={"detail" if detail else "off"}
        group a = all; group b = all
        if rank == 0 {{ all_reduce 4 group=a async=h }}
        all_reduce 4 group=b async=h
        if rank == 1 {{ all_reduce 4 group=a async=h }}
        wait h"""
    finished = record(PROGRAM, 2, "opposite_orders", detail, hangs=detail).statuses == [0, 0]
    assert (finished, lockstep.check("-", stdin=schedule)["verdict"]) == ((False, "fail") if detail else (True, "ok"))
