// A command's result, for people and for scripts.
#ifndef LOCKSTEP_CLI_OUTPUT_H
#define LOCKSTEP_CLI_OUTPUT_H

#include "analysis/run.h"
#include "cli/screen.h"

typedef struct {
    const Schedule *schedule;
    const Report *report;
    const Timing *timing; // NULL for `check`.
    bool all;             // Nothing is left out to fit a screen.
} Result;

// The verdict, the findings and what to do.
void print_report(Screen *screen, const Result *result);
void print_timing(Screen *screen, const Result *result);
void print_notes(Screen *screen, const Result *result);

void print_json(FILE *file, const Result *result);

#endif
