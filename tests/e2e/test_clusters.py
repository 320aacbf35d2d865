"""Built-in clusters, cluster files, and topologies."""

import re
from pathlib import Path

import pytest

from measurements import answer_of

MANUAL = (Path(__file__).parents[2] / "docs/clusters.md").read_text()
FILE = "version = 1\n[hardware]\ngpu = H100\ninter = roce\nnic_gbps = 200\n"


@pytest.fixture
def saved(tmp_path):
    def save(text):
        (tmp_path / "cluster").write_bytes(text.encode() if isinstance(text, str) else text)
        return f"--cluster={tmp_path / 'cluster'}"

    return save


def keys(lockstep, *flags, only="gpu gpus_per_node intra inter nics_per_node nic_gbps"):
    cluster = answer_of(lockstep, "cost", "--describe", *flags)["cluster"]
    return [cluster[key] for key in only.split()]


def test_the_manual_has_every_key_and_its_file_is_sound(lockstep, saved):
    cluster = answer_of(lockstep, "cost", "--describe", saved(re.search(r"(?s)```ini\n(.*?)```", MANUAL)[1]))["cluster"]
    assert cluster["oversubscription"] == 2
    assert [key for key in cluster if key != "name" and f"`{key}`" not in MANUAL] == []


def test_a_described_cluster_is_a_cluster_file(lockstep, saved):
    [listed] = [c for c in answer_of(lockstep, "cost", "--clusters")["clusters"] if c["name"] == "h100-efa"]
    text = lockstep("cost", "--describe", "--cluster=H100-EFA").stdout
    assert answer_of(lockstep, "cost", "--describe", saved(text))["cluster"] | {"name": "h100-efa"} == listed


def test_another_gpu_brings_its_own_links(lockstep):
    assert keys(lockstep, "--cluster=a100", "--set=gpu=B200", only="intra nvlink_gbps") == ["nvlink5-switch", 7200]
    assert keys(lockstep, "--set=gpu=NVIDIA H800", only="nvlink_gbps") == [1600]


@pytest.mark.parametrize(
    "text",
    [
        ("\ufeff" + FILE.replace("\n", "\r\n")).encode(),
        FILE.encode("utf-16"),
        FILE.upper().replace(" = ", ":"),
        FILE.replace("\n", " ; remark\n    "),
        FILE.replace("H100", '"NVIDIA H100 80GB HBM3"').replace(" =", "\u00a0="),
    ],
    ids=["windows", "utf-16", "capitals", "indented", "pasted"],
)
def test_a_file_as_people_save_it(lockstep, saved, text):
    assert keys(lockstep, saved(text)) == ["H100", 8, "nvlink4-switch", "roce", 8, 200]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("gpu = H100\n", "needs the line 'version = 1'"),
        ("version = 2\nquantum = yes\n", ":1:11: error: this file has version 2"),
        (FILE + "nic_gpbs = 1\n", ":6:1: error: a cluster has no key 'nic_gpbs'; did you mean 'nic_gbps'"),
        (FILE + "gpu = A100\n", "gpu is given twice"),
        (FILE + "nic_latency = 5\n", ":6:15: error: nic_latency takes a time such as 5us"),
        (FILE + "nic_efficiency = 90\n", ":6:18: error: nic_efficiency takes a share"),
        (FILE + "fast\n", ":6:1: error: expected KEY = VALUE"),
        (FILE + "gpu = " + "x" * 500, "this line is longer than"),
        (FILE + "[corrections]\nall_reduce = 4KiB:1\n", "expected an operation and a placement"),
        (FILE + "[corrections]\nall_reduce 2x8 = 4KiB:0\n", "expected a size and a factor"),
        (FILE + "[corrections]\nall_reduce 2x8 = 4KiB:1 1KiB:1\n", ":7:25: error: the sizes must ascend"),
        ("<system>\n<cpu></system>", ":2:8: error: this is not valid XML"),
        ("<graphs/>", "not NCCL's topology"),
        ("\tGPU0\tGPU1\nGPU0\t X \tNV4\n", "a row for each GPU"),
        ("\tGPU0\tGPU1\nGPU0\t X \tWIFI\n", "'WIFI' is not a kind of connection"),
    ],
)
def test_a_bad_file_is_refused(lockstep, saved, text, message):
    assert message in lockstep.refuse("cost", "--describe", saved(text))


