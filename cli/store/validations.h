// Stores what `validate` found.
#ifndef LOCKSTEP_CLI_STORE_VALIDATIONS_H
#define LOCKSTEP_CLI_STORE_VALIDATIONS_H

#include "cli/options.h"
#include "validate/validation.h"

// Does nothing without --db.
bool store_validation(const Options *options, const Validation *validation, Error *error);

#endif
