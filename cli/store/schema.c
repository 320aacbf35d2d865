#include "cli/store/schema.h"

#include "base/memory.h"

#define TABLE(name, summary, columns)                                                                                  \
    { name, OBJECT_TABLE, summary, "CREATE TABLE " name " (" columns ")" }
#define RUN_TABLE(name, summary, columns)                                                                              \
    {                                                                                                                  \
        name, OBJECT_RUN_TABLE, summary,                                                                               \
            "CREATE TABLE " name " (run INTEGER NOT NULL REFERENCES runs ON DELETE CASCADE, " columns "); "            \
            "CREATE INDEX " name "_by_run ON " name " (run)"                                                           \
    }
#define VIEW(name, summary, query)                                                                                     \
    { name, OBJECT_VIEW, summary, "CREATE VIEW " name " AS " query }

// clang-format off
static const SchemaObject OBJECTS[] = {
    VIEW("slowest_collectives", "operations, the longest first, with their waiting and their transfer",
         "SELECT run, min(op) AS op, group_name, number, max(bytes) AS bytes, count(*) AS ranks, "
         "round(max(wait_us + transfer_us), 3) AS time_us, max(wait_us) AS wait_us, max(transfer_us) AS transfer_us, "
         "max(waited_for) AS waited_for, min(file) AS file, min(line) AS line "
         "FROM operations WHERE transfer_us IS NOT NULL GROUP BY run, meeting ORDER BY run DESC, time_us DESC, meeting"),
    VIEW("waited_for", "the ranks that others wait for, and for how long",
         "SELECT o.run, o.waited_for AS rank, r.host, count(DISTINCT o.meeting) AS operations, "
         "count(DISTINCT o.rank) AS waiting_ranks, round(total(o.wait_us), 3) AS wait_us, "
         "round(100 * total(o.wait_us) / sum(total(o.wait_us)) OVER (PARTITION BY o.run), 1) AS share_pct "
         "FROM operations o LEFT JOIN ranks r ON r.run = o.run AND r.rank = o.waited_for "
         "WHERE o.waited_for IS NOT NULL GROUP BY o.run, o.waited_for ORDER BY o.run DESC, 6 DESC, 2"),
    VIEW("exposed_by_site", "communication that compute does not hide, by group and call site",
         "SELECT run, group_name, op, file, line, count(DISTINCT meeting) AS calls, "
         "round(total(exposed_us) / count(DISTINCT rank), 3) AS exposed_us, "
         "round(total(wait_us) / count(DISTINCT rank), 3) AS wait_us, "
         "round(total(transfer_us) / count(DISTINCT rank), 3) AS transfer_us "
         "FROM operations GROUP BY run, group_name, op, file, line ORDER BY run DESC, 7 DESC, 2, 3, 4, 5"),
    VIEW("exposed_by_group", "the same, by group alone",
         "SELECT run, group_name, count(DISTINCT meeting) AS calls, "
         "round(total(exposed_us) / count(DISTINCT rank), 3) AS exposed_us, "
         "round(total(wait_us) / count(DISTINCT rank), 3) AS wait_us, "
         "round(total(transfer_us) / count(DISTINCT rank), 3) AS transfer_us "
         "FROM operations GROUP BY run, group_name ORDER BY run DESC, 4 DESC, 2"),
    VIEW("run_comparison", "each timed run against each earlier one",
         "SELECT a.id AS run, b.id AS against, a.settings, b.settings AS against_settings, a.verdict, "
         "a.step_us, b.step_us AS against_step_us, round(100 * (a.step_us / b.step_us - 1), 2) AS step_change_pct, "
         "round(100 * (a.total_us / b.total_us - 1), 2) AS total_change_pct, a.digest = b.digest AS same_input "
         "FROM runs a JOIN runs b ON b.id < a.id WHERE a.total_us IS NOT NULL AND b.total_us IS NOT NULL "
         "ORDER BY a.id DESC, b.id"),
    VIEW("predicted_vs_measured", "each measurement beside its prediction",
         "SELECT run, quantity, rank, bytes, nodes, ranks, measured_us, predicted_us, "
         "round(100 * (predicted_us / measured_us - 1), 2) AS error_pct, "
         "round(100 * (held_out_us / measured_us - 1), 2) AS held_out_error_pct, file, line "
         "FROM measurements ORDER BY run DESC, rowid"),

    TABLE("runs", "one row for each stored run",
          "id INTEGER PRIMARY KEY, sweep INTEGER, place INTEGER, command TEXT NOT NULL, input TEXT, "
          "settings TEXT NOT NULL, verdict TEXT, world INTEGER, step_us REAL, total_us REAL, probability REAL, "
          "exhaustive INTEGER, summary TEXT, operations_cut INTEGER, digest TEXT, seed TEXT NOT NULL, "
          "version TEXT NOT NULL, stored_at TEXT NOT NULL, fingerprint TEXT NOT NULL UNIQUE"),
    TABLE("sweeps", "each what-if, and the ids that are kept for its runs",
          "id INTEGER PRIMARY KEY, size INTEGER NOT NULL, fingerprint TEXT NOT NULL UNIQUE"),
    RUN_TABLE("inputs", "the files that were read", "path TEXT NOT NULL, bytes INTEGER, sha256 TEXT"),
    RUN_TABLE("settings", "what the flags changed", "key TEXT NOT NULL, value TEXT NOT NULL"),
    RUN_TABLE("findings", "root causes, the earliest first",
              "finding INTEGER NOT NULL, kind TEXT NOT NULL, group_name TEXT, message TEXT, advice TEXT, "
              "open_point TEXT, witness TEXT"),
    RUN_TABLE("finding_ranks", "what each rank did in a finding",
              "finding INTEGER NOT NULL, rank INTEGER NOT NULL, culprit INTEGER NOT NULL, action TEXT, file TEXT, "
              "line INTEGER, function TEXT"),
    RUN_TABLE("fixes", "checked repairs",
              "name TEXT NOT NULL, summary TEXT, pytorch TEXT, diff TEXT, before_us REAL, after_us REAL"),
    RUN_TABLE("notes", "what was assumed", "note TEXT NOT NULL"),
    RUN_TABLE("ranks", "each rank's machine and figures",
              "rank INTEGER NOT NULL, host TEXT, straggler INTEGER, gpu_span_us REAL, compute_us REAL, comm_us REAL, "
              "overlapped_comm_us REAL, exposed_comm_us REAL, wait_us REAL, PRIMARY KEY (run, rank)"),
    RUN_TABLE("steps", "each rank's steps", "rank INTEGER NOT NULL, step INTEGER NOT NULL, time_us REAL"),
    RUN_TABLE("operations", "each rank's side of each collective and message",
              "rank INTEGER NOT NULL, meeting INTEGER NOT NULL, op TEXT NOT NULL, group_name TEXT, number INTEGER, "
              "bytes INTEGER, dtype TEXT, peer INTEGER, label TEXT, step INTEGER, issued_us REAL, start_us REAL, "
              "wait_us REAL, transfer_us REAL, exposed_us REAL, waited_for INTEGER, critical INTEGER, file TEXT, "
              "line INTEGER"),
    RUN_TABLE("measurements", "measured times, and what was predicted for them",
              "quantity TEXT NOT NULL, rank INTEGER, bytes INTEGER, nodes INTEGER, ranks INTEGER, measured_us REAL, "
              "predicted_us REAL, held_out_us REAL, file TEXT, line INTEGER"),
    RUN_TABLE("variants", "the rest of a what-if's table",
              "pace_us REAL, exposed_us REAL, hidden REAL, costs TEXT, nodes INTEGER, stragglers TEXT, finding TEXT, "
              "json TEXT"),
};
// clang-format on

const SchemaObject *schema_object(size_t index) {
    return index < COUNT_OF(OBJECTS) ? &OBJECTS[index] : NULL;
}
