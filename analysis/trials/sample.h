// One random run, as far as odds need it.
#ifndef LOCKSTEP_ANALYSIS_TRIALS_SAMPLE_H
#define LOCKSTEP_ANALYSIS_TRIALS_SAMPLE_H

#include "models/execution/tape.h"

typedef struct {
    bool finished;
    bool times_out;                // If it finished.
    Time total, longest_operation; // Likewise.
    double weight;
    int64_t statements;
    bool took_short_cut;
} SampledRun;

// The tape is of the same schedule and resolution, or zeroed. False on bad input.
bool sample_run(const Schedule *schedule, const Tape *tape, Conditions conditions, SampledRun *sample, Error *error);

// The short cut alone, which is false where it has no answer; and the engine alone.
bool sample_in_order(const Schedule *schedule, const Tape *tape, Conditions conditions, SampledRun *sample);
bool sample_in_engine(const Schedule *schedule, Conditions conditions, SampledRun *sample, Error *error);

#endif
