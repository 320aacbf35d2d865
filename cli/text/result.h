// A result, for people.
#ifndef LOCKSTEP_CLI_TEXT_RESULT_H
#define LOCKSTEP_CLI_TEXT_RESULT_H

#include "cli/result.h"

// The verdict, the findings and what to do.
void print_report(Screen *screen, const Result *result);
void print_rows(Screen *screen, const Row *rows, size_t count, bool all);
void print_fixes(Screen *screen, const Result *result);
void print_timing(Screen *screen, const Result *result);
void print_notes(Screen *screen, const Result *result);
void print_slowness(Screen *screen, const Schedule *schedule, const Timing *timing, bool all);
// Where an injected fault leaves the ranks.
void print_aftermath(Screen *screen, const Result *result);

#endif
