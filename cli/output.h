// A command's result, for people and for scripts.
#ifndef LOCKSTEP_CLI_OUTPUT_H
#define LOCKSTEP_CLI_OUTPUT_H

#include "analysis/run.h"
#include "cli/json_writer.h"
#include "cli/options.h"

typedef struct {
    const Schedule *schedule;
    const Report *report;
    const Timing *timing; // NULL for `check`.
    bool all;             // Nothing is left out to fit a screen.
} Result;

// The verdict, the findings and what to do.
void print_report(Screen *screen, const Result *result);
void print_rows(Screen *screen, const Row *rows, size_t count, bool all);
void print_fixes(Screen *screen, const Result *result);
void print_timing(Screen *screen, const Result *result);
void print_notes(Screen *screen, const Result *result);

// The result's keys, into an object that is open.
void put_result(yajl_gen json, const Result *result);
// The figures of a run, likewise.
void put_timing(yajl_gen json, const Schedule *schedule, const Timing *timing);
// Those of a rank's figures that a real run has too, likewise.
void put_activity(yajl_gen json, const Figures *figures);
void print_json(FILE *file, const Result *result);

// On standard output and in files, as the flags ask. Gives the exit status.
int deliver_result(const Options *options, Result *result, Error *error);

#endif
