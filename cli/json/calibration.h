// A calibration, for scripts and for its page.
#ifndef LOCKSTEP_CLI_JSON_CALIBRATION_H
#define LOCKSTEP_CLI_JSON_CALIBRATION_H

#include <stdio.h>

#include "validate/calibration/calibration.h"

void print_calibration_json(FILE *file, const Calibration *calibration);

#endif
