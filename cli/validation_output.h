// A real run beside its prediction, for people and for scripts.
#ifndef LOCKSTEP_CLI_VALIDATION_OUTPUT_H
#define LOCKSTEP_CLI_VALIDATION_OUTPUT_H

#include "cli/screen.h"
#include "validate/validation.h"

// One line that says what the ranks run on.
void print_team(Screen *screen, const Team *team);
void print_validation(Screen *screen, const Validation *validation, bool all);
void print_validation_json(FILE *file, const Validation *validation);

// What the prediction finds wrong, with this run if anything and else with some other; or NULL.
static inline const Finding *predicted_finding(const Forecast *forecast) {
    const Report *report = forecast->likely.findings.count ? &forecast->likely : &forecast->check;
    return report->findings.count ? report->findings.items : NULL;
}

#endif
