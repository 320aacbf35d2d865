// Puts a run's rows into a database that has been begun.
#ifndef LOCKSTEP_CLI_STORE_RUNS_H
#define LOCKSTEP_CLI_STORE_RUNS_H

#include "cli/simulated.h"
#include "cli/store/database.h"
#include "cli/store/provenance.h"

// Where a what-if's prediction belongs.
typedef struct {
    int64_t sweep;
    int64_t place;
    const Assignments *settings;
    const char *fingerprint;
} SweepPlace;

// The first id past all runs, and past those that sweeps have kept for theirs.
int64_t next_free_id(Database *database);
// Gives the run's id. `place` can be NULL.
int64_t store_run(Database *database, const Provenance *provenance, const SweepPlace *place);

void store_report(Database *database, int64_t run, const Schedule *schedule, const Report *report);
void store_timing(Database *database, int64_t run, const Schedule *schedule, const Simulated *simulated);
void store_notes(Database *database, int64_t run, const NameVec *notes);

// What is not known is NONE.
typedef struct {
    const char *quantity;
    Time measured, predicted, held_out;
    int rank;
    int64_t bytes;
    int nodes, ranks;
    const Site *site; // Or NULL.
} Measured;

Measured measured_time(const char *quantity, Time measured, Time predicted);
void store_measurement(Database *database, int64_t run, Measured row);
void store_measured_figures(Database *database, int64_t run, int rank, const Figures *measured,
                            const Figures *predicted);

#endif
