// The discrete-event engine: runs a workload until it ends or nothing can move.
#ifndef LOCKSTEP_SIM_ENGINE_ENGINE_H
#define LOCKSTEP_SIM_ENGINE_ENGINE_H

#include "sim/load.h"
#include "sim/metrics.h"
#include "sim/races/races.h"
#include "sim/standstill.h"

// Any one hold leads to a root cause. The bound keeps a snapshot's walks linear when thousands of operations are open.
enum { SNAPSHOT_HOLDS = 64 };

// How a run is going, for a workload that stands for a larger one.
typedef struct {
    int64_t seats_started;
    bool link_was_full;
} RunGauge;

typedef struct {
    bool serial_gpu; // GPU work is held until all that its rank issued earlier has finished.
    double overlap_slowdown;
    // A host that has this much unfinished work is paused, so that memory does not grow with the length
    // of a loop. Pausing never changes a result: where it could have, the run says so and is repeated.
    int window;
    // Finds only how little can get done within the window, and not when. Work whose time has passed starts late, and
    // a stream's wait for finished work takes a place in the window too.
    bool untimed;
    RunGauge *gauge;  // Or NULL.
    RaceWatch *races; // Is shown each primitive that is performed. Or NULL.
    // Appends the links that an operation among these ranks loads, and gives its bandwidth. If NULL, none is shared.
    double (*find_route)(const void *context, int group, const int *ranks, int count, OpKind kind, Loads *loads);
    const void *route_context;
    bool follows_path;
    struct Chronicle *chronicle; // Is filled anew. Or NULL.
} EngineOptions;

typedef enum {
    RUN_FINISHED,
    RUN_STUCK,
    RUN_STUCK_OR_PAUSED, // Nothing can move, but a paused host might have changed that.
    RUN_PAUSED_TOO_LONG, // A paused host issued work whose time had passed.
    RUN_OUT_OF_TURN,     // The threads cannot run in the order that was forced on them.
    RUN_BAD_INPUT,
} RunOutcome;

// Fills `metrics`, and if the run is stuck `standstill`. The caller frees both.
RunOutcome engine_run(const Workload *workload, EngineOptions options, Metrics *metrics, Standstill *standstill,
                      Error *error);

#endif