def test_a_misspelt_name_gets_a_suggestion(lockstep):
    assert "did you mean 'h100-roce'" in lockstep.refuse("cost", "--describe", "--cluster=h100-rcoe")


def matrix(gpus, link, nics):
    """As `nvidia-smi topo -m` prints it. `nics` says which GPU each is next to, or None."""
    names = [f"GPU{i}" for i in range(gpus)] + [f"NIC{i}" for i in range(len(nics))]
    lines = ["\t\x1b[4m" + "\t".join(names) + "\tCPU Affinity\tNUMA Affinity\x1b[0m"]
    for gpu in range(gpus):
        cells = [" X " if other == gpu else link(gpu, other) for other in range(gpus)]
        lines.append("\t".join([names[gpu], *cells, *("PIX" if near == gpu else "SYS" for near in nics), "0-47", "0"]))
    return "\n".join([*lines, "", "Legend:", "  X    = Self", "  NV#  = A bonded set of # NVLinks", ""])


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (matrix(8, lambda *_: "NV18", [*range(8), None]), ["H100", 8, "nvlink4-switch", 3600, 8]),
        (matrix(4, lambda *_: "NV4", [0, 2]), ["A100", 4, "nvlink3-direct", 2400, 2]),
        (
            "GPU 0: NVIDIA H800 (UUID: GPU-1)\n" + matrix(8, lambda *_: "NV8", [0]),
            ["H800", 8, "nvlink4-switch", 1600, 1],
        ),
        (matrix(4, lambda a, b: "NV4" if a // 2 == b // 2 else "SYS", [None]), ["unknown", 4, "pcie4", 252, 1]),
    ],
    ids=["switch", "direct", "named", "bridges"],
)
def test_nvidia_smis_matrix(lockstep, saved, text, expected):
    assert keys(lockstep, saved(text), only="gpu gpus_per_node intra nvlink_gbps nics_per_node") == expected


def test_what_a_topology_does_not_say_is_told(lockstep, saved):
    flag = saved(matrix(8, lambda *_: "NV18", range(8)))
    assert "assuming gpu=H100, inter=infiniband, nic_gbps=400" in lockstep("cost", "--describe", flag).stderr
    assert lockstep("cost", "--describe", flag, "--set=gpu=H200", "--set=inter=ib", "--set=nic_gbps=200").stderr == ""


def test_nccls_topology(lockstep, saved):
    links = '<nvlink target="0000:c4:00.0" count="2" tclass="0x068000"/>' * 6
    gpu = f'<pci class="0x030200" device="0x20b2" link_speed="16.0 GT/s PCIe"><gpu sm="80">{links}</gpu></pci>'
    nets = [("mlx5_0", 200000), ("mlx5_1", 200000), ("mlx5_2", 25000)]
    nics = "".join(f'<pci class="0x020700"><nic><net name="{n}" speed="{s}"/></nic></pci>' for n, s in nets)
    text = f'<system version="1">\n<cpu numaid="0">{gpu * 8}{nics}</cpu>\n</system>\n'
    assert keys(lockstep, saved(text)) == ["A100", 8, "nvlink3-switch", "infiniband", 2, 200]
    assert "assuming inter=infiniband" in lockstep("cost", "--describe", saved(text)).stderr


def test_a_containers_interfaces_are_no_nics_and_a_guessed_gpu_is_told(lockstep, saved):
    gpu = '<pci class="0x030000" device="0x2684" link_speed="16.0 GT/s PCIe"><gpu sm="89"/></pci>'
    nets = [("enp34s0f0", 1000), ("docker0", 10000), ("cali1c73", 10000), ("tunl0", 10000)]
    nics = "".join(f'<nic><net name="{name}" speed="{speed}"/></nic>' for name, speed in nets)
    flag = saved(f"<system><cpu>{gpu * 4}{nics}</cpu></system>")
    assert keys(lockstep, flag, only="inter nics_per_node nic_gbps") == ["tcp", 1, 1]
    assert "assuming gpu=L40S" in lockstep("cost", "--describe", flag).stderr
