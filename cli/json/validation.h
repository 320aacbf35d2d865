// A real run beside its prediction, for scripts.
#ifndef LOCKSTEP_CLI_JSON_VALIDATION_H
#define LOCKSTEP_CLI_JSON_VALIDATION_H

#include "cli/json/writer.h"
#include "validate/validation.h"

void print_validation_json(FILE *file, const Validation *validation);

#endif
