// A calibration's result, for people.
#ifndef LOCKSTEP_CLI_TEXT_CALIBRATION_H
#define LOCKSTEP_CLI_TEXT_CALIBRATION_H

#include "cli/text/screen.h"
#include "validate/calibration/calibration.h"

// The errors, the fitted keys, a row for each operation and placement, and the outliers. Not the warnings.
void print_calibration(Screen *screen, const Calibration *calibration);

#endif
