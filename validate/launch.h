// How the ranks' processes come about: started by `lockstep` on this machine, or by mpirun, srun or torchrun.
#ifndef LOCKSTEP_VALIDATE_LAUNCH_H
#define LOCKSTEP_VALIDATE_LAUNCH_H

#include <limits.h>
#include <sys/types.h>

#include "validate/link.h"

// The ranks that `lockstep` starts by itself.
enum { LOCAL_RANK_LIMIT = 64 };

typedef enum { HARNESS_AUTO, HARNESS_NCCL, HARNESS_MPI } HarnessBackend;

typedef struct {
    const char *launcher; // NULL if this process starts all the ranks.
    int rank, size;       // Among the launcher's processes.
    int local_rank;
    bool spans_hosts;
    bool idle; // Rank 0 starts all the ranks, and this other process has nothing to do.
    Address rendezvous;
    uint64_t token;

    HarnessBackend backend;
    int gpus; // Of this machine.
    char worker[PATH_MAX];
    Phrase warning; // Or empty.
} Launch;

// `rendezvous` is HOST:PORT, or NULL.
bool launch_detect(HarnessBackend wanted, const char *rendezvous, Launch *launch, Error *error);

// Whether that many ranks can be had.
bool launch_fits(const Launch *launch, int world, Error *error);

// For the launcher's processes other than rank 0: turns into a worker. Returns only on failure.
void launch_become_worker(const Launch *launch, Error *error);
// Starts the workers that are this process's to start, and adds its children to the list.
bool launch_workers(const Launch *launch, int world, IntVec *children, Error *error);

// environment.c
// Fills in all up to the token, if a launcher started this process. `has_mpi` says whether MPI can start under it.
bool read_launcher(const char *rendezvous, Launch *launch, bool *has_mpi, Error *error);
bool parse_count(const char *place, const char *text, int least, int most, int *number, Error *error);

#endif
