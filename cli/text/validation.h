// A real run beside its prediction, for people.
#ifndef LOCKSTEP_CLI_TEXT_VALIDATION_H
#define LOCKSTEP_CLI_TEXT_VALIDATION_H

#include "cli/text/screen.h"
#include "validate/validation.h"

// One line that says what the ranks run on.
void print_team(Screen *screen, const Team *team);
void print_validation(Screen *screen, const Validation *validation, bool all);

#endif
