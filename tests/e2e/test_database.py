import csv
import hashlib
import io
import json
import resource
import signal
import sqlite3
import subprocess
import time
from contextlib import closing
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
GRID = "examples/grid.sched"
LONG = "world 64\nrepeat 600 { step { compute 1ms; all_reduce 1MiB } }\n"


def rows(path, sql, *parameters):
    with closing(sqlite3.connect(path)) as connection:
        return connection.execute(sql, parameters).fetchall()


def everything(path):
    """Every row, without the time at which it was stored."""
    names = [name for (name,) in rows(path, "SELECT name FROM sqlite_master WHERE type = 'table'")]
    columns = {name: [each[1] for each in rows(path, f"PRAGMA table_info({name})")] for name in names}
    return {
        name: sorted(
            rows(path, f"SELECT {', '.join(c for c in columns[name] if c != 'stored_at')} FROM {name}"), key=repr
        )
        for name in names
    }


def query(lockstep, *arguments):
    done = lockstep("query", *arguments, "--json")
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)["rows"]


def start(lockstep, *arguments, **options):
    command = [lockstep.program, *map(str, arguments)]
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "env": lockstep.environment, **options}
    return subprocess.Popen(command, cwd=ROOT, text=True, **options)


@pytest.fixture
def db(tmp_path):
    return tmp_path / "results.db"


def test_a_run_is_stored_as_it_is_printed(lockstep, db):
    answer = lockstep.run(GRID, "--set", "compute_scale@5=1.5", "--seed", 7, "--db", db)
    (run,) = query(lockstep, db, "runs")
    assert (run["command"], run["settings"], run["seed"]) == ("run", "compute_scale@5=1.5", "7")
    assert (run["verdict"], run["step_us"], run["total_us"]) == ("ok", answer["step_us"], answer["total_us"])
    assert run["digest"] == hashlib.sha256((ROOT / GRID).read_bytes()).hexdigest()
    assert run["version"] == lockstep("--version").stdout.split()[1]
    for stored, printed in zip(query(lockstep, db, "ranks"), answer["ranks"], strict=True):
        assert all(stored[key] == printed[key] for key in printed if key in stored)
        steps = rows(db, "SELECT time_us FROM steps WHERE rank = ? ORDER BY step", stored["rank"])
        assert [step for (step,) in steps] == printed["steps_us"]
        ((exposed, wait),) = rows(
            db, "SELECT total(exposed_us), total(wait_us) FROM operations WHERE rank = ?", stored["rank"]
        )
        assert (exposed, wait) == pytest.approx((printed["exposed_comm_us"], printed["wait_us"]), abs=0.1)
    assert rows(db, "SELECT rank FROM ranks WHERE straggler") == [(5,)]


def test_the_views_answer_the_usual_questions(lockstep, db):
    before = lockstep.run(GRID, "--db", db)
    after = lockstep.run(GRID, "--set", "compute_scale@5=2", "--db", db)
    assert query(lockstep, db, "waited_for", "--run", "last")[0]["rank"] == 5
    slowest = query(lockstep, db, "slowest-collectives", "--run", 1)
    assert len(slowest) == 4 * 8
    assert (slowest[0]["group_name"], slowest[0]["bytes"], slowest[0]["ranks"]) == ("dp", 32 << 20, 4)
    sites = query(lockstep, db, "exposed_by_site", "--run", 1)
    assert [(site["group_name"], site["line"]) for site in sites] == [("dp", 11), ("tp", 9)]
    exposed = sum(group["exposed_us"] for group in query(lockstep, db, "exposed_by_group", "--run", 1))
    assert exposed == pytest.approx(before["ranks"][0]["exposed_comm_us"], abs=0.1)
    (pair,) = query(lockstep, db, "run_comparison")
    assert pair["step_change_pct"] == pytest.approx(100 * (after["step_us"] / before["step_us"] - 1), abs=0.01)


def test_findings_and_fixes_are_stored(lockstep, db):
    lockstep.check("examples/dumps", "--db", db)
    assert rows(db, "SELECT kind, rank, line FROM findings JOIN finding_ranks USING (run, finding) WHERE culprit") == [
        ("op-mismatch", 0, 12)
    ]
    assert len(rows(db, "SELECT * FROM inputs")) == 4
    answer = lockstep.check("examples/skipped_step.sched", "--db", db)
    assert rows(db, "SELECT witness FROM findings WHERE run = 2") == [(answer["findings"][0]["witness"],)]
    assert rows(db, "SELECT diff FROM fixes") == [(fix["diff"],) for fix in answer["fixes"]]
    assert rows(db, "SELECT count(*) FROM operations WHERE run = 2 AND transfer_us IS NULL") == [(7,)]


def test_measurements_stand_beside_predictions(lockstep, db):
    answer = lockstep.run("examples/profiles", "--db", db)
    assert rows(db, "SELECT measured_us, predicted_us FROM predicted_vs_measured WHERE quantity = 'step'") == [
        (answer["recorded_step_us"], answer["step_us"])
    ]
    points = json.loads(lockstep("calibrate", "examples/gloo.csv", "--json", "--db", db).stdout)["points"]
    stored = query(lockstep, db, "predicted_vs_measured", "--run", 2)
    assert [(row["bytes"], row["measured_us"]) for row in stored] == [
        (each["bytes"], each["time_us"]) for each in points
    ]


