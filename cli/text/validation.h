// A real run beside its prediction, for people.
#ifndef LOCKSTEP_CLI_TEXT_VALIDATION_H
#define LOCKSTEP_CLI_TEXT_VALIDATION_H

#include "cli/text/screen.h"
#include "validate/validation.h"

// One line that says what the ranks run on.
void print_team(Screen *screen, const Team *team);
void print_validation(Screen *screen, const Validation *validation, bool all);

// What the prediction finds wrong, with this run if anything and else with some other; or NULL.
static inline const Finding *predicted_finding(const Forecast *forecast) {
    const Report *report = forecast->likely.findings.count ? &forecast->likely : &forecast->check;
    return report->findings.count ? report->findings.items : NULL;
}

#endif