def test_users_text_stays_text(lockstep, tmp_path, db):
    path = tmp_path / "it's \udcff; --.sched"
    path.write_text('world 2\nall_reduce 8 label="=1+1\'); DROP TABLE runs; --\x1b[2J"\n'.replace("\x1b", ""))
    assert lockstep("run", path, "--db", db).returncode == 0
    assert rows(db, "SELECT DISTINCT label FROM operations") == [("=1+1'); DROP TABLE runs; --[2J",)]
    assert rows(db, "SELECT input FROM runs")[0][0].endswith("it's \ufffd; --.sched")
    printed = lockstep("query", db, "SELECT label, -1.5, 'a,\"b' FROM operations LIMIT 1", "--csv").stdout
    assert list(csv.reader(io.StringIO(printed)))[1] == ["'=1+1'); DROP TABLE runs; --[2J", "-1.5", 'a,"b']
    for flags in [], ["--csv"], ["--json"]:
        assert "\x1b" not in lockstep("query", db, "SELECT char(27) || '[2J'", *flags).stdout


@pytest.mark.parametrize(
    ("sql", "complaint"),
    [
        ("DELETE FROM runs", "only reads"),
        ("WITH a AS (SELECT 1) UPDATE runs SET seed = 1", "only reads"),
        ("PRAGMA user_version = 9", "only reads"),
        ("PRAGMA query_only = OFF", "only reads"),
        ("ATTACH 'OTHER' AS other", "only reads"),
        ("VACUUM INTO 'OTHER'", "only reads"),
        ("SELECT 1; DROP TABLE runs", "one SELECT"),
        ("SELECT id\nFROM runs WHERE verdikt", "the query:2:17"),
        ("waited_fro", "waited_for"),
        (" ", "one SELECT"),
    ],
)
def test_query_only_reads(lockstep, tmp_path, db, sql, complaint):
    lockstep.run(GRID, "--db", db)
    before = db.read_bytes()
    assert complaint in lockstep.refuse("query", db, sql.replace("OTHER", str(tmp_path / "other")))
    assert (db.read_bytes(), list(tmp_path.iterdir())) == (before, [db])


def test_no_output_replaces_a_database(lockstep, db):
    lockstep.run(GRID, "--db", db)
    assert "this is a database" in lockstep.refuse("convert", GRID, "-o", db)


def test_json_keeps_columns_of_one_name(lockstep, db):
    lockstep.run(GRID, "--db", db)
    assert query(lockstep, db, "SELECT 1 a, 2 a, 3 a") == [{"a": 1, "a:1": 2, "a:2": 3}]


def test_a_long_table_is_cut_unless_all_is_asked_for(lockstep, db):
    lockstep.run("-", "--db", db, stdin="world 4\nrepeat 300 { barrier }")
    assert "--all" in lockstep("query", db, "operations").stdout
    assert len(lockstep("query", db, "operations", "--all").stdout.splitlines()) == 1201


def make_foreign(path):
    rows(path, "CREATE TABLE runs (mine)")


@pytest.mark.parametrize(
    "make", [make_foreign, lambda path: path.write_text("notes\n"), lambda path: path.write_text("x")]
)
def test_a_file_that_is_not_ours_is_left_alone(lockstep, db, make):
    make(db)
    before = db.read_bytes()
    for command in ("run", GRID, "--db", db), ("query", db, "runs"), ("merge", db, "-o", f"{db}.new"):
        assert "not a database of lockstep's" in lockstep.refuse(*command)
    assert db.read_bytes() == before


def test_a_later_version_is_left_alone(lockstep, db):
    lockstep.run(GRID, "--db", db)
    rows(db, "PRAGMA user_version = 99")
    before = db.read_bytes()
    for command in ("run", GRID, "--db", db), ("query", db, "runs"):
        assert "a later release" in lockstep.refuse(*command)
    assert db.read_bytes() == before


def test_bad_input_makes_no_file(lockstep, db):
    lockstep.refuse("run", "-", "--db", db, stdin="world 2; nonsense")
    assert "cannot open" in lockstep.refuse("query", db, "runs")
    assert not db.exists()


def test_version_1_opens_and_takes_more(lockstep, db):
    with closing(sqlite3.connect(db)) as connection:
        connection.executescript((ROOT / "tests/data/results_v1.sql").read_text())
    before = everything(db)
    for (name,) in rows(db, "SELECT name FROM sqlite_master WHERE type IN ('table', 'view')"):
        assert len(query(lockstep, db, name)) == len(rows(db, f"SELECT * FROM {name}")) > 0
    lockstep.run(GRID, "--db", db)
    after = everything(db)
    assert all(set(before[name]) <= set(after[name]) for name in before)


def test_a_killed_writer_leaves_nothing_of_its_run(lockstep, tmp_path, db):
    lockstep.run(GRID, "--db", db)
    before, size = everything(db), db.stat().st_size
    (tmp_path / "long.sched").write_text(LONG.replace("600", "2000"))
    with start(lockstep, "run", tmp_path / "long.sched", "--db", db) as writer:
        while db.stat().st_size == size and writer.poll() is None:
            time.sleep(0.002)
        writer.kill()
    assert Path(f"{db}-journal").exists()
    assert len(query(lockstep, db, "runs")) == 1
    assert everything(db) == before


def test_a_full_disk_loses_neither_the_answer_nor_earlier_runs(lockstep, db):
    def fill_disk():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (db.stat().st_size + 100_000,) * 2)

    lockstep.run(GRID, "--db", db)
    before = everything(db)
    with start(lockstep, "run", "-", "--db", db, stdin=subprocess.PIPE, preexec_fn=fill_disk) as writer:
        answer, complaint = writer.communicate(LONG)
    assert (writer.returncode, answer[:2]) == (2, "OK")
    assert str(db) in complaint
    assert everything(db) == before


def test_eight_writers_at_once(lockstep, db):
    writers = [start(lockstep, "run", GRID, "--seed", seed, "--db", db) for seed in range(8)]
    assert [(writer.communicate()[1], writer.returncode) for writer in writers] == [("", 0)] * 8
    assert sorted(rows(db, "SELECT seed FROM runs")) == [(str(seed),) for seed in range(8)]
    assert rows(db, "SELECT run, count(*) FROM operations GROUP BY run") == [(run, 128) for run in range(1, 9)]


SWEEP = ["whatif", GRID, "--set", "world=8,16,32", "--set", "compute_scale@1=1,2"]


@pytest.mark.parametrize("flags", [[], ["--json"]])
def test_a_sweep_resumes(lockstep, db, flags):
    whole = lockstep(*SWEEP, *flags).stdout
    assert lockstep(*SWEEP, "--db", db).returncode == 0
    stored = everything(db)
    with closing(sqlite3.connect(db)) as connection:
        connection.executescript("PRAGMA foreign_keys = ON; DELETE FROM runs WHERE place IN (2, 5, 6)")
    resumed = lockstep(*SWEEP, "--db", db, *flags)
    assert (resumed.stdout, everything(db)) == (whole, stored)
    assert "4 of 7" in resumed.stderr


def test_a_sweep_is_made_again_when_a_file_changes(lockstep, tmp_path, db):
    cluster = tmp_path / "ours.ini"
    for rate in 100, 200:
        cluster.write_text(f"version = 1\ngpu = A100\nnic_gbps = {rate}\n")
        assert lockstep("whatif", GRID, "--cluster", cluster, "--set", "world=32", "--db", db).stderr == ""
    assert len(set(rows(db, "SELECT step_us FROM runs"))) == 4


LAUNCHERS = {
    "mpirun": lambda i: {"OMPI_COMM_WORLD_RANK": i, "OMPI_COMM_WORLD_SIZE": 3},
    "srun": lambda i: {"SLURM_PROCID": i, "SLURM_STEP_NUM_TASKS": 3},
    "array": lambda i: {"SLURM_ARRAY_TASK_ID": 5 + i, "SLURM_ARRAY_TASK_MIN": 5, "SLURM_ARRAY_TASK_COUNT": 3},
}


@pytest.mark.parametrize("launcher", LAUNCHERS)
def test_shares_merge_into_the_rows_of_a_single_run(lockstep, tmp_path, db, launcher):
    lockstep(*SWEEP, "--db", tmp_path / "single.db")
    for i in range(3):
        environment = lockstep.environment | {key: str(value) for key, value in LAUNCHERS[launcher](i).items()}
        with start(lockstep, *SWEEP, "--db", db, env=environment) as share:
            assert f"Share {i + 1} of 3" in share.communicate()[1]
    shares = sorted(tmp_path.glob("results.*.db"), reverse=True)
    assert [len(rows(share, "SELECT * FROM runs")) for share in shares] == [2, 2, 3]
    for _ in range(2):
        assert lockstep("merge", *shares, "-o", db).returncode == 0
        assert everything(db) == everything(tmp_path / "single.db")
    assert "7 of 7" in lockstep(*SWEEP, "--db", db).stderr


def test_merged_runs_get_new_ids(lockstep, tmp_path, db):
    lockstep.run(GRID, "--db", db)
    lockstep.check("examples/dumps", "--db", tmp_path / "other.db")
    lockstep("merge", tmp_path / "other.db", db, "-o", db)
    assert rows(db, "SELECT id, command, kind FROM runs LEFT JOIN findings ON run = id") == [
        (1, "run", None),
        (2, "check", "op-mismatch"),
    ]


def test_the_manual_names_every_column(lockstep, db):
    lockstep.run(GRID, "--db", db)
    manual = (ROOT / "docs/database.md").read_text()
    for (name,) in rows(db, "SELECT name FROM sqlite_master WHERE type IN ('table', 'view')"):
        columns = [name] + [column[1] for column in rows(db, f"PRAGMA table_info({name})")]
        assert [column for column in columns if f"`{column}`" not in manual] == []
